/* Finds how the keys of our element depend on the attributes that knobs drive, so that no converter
 * needs to know of formulas. It converts the element with other values of those attributes, and
 * takes each key for a sum of terms: a number, times up to two attributes, times the length to the
 * power -1, 0 or 1. What then fails a test at other values is frozen. */
#include "xsuite_knobs.h"
#include "xsuite_keys.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_DRIVEN = 64, NONE = -1 };

/* For 0, which a converter may take for a key that is not given. */
static const double tiny = 0x1p-300;

typedef struct {
    int factors[2]; /* indices of attributes, or NONE */
    int power;      /* of the length */
    guint key;
    double weight;
} term;

typedef struct {
    const xsuite_element *original;
    xsuite_converter convert;
    assignment *driven[MOST_DRIVEN];
    int count; /* of those, but for the length */
    assignment *length;
    bool by_chord;     /* the length is the arc of a rectangular bend, and follows from its chord */
    bool length_moves; /* as an attribute of its own, or so */
    json_t *pattern;   /* the element with all keys that it can have */
    guint keys;        /* its numbers */
    GArray *terms;
} study;

/* Values for the attributes, and for the length along the orbit. */
typedef struct {
    double of[MOST_DRIVEN], length;
} point;

static const char *attribute_of(const assignment *own)
{
    return *own->steps + strspn(*own->steps, "_");
}

/* Returns a copy of the node with that value, or NULL if there is no such place. */
static json_t *with_value(json_t *node, char **steps, double value)
{
    enum { MOST_ITEMS = 1000 };
    guint64 index = 0;
    if (!*steps)
        return !node || json_is_number(node) || json_is_string(node) ? json_real(value) : NULL;
    const bool listed = g_ascii_string_to_unsigned(*steps, 10, 0, MOST_ITEMS, &index, NULL);
    g_autoptr(json_t) copy = node ? json_copy(node) : (listed ? json_array() : json_object());
    for (bool grown = true; grown && listed && json_array_size(copy) <= index;)
        grown = json_array_append_new(copy, json_real(0)) == 0;
    json_t *inner = with_value(listed ? json_array_get(copy, index) : json_object_get(copy, *steps),
                               steps + 1, value);
    const int fault =
        listed ? json_array_set_new(copy, index, inner) : json_object_set_new(copy, *steps, inner);
    return fault ? NULL : g_steal_pointer(&copy);
}

static bool assign(json_t *keys, const assignment *own, double value)
{
    /* When the first is set, xtrack works out the second anew. */
    static const char *const outdated[][2] = {
        {"k0", "k0_from_h"}, {"h", "angle"}, {"a", "a_squ"}, {"b", "b_squ"}};
    const char *key = attribute_of(own);
    for (size_t i = 0; i < G_N_ELEMENTS(outdated); i++)
        if (strcmp(key, outdated[i][0]) == 0)
            json_object_del(keys, outdated[i][1]);
    return json_object_set_new(keys, key,
                               with_value(json_object_get(keys, key), own->steps + 1, value)) == 0;
}

static double number_at(const json_t *keys, const char *key)
{
    return json_number_value(json_object_get(keys, key));
}

static double chord_over_arc(const json_t *keys)
{
    const double half = number_at(keys, "angle") / 2;
    return cos(number_at(keys, "rbend_angle_diff") / 2) * (half != 0 ? sin(half) / half : 1);
}

/* NULL if the converter refuses it. */
static json_t *convert_at(const study *s, const point *at)
{
    xsuite_element e = *s->original;
    g_autoptr(json_t) keys = e.keys = json_copy(e.keys);
    for (int i = 0; i < s->count; i++)
        if (!assign(keys, s->driven[i], at->of[i]))
            return NULL;
    if (s->length_moves)
        put_required(keys, "length", at->length);
    if (s->length_moves && s->by_chord)
        put_required(keys, "length_straight", at->length * chord_over_arc(keys));
    json_t *made = s->convert(&e);
    if (e.refusal)
        g_clear_pointer(&made, json_decref);
    g_free(e.refusal);
    return made;
}

