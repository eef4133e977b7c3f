/* Finds the line in Xsuite's JSON, its particle, and the elements that it reaches. */
#include "xsuite_knobs.h"

#include "core/lattice/ring.h"

#include <kickdrift/plugin.h>
#include <math.h>
#include <string.h>

enum { LONGEST_CHAIN = 100 };

typedef struct {
    line *out;
    json_t *root, *chosen;
    const char *name; /* of that line, or NULL */
    json_t *elements; /* by name; in the oldest files, a list in the order of the line */
    knobs *knobs;     /* or NULL */
    bool exact_drifts, follows_time;
    xsuite_radiation radiation;
    double limit;   /* m, beyond which a thick element loses a particle */
    double *places; /* m, of each element's start and of the end; NULL without absolute time */
    double period, delay; /* s */
} source;

static bool choose_line(source *s)
{
    const line *out = s->out;
    json_t *lines = json_object_get(s->root, "lines"), *item = NULL;
    s->chosen = json_is_object(json_object_get(s->root, "line")) ? json_object_get(s->root, "line")
                                                                 : s->root;
    if (json_object_size(lines) > 0) {
        s->name = out->asked->line || json_object_size(lines) > 1
                      ? out->asked->line
                      : json_object_iter_key(json_object_iter(lines));
        s->chosen = s->name ? json_object_get(lines, s->name) : NULL;
        g_autoptr(GString) names = g_string_new(NULL);
        const char *name = NULL;
        json_object_foreach(lines, name, item)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
        if (!s->chosen)
            return line_fail(s->out, "%s: choose one of its lines with --line: %s", out->file,
                             names->str);
    } else if (out->asked->line) {
        return line_fail(s->out, "%s: it is no Environment of named lines; leave out --line",
                         out->file);
    }
    s->elements = json_object_get(s->chosen, "elements") ? json_object_get(s->chosen, "elements")
                                                         : json_object_get(s->root, "elements");
    if (!s->elements || json_array_size(json_object_get(s->chosen, "element_names")) == 0)
        return line_fail(s->out,
                         "%s: it has no \"elements\" and \"element_names\"; save it with Xsuite's "
                         "line.to_json, after end_compose() if it is being composed",
                         out->file);
    return true;
}

/* Xsuite keeps some as lists of one. */
static double number_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    value = json_is_array(value) ? json_array_get(value, 0) : value;
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static bool read_particle(const source *s)
{
    const json_t *const places[] = {json_object_get(s->chosen, "particle_ref"),
                                    json_object_get(s->root, "particle_ref"),
                                    json_object_get(s->root, "particle")};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        const json_t *particle = places[i];
        const char *name = json_string_value(particle);
        if (name &&
            !(particle = json_object_get(json_object_get(s->chosen, "env_particles"), name)))
            particle = json_object_get(json_object_get(s->root, "particles"), name);
        const double mass = number_in(particle, "mass0"), charge = number_in(particle, "q0"),
                     momentum = number_in(particle, "p0c");
        if (isnan(mass + momentum))
            continue;
        for (const char *const *key =
                 (const char *const[]){"chi", "charge_ratio", "mass_ratio", NULL};
             *key; key++)
            if (fabs(number_in(particle, *key) - 1) > 1e-12)
                return line_fail(s->out,
                                 "%s: its particle has a %s of %g, but a beam here is of one "
                                 "species; make that species the reference",
                                 s->out->file, *key, number_in(particle, *key));
        json_object_set_new(
            s->out->ring, "particle",
            json_pack("{sfsf}", "mass", mass, "charge", isnan(charge) ? 1 : charge));
        put_required(s->out->ring, "momentum", momentum);
        break;
    }
    return true;
}

/* The options go before the file. */
static void tell_reference(const line *out, xsuite_element *e)
{
    const kd_import_options *asked = out->asked;
    const double mass = asked->particle ? kd_ring_mass_of(asked->particle)
                                        : number_in(json_object_get(out->ring, "particle"), "mass");
    e->momentum = asked->momentum != 0 ? asked->momentum : number_in(out->ring, "momentum");
    e->beta = e->momentum / sqrt(e->momentum * e->momentum + mass * mass);
    e->charge = asked->particle ? 1 : number_in(json_object_get(out->ring, "particle"), "charge");
}

static bool is_set(const json_t *value)
{
    return value && !json_is_null(value) && !json_is_false(value) &&
           !(json_is_number(value) && json_number_value(value) == 0);
}

