/* Finds the ring in Accelerator Toolbox's JSON: its particle, its periods, and what is turned on.
 */
#include "at.h"

#include <kickdrift/plugin.h>
#include <math.h>
#include <string.h>

enum { MOST_PERIODS = 100000 };

typedef struct {
    line *out;
    const json_t *properties, *elements;
    double period, beta; /* s; of the reference */
    double slip;         /* of the cavities; NaN before the first */
    bool radiates, slips_always;
} source;

static const char *text_at(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static double sum_of(const source *s, const char *key)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(s->elements); i++)
        sum += number_at(json_array_get(s->elements, i), key);
    return sum;
}

/* Where it is not given, AT takes as many periods as close the ring. */
static bool read_periods(const source *s)
{
    const json_t *given = json_object_get(s->properties, "periodicity");
    const double angle = fabs(sum_of(s, "BendingAngle"));
    const double count =
        given ? json_number_value(given) : (angle > 1e-6 ? fmax(1, round(2 * G_PI / angle)) : 1);
    if (!(count >= 1 && count <= MOST_PERIODS && count == floor(count)))
        return line_fail(s->out, "%s: its periodicity is %g; give a whole number from 1 to %d",
                         s->out->file, count, MOST_PERIODS);
    s->out->periods = (int)count;
    return true;
}

/* AT's usual particle has no mass, and stands for an electron or a positron. */
static bool read_particle(source *s)
{
    const double electron_mass = 510998.95069; /* eV */
    const json_t *particle = json_object_get(s->properties, "particle");
    const double given = number_at(particle, "rest_energy"),
                 mass = given > 0 ? given : electron_mass,
                 charge = json_object_get(particle, "charge") ? number_at(particle, "charge") : -1;
    double energy = number_at(s->properties, "energy");
    for (size_t i = 0; energy == 0 && i < json_array_size(s->elements); i++)
        energy = number_at(json_array_get(s->elements, i), "Energy");
    if (energy != 0 && energy <= mass)
        return line_fail(s->out, "%s: its energy, %g eV, is not above its particle's mass",
                         s->out->file, energy);
    const double momentum = energy != 0 ? sqrt((energy - mass) * (energy + mass)) : 0;
    if (given > 0)
        json_object_set_new(s->out->ring, "particle",
                            json_pack("{sfsf}", "mass", mass, "charge", charge));
    else
        put_text(s->out->ring, "particle", charge > 0 ? "positron" : "electron");
    put_number(s->out->ring, "momentum", momentum);
    s->beta = given > 0 && momentum > 0 ? momentum / energy : 1;
    s->period = s->out->periods * sum_of(s, "Length") / (s->beta * KD_SPEED_OF_LIGHT);
    return true;
}

static bool radiates(const char *pass)
{
    return g_str_has_suffix(pass, "RadPass") || g_str_has_suffix(pass, "QuantPass");
}

/* AT's diffusion is lumped in one element; here each magnet has its own. */
static void read_radiation(source *s)
{
    bool excites = false;
    for (size_t i = 0; i < json_array_size(s->elements); i++) {
        const char *pass = text_at(json_array_get(s->elements, i), "PassMethod", "");
        s->radiates |= radiates(pass) && (strstr(pass, "MPole") || strstr(pass, "Exact"));
        excites |= g_str_has_suffix(pass, "QuantPass") || strcmp(pass, "QuantDiffPass") == 0;
    }
    if (s->radiates)
        put_text(s->out->ring, "radiation", excites ? "quantum" : "mean");
}