/* The count of kicks is no physics, and stays. */
static bool can_follow(const char *key)
{
    return strcmp(key, "kicks") != 0;
}

/* Appends the numbers that `made` has where `pattern` has its own, or else `absent`. Returns false
 * if they differ in anything else. */
static bool gather(json_t *pattern, const json_t *made, double absent, double **next)
{
    bool same = !made || json_typeof(made) == json_typeof(pattern);
    const char *key = NULL;
    json_t *member = NULL;
    if (json_is_real(pattern))
        *(*next)++ = made ? json_number_value(made) : absent;
    else if (made && !json_is_array(pattern) && !json_is_object(pattern))
        same &= json_equal(pattern, made);
    for (size_t i = 0; i < json_array_size(pattern); i++)
        same &= gather(json_array_get(pattern, i), json_array_get(made, i), absent, next);
    json_object_foreach(pattern, key, member)
    {
        if (can_follow(key))
            same &= gather(member, json_object_get(made, key), absent, next);
    }
    json_object_foreach((json_t *)made, key, member)
    {
        same &= !can_follow(key) || json_object_get(pattern, key);
    }
    return same && json_array_size(made) <= json_array_size(pattern);
}

static guint count_numbers(json_t *node)
{
    guint count = json_is_real(node);
    const char *key = NULL;
    json_t *member = NULL;
    for (size_t i = 0; i < json_array_size(node); i++)
        count += count_numbers(json_array_get(node, i));
    json_object_foreach(node, key, member) count += can_follow(key) ? count_numbers(member) : 0;
    return count;
}

static bool measure(const study *s, const point *at, double *numbers)
{
    g_autoptr(json_t) made = convert_at(s, at);
    return made && gather(s->pattern, made, 0, &numbers);
}

static double product_at(const term *own, const point *at)
{
    double value = own->power == 0 ? 1 : pow(at->length, own->power);
    for (int k = 0; k < 2; k++)
        value *= own->factors[k] == NONE ? 1 : at->of[own->factors[k]];
    return value;
}

/* Takes the terms off the numbers. `sizes` gains what their rounding is relative to. */
static void subtract_terms(const study *s, const point *at, double *numbers, double *sizes)
{
    for (guint k = 0; k < s->keys; k++)
        sizes[k] += fabs(numbers[k]);
    for (guint i = 0; i < s->terms->len; i++) {
        const term *own = &g_array_index(s->terms, term, i);
        numbers[own->key] -= own->weight * product_at(own, at);
        sizes[own->key] += fabs(own->weight * product_at(own, at));
    }
}

/* The shortest decimal within the error. */
static double tidy(double number, double error)
{
    char format[8], text[G_ASCII_DTOSTR_BUF_SIZE];
    if (fabs(number) <= error + 1e-60 || fabs(number - round(number)) <= error)
        return round(number);
    for (int digits = 12; digits < 17; digits++) {
        (void)g_snprintf(format, sizeof format, "%%.%dg", digits);
        const double near =
            g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, number), NULL);
        if (fabs(near - number) <= error)
            return near;
    }
    return number;
}

/* Unlike any number that an element is likely to have, and unlike the others'. */
static double odd_value(int index)
{
    return 0.4142135623730951 + 0.0031830988618379 * index;
}

