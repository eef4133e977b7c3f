/* The lattice's "spread": copies of one element between the others, as evenly as those allow. Each
 * gets the `span` of the ring that is nearer to it than to its neighbours. */
#include "physics.h"

#include <math.h>

typedef struct {
    int before; /* the element in front of which it lies */
    double s;   /* m */
} gap;

/* A straight, or an arc. Beside it no frame is open, and no magnet lacks its edge. */
static bool is_empty(const kd_element *element)
{
    return element->instance.plugin->merge || element->arc_length != 0;
}

/* One behind each element that takes the beam further, among the thin ones that follow it. */
static GArray *find_gaps(const kd_model *bare)
{
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(gap));
    const double circumference = bare->ring.circumference, least = 1e-9 * circumference;
    double s = 0, reached = 0;
    for (int i = 0; i < bare->element_count; i++) {
        s += bare->elements[i].length;
        if (s < reached + least || s > circumference + 2 * least)
            continue;
        int next = i + 1;
        while (next < bare->element_count && bare->elements[next].length == 0)
            next++;
        gap made = {(i + 1 + next) / 2, reached = s};
        if (is_empty(&bare->elements[i]))
            made.before = i + 1;
        else if (next == bare->element_count || is_empty(&bare->elements[next]))
            made.before = next;
        g_array_append_val(gaps, made);
    }
    return gaps;
}

/* Of gaps that are counted on round the ring. */
static double place_of(const GArray *gaps, guint index, double circumference)
{
    const guint laps = index / gaps->len;
    return g_array_index(gaps, gap, index % gaps->len).s + laps * circumference;
}

/* Keeps those nearest to equal steps, or the next that are free. So that like cells get like kicks,
 * rounding decides no tie, and earlier laps find what is pushed past the ring's end. */
static void choose_gaps(GArray *gaps, guint count, double circumference)
{
    g_autofree bool *chosen = g_new0(bool, gaps->len);
    for (guint k = 0, at = 0; k < 3 * count; k++, at++) {
        const double wanted = circumference * (k + 1) / count;
        while (place_of(gaps, at, circumference) + place_of(gaps, at + 1, circumference) <
               2 * wanted - 1e-9 * circumference)
            at++;
        chosen[at % gaps->len] |= k >= 2 * count;
    }
    guint kept = 0;
    for (guint i = 0; i < gaps->len; i++)
        if (chosen[i])
            g_array_index(gaps, gap, kept++) = g_array_index(gaps, gap, i);
    g_array_set_size(gaps, kept);
}

static double span_of(const GArray *gaps, guint k, double circumference)
{
    const guint own = k + gaps->len;
    return (place_of(gaps, own + 1, circumference) - place_of(gaps, own - 1, circumference)) / 2;
}

/* As other copies are called: by the stem, then stem_2, and so on. */
static const char *next_name(kd_sequence *sequence, const char *stem, int *number)
{
    const char *name = stem;
    while (++*number > 1 || g_hash_table_contains(sequence->names, name)) {
        if (*number == 1)
            continue;
        name = g_strdup_printf("%s_%d", stem, *number);
        g_ptr_array_add(sequence->memory, (char *)name);
        if (!g_hash_table_contains(sequence->names, name))
            break;
    }
    return name;
}

