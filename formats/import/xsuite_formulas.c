/* Xsuite's variables, and its formulas from Python's syntax into ours. None of them is run. */
#include "formats/formula/formula.h"
#include "xsuite_knobs.h"

#include <math.h>
#include <string.h>

enum { DEEPEST = 500, LONGEST_COPY = 8192 /* bytes of a formula that another repeats */ };

struct knobs {
    line *out;
    const char *line_name; /* or NULL */
    json_t *elements, *functions;
    json_t *names;          /* ours, by Xsuite's */
    json_t *helpers;        /* the variables that stand for calls, by their formulas */
    json_t *renamed, *held; /* a list and a set of names, for the warnings */
    const char *first_frozen;
    size_t frozen;
    GHashTable *numbers; /* indices into `values` plus 1, by our names */
    GArray *values;
    GPtrArray *assignments;
    GHashTable *by_target, *by_element;
    int depth;
};

/* vars['a'], element_refs['q'].knl[1] or f.sin, as a root and the steps from there. */
static char **read_reference(const knobs *all, const char **at)
{
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(g_free);
    for (const char *next = *at; steps->len == 0 || *next == '.' || *next == '['; *at = next) {
        const bool item = steps->len > 0 && *next++ == '[',
                   quoted = item && *next && strchr("'\"", *next);
        const char *start = next + quoted, *end = start;
        while (*end &&
               (quoted ? *end != *next && *end != '\\' : g_ascii_isalnum(*end) || *end == '_'))
            end++;
        if (end == start || (quoted && *end != *next) || (item && end[quoted] != ']'))
            return NULL;
        g_ptr_array_add(steps, g_strndup(start, (size_t)(end - start)));
        next = end + quoted + item;
    }
    /* A Multiline has eref['line']['q'].k1. The other lines' elements get names that none has. */
    if (steps->len > 2 && strcmp(steps->pdata[0], "eref") == 0) {
        g_autofree char *root = g_ptr_array_steal_index(steps, 0),
                        *holder = g_ptr_array_steal_index(steps, 0),
                        *name = g_ptr_array_steal_index(steps, 0);
        const bool own = g_strcmp0(holder, all->line_name) == 0;
        g_ptr_array_insert(steps, 0,
                           own ? g_strdup(name) : g_strjoin("\n", root, holder, name, NULL));
        g_ptr_array_insert(steps, 0, g_strdup("element_refs"));
    }
    g_ptr_array_add(steps, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&steps), FALSE);
}

static bool is_variable(char **steps)
{
    return steps && strcmp(steps[0], "vars") == 0 && g_strv_length(steps) == 2;
}

static bool is_attribute(char **steps)
{
    return steps && strcmp(steps[0], "element_refs") == 0 && g_strv_length(steps) > 2;
}

static assignment *find_assignment(const knobs *all, char **steps)
{
    g_autofree char *key = g_strjoinv("\n", steps);
    return g_hash_table_lookup(all->by_target, key);
}

bool is_near(double a, double b)
{
    return fabs(a - b) <= 1e-12 * fabs(b) + 1e-15;
}

formula formula_of_number(double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (const char *const *format = (const char *const[]){"%.15g", "%.16g", "%.17g", NULL};
         *format; format++)
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, *format, number), NULL) == number)
            break;
    return (formula){isfinite(number) ? g_strdup(text) : NULL, signbit(number) ? SIGNED : ATOM};
}

/* Takes the text. */
static char *at_least(formula own, binding needed)
{
    if (!own.text || own.binds >= needed)
        return own.text;
    g_autofree char *bare = own.text;
    return g_strconcat("(", bare, ")", NULL);
}

/* The order of the operations stays, and so does their rounding. */
formula formula_join(formula a, char operation, formula b)
{
    const binding binds = operation == '^' ? POWER : (strchr("+-", operation) ? SUM : PRODUCT);
    g_autofree char *left = at_least(a, binds == POWER ? ATOM : binds),
                    *right = at_least(b, binds == POWER ? ATOM : binds + 1);
    const bool fits = left && right && strlen(left) + strlen(right) < KD_LONGEST_FORMULA / 16;
    return (formula){fits ? g_strdup_printf("%s %c %s", left, operation, right) : NULL, binds};
}