/* Adds the terms that have these factors, to those that have fewer. */
static bool find_terms(const study *s, int first, int second)
{
    g_autofree double *memory = g_new0(double, 4 * s->keys + 1);
    double *left[] = {memory, memory + s->keys, memory + (size_t)2 * s->keys},
           *sizes = memory + (size_t)3 * s->keys;
    point at = {0};
    for (int i = 0; i < s->count; i++)
        at.of[i] = i == first || i == second ? odd_value(i) : tiny;
    for (int k = 0; k < (s->length_moves ? 3 : 1); k++) {
        at.length = (const double[]){1, 2, 0.5}[k];
        if (!measure(s, &at, left[k]))
            return false;
        subtract_terms(s, &at, left[k], sizes);
    }
    const double scale = product_at(&(term){{first, second}, 0, 0, 0}, &at);
    for (guint key = 0; key < s->keys; key++) {
        const double up = s->length_moves ? left[1][key] - left[0][key] : 0,
                     down = s->length_moves ? left[2][key] - left[0][key] : 0;
        const double weights[] = {(4 * down + 2 * up) / 3, left[0][key] - 2 * (up + down),
                                  (4 * up + 2 * down) / 3};
        const double error = (s->length_moves ? 8 : 1) * DBL_EPSILON * sizes[key] / scale;
        for (int power = -1; power <= 1; power++) {
            const term own = {{first, second}, power, key, tidy(weights[power + 1] / scale, error)};
            if (own.weight != 0)
                g_array_append_val(s->terms, own);
        }
    }
    return true;
}

/* Whether the terms give the numbers, of which those that are NaN may be anything finite. */
static bool terms_give(const study *s, const point *at, double *numbers)
{
    g_autofree double *sizes = g_new0(double, s->keys + 1), *rest = g_new0(double, s->keys + 1);
    for (guint k = 0; k < s->keys; k++)
        rest[k] = isnan(numbers[k]) ? 0 : numbers[k];
    subtract_terms(s, at, rest, sizes);
    for (guint k = 0; k < s->keys; k++)
        if (!isfinite(rest[k]) || (!isnan(numbers[k]) && fabs(rest[k]) > 1e-12 * sizes[k] + 1e-15))
            return false;
    return true;
}

static bool passes_tests(const study *s)
{
    g_autofree double *numbers = g_new0(double, s->keys + 1);
    const int signs = g_str_has_prefix(s->original->class, "Limit") ? 1 : 2;
    for (int k = 0; k < signs; k++) {
        point at = {.length = 1.7320508 + k};
        for (int i = 0; i < s->count; i++)
            at.of[i] = (k ? -0.31 : 0.53) * odd_value(i * i % 37);
        if (!measure(s, &at, numbers) || !terms_give(s, &at, numbers))
            return false;
    }
    return true;
}

static bool has_any_affix(const char *key, const char *const *affixes)
{
    for (; *affixes; affixes++)
        if (g_str_has_prefix(key, *affixes) || g_str_has_suffix(key, *affixes))
            return true;
    return false;
}

/* A converter leaves out what does not act, but also what xtrack has worked out others from. */
static bool has_effect_or_needs_none(const study *s, int index)
{
    for (guint i = 0; i < s->terms->len; i++) {
        const int *factors = g_array_index(s->terms, term, i).factors;
        if (factors[0] == index || factors[1] == index)
            return true;
    }
    return s->original->slice != WHOLE || s->convert == drop_xsuite_element ||
           has_any_affix(attribute_of(s->driven[index]), WORDS("edge_", "shift_", "rot_", "_rel"));
}

static formula formula_of(const assignment *own)
{
    return (formula){g_strdup(own->made.text), own->made.binds};
}

static formula over_function_of_half(const study *s, formula length, const char *function,
                                     const char *attribute)
{
    const double stored = number_at(s->original->keys, attribute);
    formula angle = stored != 0 ? formula_of_number(stored) : (formula){0};
    for (int i = 0; i < s->count; i++)
        if (strcmp(attribute_of(s->driven[i]), attribute) == 0) {
            g_free(angle.text);
            angle = formula_of(s->driven[i]);
        }
    if (!angle.text)
        return length;
    g_autofree char *half = formula_join(angle, '/', formula_of_number(2)).text;
    return formula_join(length, '/',
                        (formula){half ? g_strdup_printf("%s(%s)", function, half) : NULL, ATOM});
}

