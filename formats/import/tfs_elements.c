/* MAD-X's keywords as Kickdrift's elements. In a twiss table strengths are integrated, and a
 * rectangular bend has its arc's length and the faces of a sector bend. */
#include "tfs.h"

#include <math.h>
#include <string.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool is(const tfs_row *row, const char *keyword)
{
    return strcmp(row->keyword, keyword) == 0;
}

/* Columns up to `expected` are missed if they are not there. */
static void read_strengths(tfs_row *row, int expected, double *normal, double *skew)
{
    for (int n = 0; n < ORDERS; n++) {
        char column[16];
        g_snprintf(column, sizeof column, "K%dL", n);
        normal[n] = n <= expected ? tfs_number(row, column) : tfs_if_there(row, column);
        g_snprintf(column, sizeof column, "K%dSL", n);
        skew[n] = n <= expected ? tfs_number(row, column) : tfs_if_there(row, column);
    }
}

static json_t *finish_magnet(tfs_row *row, json_t *made, const double *normal, const double *skew)
{
    put_strengths(made, "normal", normal, ORDERS);
    put_strengths(made, "skew", skew, ORDERS);
    put_number(made, "roll", tfs_number(row, "TILT"));
    return made;
}

/* Enough for the linear optics to come out as MAD-X's matrices have it: a step for each 0.2 rad. */
static double kicks_for(double gradient, double length)
{
    return fmin(7000, 7 * fmax(1, ceil(sqrt(fabs(gradient * length)) / 0.2)));
}

static json_t *convert_multipole(tfs_row *row)
{
    double normal[ORDERS], skew[ORDERS];
    json_t *made = new_element("multipole");
    if (!tfs_text(row, "K0L") && !tfs_text(row, "K1L") && !tfs_text(row, "K2L"))
        tfs_required(row, "K1L");
    read_strengths(row, 4, normal, skew);
    if (skew[0] != 0)
        tfs_refuse(row, "bends the reference vertically by K0SL; give it a K0L and a TILT");
    normal[0] = tfs_text(row, "K0L") ? normal[0] : tfs_if_there(row, "ANGLE");
    const double angle = tfs_if_there(row, "ANGLE") != 0 ? tfs_if_there(row, "ANGLE") : normal[0];
    put_number(made, "angle", angle);
    if (angle != 0 && tfs_number(row, "LRAD") > 0)
        put_number(made, "curvature", angle / tfs_number(row, "LRAD"));
    if (angle == 0)
        put_number(made, "radiating_length", fmax(0, tfs_if_there(row, "LRAD")));
    return finish_magnet(row, made, normal, skew);
}

static json_t *convert_straight_magnet(tfs_row *row)
{
    static const char *const kinds[][5] = {{"quadrupole", "K1L", "K1SL", "k1", "k1s"},
                                           {"sextupole", "K2L", "K2SL", "k2", "k2s"},
                                           {"octupole", "K3L", "K3SL", "k3", "k3s"}};
    const int n = is(row, "QUADRUPOLE") ? 1 : 2 + is(row, "OCTUPOLE");
    const char *const *kind = kinds[n - 1];
    const double length = tfs_number(row, "L");
    double normal[ORDERS], skew[ORDERS];
    json_t *made = new_element(kind[0]);
    read_strengths(row, -1, normal, skew);
    put_required(made, "length", length);
    if (length != 0) {
        put_number(made, kind[3], tfs_required(row, kind[1]) / length);
        put_number(made, kind[4], tfs_number(row, kind[2]) / length);
        if (skew[1] != 0) {
            put_text(made, "integrator", "yoshida6");
            put_number(made, "kicks", kicks_for(hypot(normal[1], skew[1]), length));
        }
        /* With one kick, a ring of strong sextupoles misses its chromaticity. */
        if (n == 2) {
            put_text(made, "integrator", "yoshida4");
            put_number(made, "kicks", 3);
        }
        normal[n] = skew[n] = 0;
    }
    return finish_magnet(row, made, normal, skew);
}