static const char *add_variable(knobs *all, const char *wanted, double value)
{
    g_autoptr(GString) name = g_string_new(wanted);
    g_strcanon(name->str, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.", '_');
    if (!kd_is_formula_name(name->str))
        g_string_prepend_c(name, '_');
    const size_t stem = name->len;
    for (guint tries = 0; kd_is_built_in(name->str) || strcmp(name->str, "comment") == 0 ||
                          json_object_get(all->out->variables, name->str);
         tries++) {
        g_string_append_c(g_string_truncate(name, stem), '_');
        if (tries > 0)
            g_string_append_printf(name, "%u", all->values->len + tries);
    }
    put_required(all->out->variables, name->str, value);
    g_array_append_val(all->values, value);
    char *own = g_string_free(g_steal_pointer(&name), FALSE);
    g_hash_table_insert(all->numbers, own, GUINT_TO_POINTER(all->values->len));
    return own;
}

/* NaN if it is no formula of ours. */
static double evaluate(const knobs *all, const char *text, bool *constant)
{
    g_autofree char *fault = NULL;
    g_autofree kd_formula *parsed = text ? kd_formula_new(text, all->numbers, &fault) : NULL;
    *constant = parsed;
    for (int k = 0; parsed && k < parsed->count; k++)
        *constant &= kd_term_variable(&parsed->terms[k]) < 0;
    return parsed ? kd_formula_value(parsed, (const double *)all->values->data, 0) : NAN;
}

/* Takes the formula, and returns a variable that stands for it. */
static formula set_apart(knobs *all, const char *name, formula own)
{
    g_autofree char *text = own.text;
    const double value = evaluate(all, text, &(bool){false});
    if (!isfinite(value))
        return (formula){0};
    if (!json_object_get(all->helpers, text)) {
        name = add_variable(all, name, value);
        put_text(all->out->variables, name, text);
        put_text(all->helpers, text, name);
    }
    return (formula){g_strdup(json_string_value(json_object_get(all->helpers, text))), ATOM};
}

/* Takes the argument, which stands for each "$". */
static formula fill_in(const char *pattern, formula argument)
{
    g_autofree char *text = at_least(argument, ATOM);
    if (!text || strlen(text) > LONGEST_COPY)
        return (formula){0};
    GString *filled = g_string_new(pattern);
    g_string_replace(filled, "$", text, 0);
    return (formula){g_string_free(filled, FALSE), ATOM};
}

/* It is held beyond its ends, so each piece adds its slope times its part of the argument. */
static formula interpolate(knobs *all, const char *name, formula argument)
{
    const json_t *function = json_object_get(all->functions, name),
                 *x = json_object_get(function, "x"), *y = json_object_get(function, "y");
    g_autofree char *inner = g_strconcat(name, ".argument", NULL),
                    *outer = g_strconcat(name, ".value", NULL);
    g_autofree char *at =
        (argument.text && kd_is_formula_name(argument.text) ? argument
                                                            : set_apart(all, inner, argument))
            .text;
    if (!at || json_array_size(x) == 0 || json_array_size(x) != json_array_size(y))
        return (formula){0};
    g_autofree char *first = formula_of_number(json_number_value(json_array_get(y, 0))).text;
    g_autoptr(GString) sum = g_string_new(first);
    for (size_t i = 1; i < json_array_size(x); i++) {
        const double from = json_number_value(json_array_get(x, i - 1)),
                     to = json_number_value(json_array_get(x, i)),
                     rise = json_number_value(json_array_get(y, i)) -
                            json_number_value(json_array_get(y, i - 1));
        g_autofree char *slope = formula_of_number(rise == 0 ? 0 : rise / (to - from)).text,
                        *low = formula_of_number(from).text, *high = formula_of_number(to).text;
        if (!slope || to < from || sum->len > KD_LONGEST_FORMULA)
            return (formula){0};
        if (rise != 0)
            g_string_append_printf(sum, " + %s * (min(max(%s, %s), %s) - %s)", slope, at, low, high,
                                   low);
    }
    return set_apart(all, outer, (formula){g_strdup(sum->str), SUM});
}

static bool take_token(const char **at, const char *token)
{
    *at += strspn(*at, " ");
    const bool found = g_str_has_prefix(*at, token);
    *at += found ? strlen(token) : 0;
    return found;
}

static formula read_sum(knobs *all, const char **at);

/* Takes the formula, and returns it only if the parenthesis closes. */
static formula closed(const char **at, formula inner)
{
    if (!take_token(at, ")"))
        g_clear_pointer(&inner.text, g_free);
    return inner;
}

static formula read_call(knobs *all, const char **at, char **steps)
{
    const char *name = steps[g_strv_length(steps) - 1];
    const formula first = read_sum(all, at);
    if (first.text && take_token(at, ",")) {
        g_autofree char *a = first.text, *b = closed(at, read_sum(all, at)).text;
        const bool known = b && strcmp(name, "atan2") == 0;
        return (formula){known ? g_strdup_printf("atan2(%s, %s)", a, b) : NULL, ATOM};
    }
    const formula argument = closed(at, first);
    if (strcmp(steps[0], "f") == 0 && json_object_get(all->functions, name))
        return interpolate(all, name, argument);
    if (strcmp(steps[0], "np") == 0 && g_str_has_suffix(name, "64"))
        return argument;
    if (strcmp(name, "frac") == 0)
        return fill_in("($ - floor($))", argument);
    /* Python takes a half to the even side. */
    if (strcmp(name, "round") == 0)
        return fill_in("(round($) + (1 - sign(0.5 - abs($ - round($)))) * "
                       "(2 * round($ / 2) - round($)))",
                       argument);
    g_autofree char *text = argument.text;
    return (formula){text && kd_is_built_in(name) ? g_strdup_printf("%s(%s)", name, text) : NULL,
                     ATOM};
}

/* xtrack works these out from a bend's other attributes, and may not save them. */
static bool is_derived(const json_t *element, char **steps)
{
    const char *class = json_string_value(json_object_get(element, "__class__"));
    return class && g_str_has_suffix(class, "Bend") &&
           (strcmp(steps[2], "h") == 0 ||
            (strcmp(steps[2], "k0") == 0 && !json_is_number(json_object_get(element, "k0"))) ||
            (strcmp(steps[2], "length") == 0 && json_object_get(element, "length_straight")));
}

static formula read_attribute(knobs *all, char **steps);

static formula read_sibling(knobs *all, char **steps, const char *attribute)
{
    return read_attribute(all, (char *[]){steps[0], steps[1], (char *)attribute, NULL});
}

static formula read_derived(knobs *all, char **steps)
{
    if (strcmp(steps[2], "length") != 0)
        return formula_join(read_sibling(all, steps, "angle"), '/',
                            read_sibling(all, steps, "length"));
    const formula chord =
        formula_join(read_sibling(all, steps, "length_straight"), '/',
                     fill_in("cos($ / 2)", read_sibling(all, steps, "rbend_angle_diff")));
    return formula_join(chord, '/', fill_in("sinc($ / 2)", read_sibling(all, steps, "angle")));
}

static formula read_attribute(knobs *all, char **steps)
{
    assignment *driven = find_assignment(all, steps);
    if (driven)
        return knobs_translate(all, driven) && strlen(driven->made.text) <= LONGEST_COPY
                   ? (formula){g_strdup(driven->made.text), driven->made.binds}
                   : (formula){0};
    const json_t *value = json_object_get(all->elements, steps[1]);
    if (!value)
        return (formula){0};
    if (is_derived(value, steps))
        return read_derived(all, steps);
    for (steps += 2; *steps; steps++)
        value = json_is_array(value) ? json_array_get(value, g_ascii_strtoull(*steps, NULL, 10))
                                     : json_object_get(value, *steps);
    return formula_of_number(json_number_value(value));
}

static formula read_atom(knobs *all, const char **at)
{
    if (take_token(at, "("))
        return closed(at, read_sum(all, at));
    if (g_ascii_isdigit(**at))
        return formula_of_number(g_ascii_strtod(*at, (char **)at));
    g_auto(GStrv) steps = read_reference(all, at);
    if (!steps)
        return (formula){0};
    if (take_token(at, "("))
        return read_call(all, at, steps);
    if (is_variable(steps))
        return (formula){g_strdup(json_string_value(json_object_get(all->names, steps[1]))), ATOM};
    return is_attribute(steps) ? read_attribute(all, steps) : (formula){0};
}

static formula read_signed(knobs *all, const char **at)
{
    formula own = {0};
    if (all->depth == DEEPEST)
        return own;
    all->depth++;
    if (take_token(at, "-")) {
        g_autofree char *inner = at_least(read_signed(all, at), POWER);
        own = (formula){inner ? g_strconcat("-", inner, NULL) : NULL, SIGNED};
    } else if (take_token(at, "+")) {
        own = read_signed(all, at);
    } else if ((own = read_atom(all, at)).text && take_token(at, "**")) {
        own = formula_join(own, '^', read_signed(all, at));
    }
    all->depth--;
    return own;
}

static formula read_product(knobs *all, const char **at)
{
    formula own = read_signed(all, at);
    for (bool times; own.text && ((times = take_token(at, "*")) || take_token(at, "/"));)
        own = formula_join(own, times ? '*' : '/', read_signed(all, at));
    return own;
}

static formula read_sum(knobs *all, const char **at)
{
    formula own = read_product(all, at);
    for (bool plus; own.text && ((plus = take_token(at, "+")) || take_token(at, "-"));)
        own = formula_join(own, plus ? '+' : '-', read_product(all, at));
    return own;
}

bool knobs_translate(knobs *all, assignment *own)
{
    if (own->translated)
        return own->made.text;
    own->translated = true;
    const char *at = own->source;
    formula made = read_sum(all, &at);
    own->value = evaluate(all, made.text, &own->constant);
    if (*at || !isfinite(own->value))
        g_clear_pointer(&made.text, g_free);
    own->made = made;
    return made.text;
}

static void hold_variable(knobs *all, const char *name)
{
    const guint number = name ? GPOINTER_TO_UINT(g_hash_table_lookup(all->numbers, name)) : 0;
    if (number == 0 || json_object_get(all->held, name))
        return;
    const double value = g_array_index(all->values, double, number - 1);
    g_autofree char *digits = formula_of_number(value).text,
                    *guard = g_strconcat("fixed.", name, NULL),
                    *text = g_strdup_printf("fixed(%s, %s)", name, digits);
    put_text(all->out->variables, add_variable(all, guard, value), text);
    json_object_set_new(all->held, name, json_true());
}

/* The formula need not be one that can be translated. */
static void hold_sources(knobs *all, assignment *first)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_ptr_array_add(waiting, first);
    while (waiting->len > 0) {
        assignment *own = g_ptr_array_steal_index(waiting, waiting->len - 1);
        for (const char *at = own->frozen ? "" : own->source; *at; at += *at != '\0') {
            const bool refers = g_str_has_prefix(at, "vars[") ||
                                g_str_has_prefix(at, "element_refs[") ||
                                g_str_has_prefix(at, "eref[");
            g_auto(GStrv) steps = refers ? read_reference(all, &at) : NULL;
            if (is_variable(steps))
                hold_variable(all, json_string_value(json_object_get(all->names, steps[1])));
            if (!is_attribute(steps))
                continue;
            const json_t *element = json_object_get(all->elements, steps[1]);
            GPtrArray *others = knobs_of_element(all, element);
            if (find_assignment(all, steps))
                g_ptr_array_add(waiting, find_assignment(all, steps));
            else if (others && is_derived(element, steps))
                g_ptr_array_extend(waiting, others, NULL, NULL);
        }
        own->frozen = true;
    }
}