static formula length_formula(const study *s)
{
    if (!s->by_chord)
        return formula_of(s->length);
    const formula chord = s->length
                              ? formula_of(s->length)
                              : formula_of_number(number_at(s->original->keys, "length_straight"));
    return over_function_of_half(s, over_function_of_half(s, chord, "cos", "rbend_angle_diff"),
                                 "sinc", "angle");
}

static formula write_term(const study *s, const term *own, double weight)
{
    formula made = formula_of_number(weight);
    bool bare = weight == 1;
    for (int k = 0; k < 3; k++) {
        if (k < 2 ? own->factors[k] == NONE : own->power == 0)
            continue;
        const formula factor = k < 2 ? formula_of(s->driven[own->factors[k]]) : length_formula(s);
        const bool divides = k == 2 && own->power < 0;
        if (bare && !divides)
            g_free(made.text);
        made = bare && !divides ? factor : formula_join(made, divides ? '/' : '*', factor);
        bare = false;
    }
    return made;
}

/* NULL for a key that is constant. */
static json_t *write_key(const study *s, guint key)
{
    formula sum = {0};
    bool moves = false, first = true;
    for (guint i = 0; i < s->terms->len; i++) {
        const term *own = &g_array_index(s->terms, term, i);
        if (own->key != key)
            continue;
        moves |= own->factors[0] != NONE || own->power != 0;
        sum = first ? write_term(s, own, own->weight)
                    : formula_join(sum, own->weight < 0 ? '-' : '+',
                                   write_term(s, own, fabs(own->weight)));
        first = false;
    }
    g_autofree char *text = sum.text;
    return moves ? json_string(text ? text : "too long") : NULL;
}

/* Puts the formulas into the pattern. Its other numbers are to have the bits of the `stored`. */
static json_t *write_formulas(const study *s, json_t *node, json_t *stored, guint *next)
{
    const char *key = NULL;
    json_t *member = json_is_real(node) ? write_key(s, (*next)++) : NULL;
    if (member || json_is_real(node))
        return member ? member : json_incref(json_is_real(stored) ? stored : node);
    for (size_t i = 0; i < json_array_size(node); i++)
        json_array_set_new(
            node, i, write_formulas(s, json_array_get(node, i), json_array_get(stored, i), next));
    json_object_foreach(node, key, member)
    {
        json_t *old = json_object_get(stored, key);
        json_object_set_new(node, key,
                            can_follow(key) ? write_formulas(s, member, old, next)
                                            : json_incref(old ? old : member));
    }
    return json_incref(node);
}

/* Returns the values that the formulas have now. */
static point take_attributes(study *s, const GPtrArray *driven)
{
    g_autoptr(json_t) keys = json_copy(s->original->keys);
    point now = {0};
    s->by_chord = is(s->original, "RBend") && json_object_get(keys, "length_straight");
    for (guint i = 0; i < driven->len; i++) {
        assignment *own = driven->pdata[i];
        const char *key = attribute_of(own);
        put_required(keys, key, own->value);
        if (strcmp(key, s->by_chord ? "length_straight" : "length") == 0) {
            s->length = own;
        } else {
            now.of[s->count] = own->value;
            s->driven[s->count++] = own;
        }
        s->length_moves |=
            s->length || (s->by_chord && g_strv_contains(WORDS("angle", "rbend_angle_diff"), key));
    }
    now.length = s->by_chord ? number_at(keys, "length_straight") / chord_over_arc(keys)
                             : number_at(keys, "length");
    return now;
}

static bool find_all_terms(const study *s)
{
    bool found = find_terms(s, NONE, NONE);
    for (int i = 0; found && i < s->count; i++)
        found = find_terms(s, i, NONE);
    if (!found || passes_tests(s))
        return found;
    for (int i = 0; i < s->count; i++)
        for (int k = 0; found && k < i; k++)
            found = find_terms(s, k, i);
    return found && passes_tests(s);
}