static bool check_settings(source *s)
{
    json_t *config = json_object_get(s->chosen, "config"), *value = NULL;
    const json_t *extra = json_object_get(s->chosen, "_extra_config");
    const char *key = NULL, *fault = NULL;
    if (is_set(json_object_get(s->chosen, "energy_program")) ||
        is_set(json_object_get(s->elements, "energy_program")))
        fault = "an energy program; remove that, and give the lattice a ramp";
    s->follows_time = is_set(json_object_get(extra, "enable_time_dependent_vars"));
    if (s->follows_time && is_set(json_object_get(extra, "dt_update_time_dependent_vars")))
        fault = "variables that skip turns; set its dt_update_time_dependent_vars to 0";
    json_object_foreach(config, key, value)
    {
        if (g_str_has_prefix(key, "FREEZE_VAR") && is_set(value))
            fault = "frozen coordinates; release them";
        if (strcmp(key, "XTRACK_CAVITY_PRESERVE_ANGLE") == 0 && is_set(value))
            fault = "cavities that keep the angles, and so are not symplectic; take "
                    "XTRACK_CAVITY_PRESERVE_ANGLE out of its config";
        if (g_regex_match_simple("^XTRACK_(FRINGE_FROM_PTC|SOLENOID_NO_SYNRAD)$", key, 0, 0) &&
            is_set(value))
            line_warn(s->out,
                      "%s has %s in its config, but the lattice is that of a line without it",
                      s->out->file, key);
    }
    if (fault)
        return line_fail(s->out, "%s: cannot import a line with %s", s->out->file, fault);
    s->radiation = find_xsuite_radiation(s->chosen, s->elements, s->out->ring);
    s->limit = number_in(config, "XTRACK_GLOBAL_XY_LIMIT");
    if (s->limit > 1)
        line_warn(s->out, "%s loses particles at %g m, but Kickdrift's magnets at 1 m",
                  s->out->file, s->limit);
    s->exact_drifts = is_set(json_object_get(config, "XTRACK_USE_EXACT_DRIFTS"));
    return true;
}

static const char *class_of(const json_t *element)
{
    const char *class = json_string_value(json_object_get(element, "__class__"));
    return class ? class : "none";
}

static json_t *parent_of(const source *s, const json_t *element)
{
    const char *name = json_string_value(json_object_get(element, "parent_name"));
    return name ? json_object_get(s->elements, name) : NULL;
}

static json_t *past_replicas(const source *s, json_t *element)
{
    for (int step = 0; strcmp(class_of(element), "Replica") == 0; step++)
        element = step < LONGEST_CHAIN ? parent_of(s, element) : NULL;
    return element;
}

static slicing slicing_of(const char *class)
{
    if (g_str_has_prefix(class, "DriftSlice") || strcmp(class, "DriftExactSlice") == 0)
        return AS_STRAIGHT;
    if (g_str_has_prefix(class, "ThickSlice"))
        return AS_BODY;
    if (!g_str_has_prefix(class, "ThinSlice"))
        return WHOLE;
    return g_str_has_suffix(class, "Entry") ? AS_ENTRY
                                            : (g_str_has_suffix(class, "Exit") ? AS_EXIT : AS_KICK);
}

/* Older versions saved some keys with an underscore in front. */
static json_t *copy_keys(json_t *element)
{
    json_t *copy = json_object(), *value = NULL;
    const char *key = NULL;
    json_object_foreach(element, key, value)
    {
        const char *plain = key + strspn(key, "_");
        if (!json_is_null(value) && (plain == key || !json_object_get(copy, plain)))
            json_object_set(copy, plain, value);
    }
    return copy;
}

static json_t *element_at(const source *s, size_t index)
{
    const json_t *name = json_array_get(json_object_get(s->chosen, "element_names"), index);
    return json_is_array(s->elements) ? json_array_get(s->elements, index)
                                      : json_object_get(s->elements, json_string_value(name));
}

/* The element whose keys count for one of the line: itself, or its parent. */
static json_t *whole_of(const source *s, json_t *element)
{
    json_t *own = past_replicas(s, element);
    return slicing_of(class_of(own)) == WHOLE ? own : past_replicas(s, parent_of(s, own));
}

/* The caller owns its keys. */
static xsuite_element read_element(const source *s, size_t index)
{
    const json_t *own = past_replicas(s, element_at(s, index));
    json_t *whole = whole_of(s, element_at(s, index));
    xsuite_element e = {.class = class_of(whole),
                        .keys = copy_keys(whole),
                        .slice = slicing_of(class_of(own)),
                        .exact_drifts = s->exact_drifts,
                        .radiation = s->radiation,
                        .place = s->places ? s->places[index] : 0,
                        .period = s->period,
                        .delay = s->delay};
    tell_reference(s->out, &e);
    if (e.slice != WHOLE)
        take_slice_radiation(&e, own);
    e.weight = e.slice == WHOLE || isnan(number_in(own, "weight")) ? 1 : number_in(own, "weight");
    e.offset = isnan(number_in(own, "slice_offset")) ? 0 : number_in(own, "slice_offset");
    return e;
}