static json_t *face_of(tfs_row *row, json_t *face, const char *angle, double integral)
{
    put_number(face, "angle", tfs_number(row, angle));
    put_number(face, "half_gap", tfs_number(row, "HGAP"));
    put_number(face, "fringe_integral", integral);
    return face;
}

static json_t *convert_bend(tfs_row *row)
{
    const double length = tfs_number(row, "L"), angle = tfs_required(row, "ANGLE"),
                 integral = tfs_number(row, "FINT");
    const double at_exit = tfs_text(row, "FINTX") ? tfs_number(row, "FINTX") : -1;
    double normal[ORDERS], skew[ORDERS];
    json_t *made = new_element("bend");
    read_strengths(row, -1, normal, skew);
    if (is(row, "RBEND"))
        (void)(tfs_required(row, "E1") + tfs_required(row, "E2"));
    if (tfs_if_there(row, "H1") != 0 || tfs_if_there(row, "H2") != 0)
        tfs_refuse(row, "has curved faces (H1, H2), which Kickdrift has no model for");
    put_required(made, "length", length);
    put_required(made, "angle", angle);
    if (tfs_number(row, "K0L") != angle)
        put_number(made, "k0", normal[0] / length);
    put_number(made, "k1", tfs_number(row, "K1L") / length);
    put_number(made, "k2", tfs_number(row, "K2L") / length);
    if (normal[1] != 0 || skew[1] != 0)
        put_number(made, "kicks",
                   kicks_for(hypot(normal[1], skew[1]) + fabs(angle * angle / length), length));
    json_object_set_new(made, "entry",
                        face_of(row, json_pack("{ss}", "model", "madx"), "E1", integral));
    json_object_set_new(
        made, "exit",
        face_of(row, json_pack("{ss}", "model", "madx"), "E2", at_exit < 0 ? integral : at_exit));
    normal[0] = normal[1] = normal[2] = 0;
    return finish_magnet(row, made, normal, skew);
}

static json_t *convert_edge(tfs_row *row)
{
    json_t *made = new_element("dipole_edge");
    put_required(made, "k0", tfs_required(row, "H1"));
    put_number(made, "roll", tfs_number(row, "TILT"));
    return face_of(row, made, "E1", tfs_number(row, "FINT"));
}

static json_t *convert_kicker(tfs_row *row)
{
    const double normal[ORDERS] = {is(row, "VKICKER") ? 0 : -tfs_number(row, "HKICK")};
    const double skew[ORDERS] = {is(row, "HKICKER") ? 0 : tfs_number(row, "VKICK")};
    json_t *made = new_element("multipole");
    put_number(made, "length", tfs_number(row, "L"));
    return finish_magnet(row, made, normal, skew);
}

/* MAD-X has MHz, whole periods, and for VOLT the MeV that a particle gains, whatever its charge. */
static json_t *convert_cavity(tfs_row *row)
{
    json_t *made = new_element("cavity");
    const double charge = fabs(row->charge) > 0 ? fabs(row->charge) : 1;
    const double voltage = 1e6 * tfs_number(row, "VOLT") / charge,
                 harmonic = tfs_if_there(row, "HARMON");
    put_required(made, "voltage", voltage);
    put_number(made, "harmonic", harmonic);
    if (voltage != 0 && harmonic == 0)
        put_number(made, "frequency", 1e6 * tfs_required(row, "FREQ"));
    if (voltage != 0)
        put_number(made, "phase", 2 * G_PI * tfs_required(row, "LAG"));
    return with_length(made, row->name, tfs_number(row, "L"), false);
}