/* With no length an element may be of another type, whose limit ours is; but a bend needs one. */
static bool gives_stored(const study *s, const point *now, const json_t *stored)
{
    g_autofree double *numbers = g_new0(double, s->keys + 1);
    const bool same = gather(s->pattern, stored, NAN, &(double *){numbers});
    const bool shrunk = s->length_moves && now->length == 0;
    if (shrunk && g_strcmp0(json_string_value(json_object_get(s->pattern, "type")), "bend") == 0)
        return false;
    for (guint k = 0; !same && k < s->keys; k++)
        numbers[k] = NAN;
    return (same || shrunk) && terms_give(s, now, numbers);
}

/* NULL unless the element can follow all of them. */
static json_t *follow_all(const xsuite_element *e, xsuite_converter convert,
                          const GPtrArray *driven, json_t *stored)
{
    g_autoptr(GArray) terms = g_array_new(FALSE, FALSE, sizeof(term));
    study s = {.original = e, .convert = convert, .terms = terms};
    if (driven->len > MOST_DRIVEN)
        return NULL;
    const point now = take_attributes(&s, driven);
    point near = {.length = now.length + 1e-9 * (fabs(now.length) + 1)};
    for (int i = 0; i < s.count; i++)
        near.of[i] = now.of[i] + 1e-9 * odd_value(i) * (fabs(now.of[i]) + 1);
    g_autoptr(json_t) pattern = s.pattern = convert_at(&s, &near);
    s.keys = count_numbers(pattern);
    /* A thin magnet has this only while it has no angle. */
    g_autoptr(json_t) common = json_copy(stored);
    json_t *lit = json_object_get(pattern, "radiating_length")
                      ? NULL
                      : json_object_get(stored, "radiating_length");
    if (lit)
        json_object_del(common, "radiating_length");
    bool follows = pattern && find_all_terms(&s) && gives_stored(&s, &now, common);
    for (int i = 0; follows && i < s.count; i++)
        follows = has_effect_or_needs_none(&s, i);
    json_t *made = follows ? write_formulas(&s, pattern, stored, &(guint){0}) : NULL;
    if (made && lit)
        json_object_set(made, "radiating_length", lit);
    return made;
}

/* A key at its default is absent, and that is 0 for all that formulas usually drive. */
static bool gives_attribute(const json_t *keys, const assignment *own)
{
    const json_t *value = json_object_get(keys, attribute_of(own));
    for (char **step = own->steps + 1; *step; step++)
        value = json_is_array(value) ? json_array_get(value, g_ascii_strtoull(*step, NULL, 10))
                                     : json_object_get(value, *step);
    return is_near(own->value, json_number_value(value)) || (!value && own->value == 1);
}

json_t *follow_knobs(knobs *all, const json_t *element, const xsuite_element *e,
                     xsuite_converter convert, json_t *made)
{
    const GPtrArray *assignments = knobs_of_element(all, element);
    g_autoptr(json_t) stored = made;
    g_autoptr(GPtrArray) driven = g_ptr_array_new(), able = g_ptr_array_new();
    for (guint i = 0; i < assignments->len; i++) {
        assignment *own = assignments->pdata[i];
        const bool chooses =
            has_any_affix(attribute_of(own),
                          WORDS("_active", "model", "integrator", "num_", "order", "_flag", "is"));
        if (!knobs_translate(all, own) ||
            (!own->constant && (chooses || !gives_attribute(e->keys, own))))
            knobs_freeze(all, own);
        else if (!own->constant)
            g_ptr_array_add(driven, own);
    }
    if (driven->len > 0 && (made = follow_all(e, convert, driven, stored)))
        return made;
    made = json_incref(stored);
    for (guint i = 0; i < driven->len; i++) {
        g_ptr_array_add(able, driven->pdata[i]);
        json_t *more = i < MOST_DRIVEN ? follow_all(e, convert, able, stored) : NULL;
        if (more) {
            json_decref(made);
            made = more;
        } else {
            knobs_freeze(all, g_ptr_array_steal_index(able, able->len - 1));
        }
    }
    return made;
}