static bool insert_copies(kd_model *model, kd_entry copy, const GArray *gaps, double circumference)
{
    kd_sequence *sequence = model->sequence;
    g_autoptr(GArray) old = sequence->entries;
    g_autofree int *moved = g_new(int, old->len);
    sequence->entries = g_array_sized_new(FALSE, FALSE, sizeof(kd_entry), old->len + gaps->len);
    copy.first_copy = g_array_index(gaps, gap, 0).before;
    int number = 0;
    bool done = true;
    for (guint i = 0, k = 0; i < old->len; i++) {
        kd_entry entry = g_array_index(old, kd_entry, i);
        moved[i] = (int)sequence->entries->len;
        entry.first_copy = moved[entry.first_copy];
        g_array_append_val(sequence->entries, entry);
        if (k == gaps->len || g_array_index(gaps, gap, k).before != (int)i + 1)
            continue;
        copy.object = copy.unchanged = json_copy(copy.written);
        done &= json_array_append_new(sequence->copies, copy.object) == 0 &&
                json_object_set_new(copy.object, "span",
                                    json_real(span_of(gaps, k, circumference))) == 0;
        copy.name = next_name(sequence, copy.stem, &number);
        copy.later_copies = k++ == 0 ? (int)gaps->len - 1 : 0;
        g_array_append_val(sequence->entries, copy);
    }
    g_hash_table_add(sequence->bases, copy.written);
    for (guint i = 0; i < sequence->entries->len; i++) {
        kd_entry *entry = kd_sequence_at(sequence, i);
        g_hash_table_insert(sequence->names, (char *)entry->name, entry);
        if (entry->first_copy == (int)i)
            g_hash_table_insert(sequence->firsts, entry->written, entry);
    }
    return done;
}

static bool read_copy(kd_model *model, json_t *element, const kd_place *place, kd_entry *copy,
                      GError **error)
{
    const json_t *name = json_object_get(element, "name");
    const char *type = json_string_value(json_object_get(element, "type"));
    if (!type)
        return kd_fail_type(element, "an element with a \"type\"", place, error);
    const kd_plugin *plugin = kd_registry_lookup(model->reader.registry, type, KD_ELEMENT,
                                                 model->reader.precision, place, error);
    if (!plugin)
        return false;
    if (!kd_plugin_has_key(plugin, "span"))
        return kd_fail_at(error, place,
                          "a %s has no \"span\" of the ring to stand for; spread an element that "
                          "has, such as space_charge",
                          type);
    if (name || json_object_get(element, "span"))
        return kd_fail_at(error, KD_AT_KEY(place, name ? "name" : "span"),
                          "each copy gets its own; leave it out");
    *copy = (kd_entry){.written = element,
                       .place = kd_reader_keep_place(&model->reader, place),
                       .stem = plugin->type,
                       .naming = KD_BY_TYPE};
    return true;
}

bool kd_spread_element(kd_model *model, GError **error)
{
    static const kd_parameter parameters[] = {
        {.name = "count", .type = KD_INTEGER, .range = KD_BETWEEN(1, KD_MOST_ELEMENTS)}, {0}};
    json_t *asked = json_object_get(model->lattice->root, "spread");
    const kd_place *place = KD_AT_KEY(&model->reader.root, "spread");
    int64_t count = 0;
    kd_entry copy;
    if (!asked)
        return true;
    if (!kd_read_object(&model->reader, asked, parameters, KD_WORDS("element"), &count, place,
                        error) ||
        !read_copy(model, json_object_get(asked, "element"), KD_AT_KEY(place, "element"), &copy,
                   error))
        return false;
    /* Only elements that have been created know their lengths. */
    g_autoptr(json_t) root = json_copy(model->lattice->root);
    if (json_object_del(root, "spread") != 0)
        return kd_fail(error, KD_ERROR_RUN, "no memory for the lattice");
    kd_lattice without = *model->lattice;
    without.root = root;
    g_autoptr(kd_model) bare =
        kd_model_new_for_probes(&without, model->reader.registry, model->physics, error);
    if (!bare)
        return false;
    g_autoptr(GArray) gaps = find_gaps(bare);
    if (count > gaps->len)
        return kd_fail_at(error, KD_AT_KEY(place, "count"),
                          "%" G_GINT64_FORMAT " is more than the ring's %u elements with a length, "
                          "between which the copies go; lower it, or cut those into pieces",
                          count, gaps->len);
    choose_gaps(gaps, (guint)count, bare->ring.circumference);
    model->lends_optics = true; /* so that any setting spreads them anew */
    return insert_copies(model, copy, gaps, bare->ring.circumference) ||
           kd_fail(error, KD_ERROR_RUN, "no memory for the lattice");
}