static json_t *convert_crab(tfs_row *row)
{
    json_t *made = new_element("crab_cavity");
    const double charge = fabs(row->charge) > 0 ? fabs(row->charge) : 1;
    const double voltage = 1e6 * tfs_required(row, "VOLT") / charge;
    put_required(made, "voltage", voltage);
    if (voltage != 0) {
        put_number(made, "frequency", 1e6 * tfs_required(row, "FREQ"));
        put_number(made, "phase", 2 * G_PI * tfs_required(row, "LAG"));
        put_number(made, "roll", tfs_required(row, "TILT"));
        if (!json_object_get(made, "frequency"))
            tfs_refuse(row, "has no frequency; give it a FREQ");
    }
    return with_length(made, row->name, tfs_number(row, "L"), false);
}

static json_t *refuse_incomplete(tfs_row *row)
{
    if (is(row, "MATRIX"))
        tfs_refuse(row, "has terms that no table holds; import the sequence itself");
    else
        tfs_refuse(row,
                   is(row, "BEAMBEAM")
                       ? "has a shape, a direction and a kick on the orbit that no table holds; "
                         "write it as a beam_beam"
                       : "has strengths and phases that no table holds; write it as a crab_cavity");
    return NULL;
}

static json_t *convert_rotation(tfs_row *row)
{
    json_t *made = new_element("frame");
    const double angle = tfs_required(row, "ANGLE");
    if (is(row, "XROTATION"))
        put_number(made, "pitch", -angle);
    else
        put_number(made, is(row, "YROTATION") ? "yaw" : "roll", angle);
    return made;
}

static json_t *convert_passive(tfs_row *row)
{
    return new_straight(tfs_number(row, "L"), false);
}

static json_t *convert_if_off(tfs_row *row)
{
    if (tfs_required(row, "VOLT") != 0)
        tfs_refuse(row, "has a voltage, and Kickdrift has no model for it; set its VOLT to 0");
    return convert_passive(row);
}

static json_t *convert_solenoid(tfs_row *row)
{
    const double length = tfs_number(row, "L"), strength = tfs_required(row, "KSI");
    if (strength == 0)
        return convert_passive(row);
    if (length == 0)
        tfs_refuse(row, "is a thin solenoid, whose strength a table does not hold in full; write "
                        "the table of the thick sequence");
    json_t *made = new_element("solenoid");
    put_required(made, "length", length);
    put_required(made, "ks", length != 0 ? strength / length : 0);
    return made;
}

json_t *convert_tfs_row(tfs_row *row)
{
    const struct {
        const char *const *keywords;
        json_t *(*convert)(tfs_row *row);
    } kinds[] = {{WORDS("DRIFT", "MARKER", "MONITOR", "HMONITOR", "VMONITOR", "IMONITOR",
                        "INSTRUMENT", "PLACEHOLDER", "COLLIMATOR", "ECOLLIMATOR", "RCOLLIMATOR"),
                  convert_passive},
                 {WORDS("HACDIPOLE", "VACDIPOLE", "TWCAVITY"), convert_if_off},
                 {WORDS("SOLENOID"), convert_solenoid},
                 {WORDS("MULTIPOLE"), convert_multipole},
                 {WORDS("QUADRUPOLE", "SEXTUPOLE", "OCTUPOLE"), convert_straight_magnet},
                 {WORDS("SBEND", "RBEND"), convert_bend},
                 {WORDS("DIPEDGE"), convert_edge},
                 {WORDS("KICKER", "HKICKER", "VKICKER", "TKICKER"), convert_kicker},
                 {WORDS("RFCAVITY"), convert_cavity},
                 {WORDS("CRABCAVITY"), convert_crab},
                 {WORDS("RFMULTIPOLE", "BEAMBEAM", "MATRIX"), refuse_incomplete},
                 {WORDS("SROTATION", "XROTATION", "YROTATION"), convert_rotation}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_strv_contains(kinds[i].keywords, row->keyword))
            return kinds[i].convert(row);
    tfs_refuse(row, "is of a class that Kickdrift has no model for");
    return NULL;
}