/* Returns the places, which the caller frees, if any element keeps absolute time. */
static double *set_clock(source *s)
{
    const size_t count = json_array_size(json_object_get(s->chosen, "element_names"));
    size_t first = 0;
    while (first < count && !keeps_absolute_time(whole_of(s, element_at(s, first))))
        first++;
    if (first == count)
        return NULL;
    s->places = g_new0(double, count + 1);
    for (size_t i = 0; i < count; i++) {
        xsuite_element e = read_element(s, i);
        g_autoptr(json_t) keys = e.keys, gap = drop_xsuite_element(&e);
        s->places[i + 1] = s->places[i] + json_number_value(json_object_get(gap, "length"));
        s->period = s->places[i + 1] / (e.beta * KD_SPEED_OF_LIGHT);
        g_free(e.refusal);
    }
    double frequency = 0;
    for (size_t i = first; frequency == 0 && i < count; i++) {
        const xsuite_element e = read_element(s, i);
        frequency = driving_frequency(&e);
        json_decref(e.keys);
    }
    s->delay = delay_against(frequency, s->period);
    return s->places;
}

/* NULL, with an error, if the file is broken. */
static json_t *convert(const source *s, const char *name, size_t index)
{
    const json_t *own = past_replicas(s, element_at(s, index)),
                 *found = whole_of(s, element_at(s, index));
    if (!json_is_object(found)) {
        (void)line_fail(s->out,
                        "%s: \"%s\" is in the line, but it or its parent is not in \"elements\"",
                        s->out->file, name);
        return NULL;
    }
    xsuite_element e = read_element(s, index);
    g_autoptr(json_t) keys = e.keys;
    e.name = name;
    const xsuite_converter converter =
        line_drops(s->out, e.class, name) ||
                (own != found && line_drops(s->out, class_of(own), name))
            ? drop_xsuite_element
            : convert_xsuite_element;
    xsuite_element before = e;
    g_autoptr(json_t) all_keys = before.keys =
        s->knobs && knobs_of_element(s->knobs, found) ? json_copy(keys) : NULL;
    json_t *made = converter(&e);
    if (e.refusal)
        line_refuse(s->out, e.class, name, e.refusal);
    else if (all_keys)
        made = follow_knobs(s->knobs, found, &before, converter, made);
    /* A slice's own attributes are its weight and its place. */
    const GPtrArray *of_slice = s->knobs && own != found ? knobs_of_element(s->knobs, own) : NULL;
    for (guint i = 0; of_slice && i < of_slice->len; i++)
        knobs_freeze(s->knobs, of_slice->pdata[i]);
    g_free(e.refusal);
    return made ? made : new_element("marker");
}

/* The usual limit of 1 m is the magnets' own. */
static void add_global_limit(const source *s)
{
    const json_t *names = s->out->elements;
    const json_t *last = json_object_get(
        s->out->definitions, json_string_value(json_array_get(names, json_array_size(names) - 1)));
    if (s->limit > 0 && s->limit < 1 && (json_is_array(last) || json_object_get(last, "length")))
        line_add(s->out, "global_limit", new_rectangle(s->limit, s->limit));
}

static bool add_elements(const source *s)
{
    const json_t *names = json_object_get(s->chosen, "element_names");
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!line_has_room(s->out, i))
            return false;
        if (!name)
            return line_fail(s->out, "%s: element_names[%zu] is no name", s->out->file, i);
        json_t *found = element_at(s, i);
        /* With absolute time, each copy has a phase of its own. */
        const char *known = s->places && keeps_absolute_time(whole_of(s, found))
                                ? NULL
                                : g_hash_table_lookup(done, found);
        json_t *made = known ? NULL : convert(s, name, i);
        if (known)
            json_array_append_new(s->out->elements, json_string(known));
        else if (made)
            g_hash_table_insert(done, found, (char *)line_add(s->out, name, made));
        else
            return false;
        add_global_limit(s);
    }
    if (s->delay != 0)
        line_add(s->out, "rf_slip", new_delay(json_real(s->delay)));
    return true;
}

static bool add_elements_with_knobs(source *s)
{
    const json_t *holder = json_object_get(s->chosen, "_var_manager") ? s->chosen : s->root,
                 *names = json_object_get(s->chosen, "element_names");
    g_autoptr(json_t) by_name =
        json_is_array(s->elements) ? json_object() : json_incref(s->elements);
    for (size_t i = 0; i < json_array_size(s->elements); i++)
        json_object_set(by_name, json_string_value(json_array_get(names, i)),
                        json_array_get(s->elements, i));
    const bool has_knobs = json_array_size(json_object_get(holder, "_var_manager")) > 0 &&
                           !line_drops(s->out, "knobs", "all formulas");
    g_autoptr(knobs) all = s->knobs =
        has_knobs ? knobs_new(s->out, holder, s->name, by_name, s->follows_time) : NULL;
    if ((has_knobs && !all) || !add_elements(s))
        return false;
    if (all)
        knobs_report(all);
    return true;
}

bool import_xsuite(line *out, json_t *root)
{
    source s = {.out = out, .root = root};
    if (!choose_line(&s) || !check_settings(&s) || !read_particle(&s))
        return false;
    g_autofree double *places = set_clock(&s);
    return add_elements_with_knobs(&s);
}