void knobs_freeze(knobs *all, assignment *own)
{
    if (!own->frozen && all->frozen++ == 0)
        all->first_frozen = own->target;
    hold_sources(all, own);
}

static void free_assignment(void *memory)
{
    assignment *own = memory;
    g_free(own->name);
    g_strfreev(own->steps);
    g_free(own->made.text);
    g_free(own);
}

static bool read_assignment(knobs *all, const json_t *pair)
{
    assignment *own = g_new0(assignment, 1);
    g_ptr_array_add(all->assignments, own);
    const char *at = own->target = json_string_value(json_array_get(pair, 0));
    if (!at || !(own->source = json_string_value(json_array_get(pair, 1))))
        return line_fail(all->out,
                         "%s: an item of its \"_var_manager\" is no target with a formula; save "
                         "the line again, or give --drop knobs",
                         all->out->file);
    g_auto(GStrv) steps = read_reference(all, &at);
    if (*at || !(is_variable(steps) || is_attribute(steps)))
        return true;
    own->name = g_strdup(steps[1]);
    g_hash_table_insert(all->by_target, g_strjoinv("\n", steps), own);
    if (is_variable(steps))
        return true;
    own->steps = g_strdupv(steps + 2);
    json_t *element = json_object_get(all->elements, own->name);
    if (!element || strcmp(*own->steps, "extra") == 0)
        return true;
    if (!knobs_of_element(all, element))
        g_hash_table_insert(all->by_element, element, g_ptr_array_new());
    g_ptr_array_add(knobs_of_element(all, element), own);
    return true;
}