/* AT looks at the apertures at both ends, in the element's own axes. */
static json_t *complete(at_element *e, json_t *made)
{
    g_autoptr(json_t) aperture = strstr(e->method, "Linear") || strstr(e->method, "Cavity")
                                     ? NULL
                                     : convert_at_aperture(e, "RApertures", "EApertures");
    const double length = at_number(e, "Length");
    g_autoptr(json_t) body = with_length(
        made, e->name, strcmp(text_at(made, "type", ""), "cavity") == 0 ? length : 0, false);
    g_autoptr(json_t) parts = json_array();
    json_array_append(parts, aperture);
    if (json_array_extend(parts, body) != 0)
        json_array_append(parts, body);
    json_array_append(parts, length != 0 ? aperture : NULL);
    if (e->delay != 0)
        json_array_append_new(parts, new_delay(json_real(e->delay)));
    if (!strstr(e->method, "Cavity") && !strstr(e->method, "Aperture"))
        misalign_at_element(e, parts);
    if (json_array_size(parts) > 1)
        put_text(made, "name", e->name);
    return json_incref(json_array_size(parts) > 1 ? parts : made);
}

static void note_cavity(source *s, at_element *e, const json_t *made)
{
    const bool is_off = json_is_string(json_object_get(made, "voltage"));
    if (is_off && !json_object_get(s->out->variables, AT_SWITCH)) {
        put_required(s->out->variables, AT_SWITCH, 0);
        line_warn(s->out, "%s has the cavity \"%s\" turned off; --set variables.%s=1 turns it on",
                  s->out->file, e->name, AT_SWITCH);
    }
    if (isnan(e->slip))
        return;
    if (fabs(e->slip - s->slip) > 1e-12)
        at_refuse(e, "has a frequency that is no harmonic of the other cavities' revolution");
    s->slip = e->slip;
    s->slips_always |= !is_off;
}

static bool add_element(source *s, size_t index)
{
    const json_t *keys = json_array_get(s->elements, index);
    const char *pass = text_at(keys, "PassMethod", NULL),
               *name = text_at(keys, "FamName", "unnamed");
    if (!pass || !g_str_has_suffix(pass, "Pass"))
        return line_fail(s->out, "%s: elements[%zu] has no \"PassMethod\"; save the ring with AT",
                         s->out->file, index);
    const char *ending =
        !radiates(pass) ? "Pass" : (strstr(pass, "RadPass") ? "RadPass" : "QuantPass");
    g_autofree char *method = g_strndup(pass, strlen(pass) - strlen(ending));
    at_element e = {keys,      name,    method,     s->radiates && !radiates(pass),
                    s->period, s->beta, .slip = NAN};
    json_t *made = NULL;
    if (line_drops(s->out, pass, name) ||
        line_drops(s->out, text_at(keys, "Class", "none"), name)) {
        made = new_straight(at_number(&e, "Length"), false);
    } else {
        made = convert_at_element(&e);
        if (strcmp(text_at(made, "type", ""), "cavity") == 0)
            note_cavity(s, &e, made);
        made = complete(&e, made);
    }
    if (strcmp(pass, "QuantDiffPass") == 0 && !s->radiates)
        at_refuse(&e, "excites a beam that no magnet damps");
    if (e.refusal)
        line_refuse(s->out, pass, name, e.refusal);
    g_free(e.refusal);
    line_add(s->out, name, made);
    return true;
}

/* Off the nominal frequency, dt is counted against the RF's clock. */
static void add_slip(const source *s)
{
    const double delay = s->slip * s->period / s->out->periods;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (isfinite(delay) && delay != 0)
        line_add(s->out, "rf_slip",
                 new_delay(s->slips_always
                               ? json_real(delay)
                               : json_sprintf(AT_SWITCH " * %s",
                                              g_ascii_dtostr(digits, sizeof digits, delay))));
}

bool import_at(line *out, const json_t *root)
{
    source s = {out, json_object_get(root, "properties"), json_object_get(root, "elements"),
                .slip = NAN};
    if (out->asked->line)
        return line_fail(out, "%s: it has one ring only; leave out --line", out->file);
    if (json_array_size(s.elements) == 0)
        return line_fail(out, "%s: it has no list of \"elements\"; save the ring with AT",
                         out->file);
    if (!read_periods(&s) || !read_particle(&s))
        return false;
    read_radiation(&s);
    for (size_t i = 0; i < json_array_size(s.elements); i++)
        if (!line_has_room(out, i) || !add_element(&s, i))
            return false;
    add_slip(&s);
    return true;
}