/* Those that can keep their names have the first choice. */
static bool read_values(knobs *all, json_t *values, bool usable)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(values, name, value)
    {
        if (!json_is_number(value) || usable != (kd_is_formula_name(name) && !kd_is_built_in(name)))
            continue;
        if (!line_has_room(all->out, all->values->len))
            return false;
        const bool known = strcmp(name, "pi") == 0 && json_number_value(value) == G_PI;
        const char *own = known ? name : add_variable(all, name, json_number_value(value));
        put_text(all->names, name, own);
        if (strcmp(own, name) != 0)
            json_array_append_new(all->renamed, json_string(name));
    }
    return true;
}

static void assign_variable(knobs *all, assignment *own)
{
    const char *name = json_string_value(json_object_get(all->names, own->name));
    const json_t *stored = json_object_get(all->out->variables, name);
    if (!stored || !knobs_translate(all, own) || !is_near(own->value, json_number_value(stored)))
        knobs_freeze(all, own);
    else if (!own->constant)
        put_text(all->out->variables, name, own->made.text);
}

knobs *knobs_new(line *out, const json_t *holder, const char *line_name, json_t *elements,
                 bool follow_time)
{
    const json_t *data = json_object_get(holder, "_var_management_data"),
                 *list = json_object_get(holder, "_var_manager");
    knobs *all = g_new(knobs, 1);
    *all = (knobs){.out = out,
                   .line_name = line_name,
                   .elements = elements,
                   .functions = json_object_get(json_object_get(data, "functions"), "_funcs"),
                   .names = json_object(),
                   .helpers = json_object(),
                   .renamed = json_array(),
                   .held = json_object(),
                   .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   .values = g_array_new(FALSE, FALSE, sizeof(double)),
                   .assignments = g_ptr_array_new_with_free_func(free_assignment),
                   .by_target = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   .by_element =
                       g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
    json_t *values = json_object_get(data, "var_values");
    bool done = read_values(all, values, true) && read_values(all, values, false);
    for (size_t i = 0; done && i < json_array_size(list); i++)
        done = line_has_room(out, i) && read_assignment(all, json_array_get(list, i));
    for (guint i = 0; done && i < all->assignments->len; i++) {
        assignment *own = all->assignments->pdata[i];
        done = line_has_room(out, i);
        if (done && !own->name)
            knobs_freeze(all, own);
        else if (done && !own->steps)
            assign_variable(all, own);
    }
    if (follow_time && json_object_get(out->variables, "t_turn_s"))
        json_object_set_new(out->variables, "t_turn_s",
                            json_pack("{s[ff]s[ff]}", "time", 0.0, 0x1p20, "value", 0.0, 0x1p20));
    if (!done)
        g_clear_pointer(&all, knobs_free);
    return all;
}

void knobs_free(knobs *all)
{
    json_t *const owned[] = {all->names, all->helpers, all->renamed, all->held};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        json_decref(owned[i]);
    g_hash_table_unref(all->numbers);
    g_hash_table_unref(all->by_target);
    g_hash_table_unref(all->by_element);
    g_array_unref(all->values);
    g_ptr_array_unref(all->assignments);
    g_free(all);
}

GPtrArray *knobs_of_element(const knobs *all, const json_t *element)
{
    return g_hash_table_lookup(all->by_element, element);
}

void knobs_report(const knobs *all)
{
    const char *first = json_string_value(json_array_get(all->renamed, 0));
    if (first)
        line_warn(all->out,
                  "%s has variables whose names a formula cannot hold, %zu in all; \"%s\" is now "
                  "\"%s\"",
                  all->out->file, json_array_size(all->renamed), first,
                  json_string_value(json_object_get(all->names, first)));
    if (json_object_size(all->held) > 0)
        line_warn(all->out,
                  "%s has formulas that the lattice cannot follow, %zu in all, such as that of %s; "
                  "so it refuses to change the variables in them, %zu in all, such as \"%s\"",
                  all->out->file, all->frozen, all->first_frozen, json_object_size(all->held),
                  json_object_iter_key(json_object_iter(all->held)));
}
