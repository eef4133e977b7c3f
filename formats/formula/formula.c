#include "formula.h"

#include "editing.h"

#include <math.h>
#include <string.h>

/* A NaN comes through these, so that it is refused in the end. */
static double sign(double x)
{
    return x > 0 ? 1 : (x < 0 ? -1 : x);
}

static double least(double a, double b)
{
    return b < a || isnan(b) ? b : a;
}

static double most(double a, double b)
{
    return b > a || isnan(b) ? b : a;
}

static double power(double base, double exponent)
{
    return isnan(base) || isnan(exponent) ? NAN : pow(base, exponent);
}

static double sinc(double x)
{
    return x == 0 ? 1 : sin(x) / x;
}

/* A formula's own rounding is forgiven. */
static double fixed(double x, double value)
{
    return fabs(x - value) <= 1e-10 * fabs(value) + 1e-15 ? value : NAN;
}

/* A term's meaning is an index into these; the variables follow. */
static const struct {
    const char *name;
    double (*of_one)(double);
    double (*of_two)(double, double);
    double constant;
} built_in[] = {{.name = "gauss"},          {.name = "uniform"},        {"pi", .constant = G_PI},
                {"sqrt", .of_one = sqrt},   {"exp", .of_one = exp},     {"log", .of_one = log},
                {"log10", .of_one = log10}, {"sin", .of_one = sin},     {"cos", .of_one = cos},
                {"tan", .of_one = tan},     {"asin", .of_one = asin},   {"acos", .of_one = acos},
                {"atan", .of_one = atan},   {"atan2", .of_two = atan2}, {"sinh", .of_one = sinh},
                {"cosh", .of_one = cosh},   {"tanh", .of_one = tanh},   {"sinc", .of_one = sinc},
                {"erf", .of_one = erf},     {"erfc", .of_one = erfc},   {"abs", .of_one = fabs},
                {"sign", .of_one = sign},   {"floor", .of_one = floor}, {"ceil", .of_one = ceil},
                {"round", .of_one = round}, {"min", .of_two = least},   {"max", .of_two = most},
                {"pow", .of_two = power},   {"fixed", .of_two = fixed}};
enum { GAUSS, UNIFORM, BUILT_IN = G_N_ELEMENTS(built_in) };

static int find_built_in(const char *name)
{
    for (int i = 0; i < BUILT_IN; i++)
        if (strcmp(name, built_in[i].name) == 0)
            return i;
    return -1;
}

int kd_quoted_length(const char *text)
{
    const char *end = text;
    while (*end && end - text < 80)
        end = g_utf8_next_char(end);
    return (int)(end - text);
}

bool kd_is_built_in(const char *name)
{
    return find_built_in(name) >= 0 || strcmp(name, KD_DEFAULT_WORD) == 0;
}

int kd_term_variable(const kd_formula_term *term)
{
    return term->meaning - BUILT_IN;
}

char *kd_suggest_variable(const char *name, GHashTable *numbers)
{
    const guint count = g_hash_table_size(numbers);
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    g_ptr_array_set_size(known, (int)count);
    GHashTableIter all;
    g_hash_table_iter_init(&all, numbers);
    for (void *key = NULL, *number = NULL; g_hash_table_iter_next(&all, &key, &number);)
        known->pdata[GPOINTER_TO_INT(number) - 1] = key;
    for (int i = 0; i < BUILT_IN; i++)
        if (strlen(name) > 2 || g_ascii_strcasecmp(name, built_in[i].name) == 0)
            g_ptr_array_add(known, (char *)built_in[i].name);
    g_autofree char *hint = kd_suggest(name, known);
    return g_strdup(g_str_has_suffix(hint, "?") ? hint : "add it to \"variables\"");
}

typedef struct {
    kd_parser parser; /* first, so that its pointer leads back here */
    GHashTable *numbers;
} vocabulary;

static int look_up(kd_parser *parser, const char *name, int *meaning)
{
    GHashTable *numbers = ((vocabulary *)parser)->numbers;
    const int number = GPOINTER_TO_INT(g_hash_table_lookup(numbers, name));
    *meaning = number > 0 ? BUILT_IN + number - 1 : find_built_in(name);
    if (number > 0)
        return 0;
    if (*meaning == GAUSS || *meaning == UNIFORM)
        return *meaning == GAUSS ? KD_ONE_OR_TWO_ARGUMENTS : 1;
    if (*meaning >= 0)
        return built_in[*meaning].of_two ? 2 : built_in[*meaning].of_one != NULL;
    g_autofree char *hint = kd_suggest_variable(name, numbers);
    g_strlcpy(parser->fault, hint, sizeof parser->fault);
    return -1;
}

kd_formula *kd_formula_new(const char *text, GHashTable *numbers, char **fault)
{
    const size_t length = strlen(text);
    if (length > KD_LONGEST_FORMULA) {
        *fault = g_strdup("it is longer than the limit of 1 MiB; split it into several");
        return NULL;
    }
    /* A term takes at least one character. */
    g_autofree kd_formula_term *terms = g_new(kd_formula_term, length + 1);
    vocabulary own = {{.look_up = look_up, .terms = terms, .room = (int)length + 1}, numbers};
    if (!kd_parse_formula(&own.parser, text)) {
        *fault = g_strdup(own.parser.fault);
        return NULL;
    }
    const size_t size = (size_t)own.parser.count * sizeof *terms;
    kd_formula *formula = g_malloc(sizeof *formula + size + length + 1);
    formula->count = own.parser.count;
    memcpy(formula->terms, terms, size);
    formula->text = memcpy(formula->terms + formula->count, text, length + 1);
    return formula;
}

typedef struct {
    uint64_t stream, count;
} draws;

static double apply(const kd_formula_term *term, double a, double b, const double *variables,
                    draws *from)
{
    switch (term->meaning) {
    case KD_TERM_NUMBER:
        return term->number;
    case KD_TERM_NEGATE:
        return -a;
    case KD_TERM_ADD:
        return a + b;
    case KD_TERM_SUBTRACT:
        return a - b;
    case KD_TERM_MULTIPLY:
        return a * b;
    case KD_TERM_DIVIDE:
        return a / b;
    case KD_TERM_POWER:
        return power(a, b);
    case GAUSS:
        return kd_draw_gauss(kd_substream(from->stream, from->count++), a,
                             term->right >= 0 ? b : INFINITY);
    case UNIFORM:
        return kd_draw_uniform(kd_substream(from->stream, from->count++), a);
    default:
        break;
    }
    if (term->meaning >= BUILT_IN)
        return variables[term->meaning - BUILT_IN];
    if (term->right >= 0)
        return built_in[term->meaning].of_two(a, b);
    return term->left >= 0 ? built_in[term->meaning].of_one(a) : built_in[term->meaning].constant;
}

double kd_formula_value(const kd_formula *formula, const double *variables, uint64_t stream)
{
    draws from = {stream, 0};
    /* On each level there may wait a sum, a product, and a base or a first argument. */
    double stack[3 * KD_DEEPEST_FORMULA + 4], top = 0;
    int height = 0;
    for (const kd_formula_term *term = formula->terms; term < formula->terms + formula->count;
         term++) {
        if (term->left < 0)
            stack[height++] = top;
        top = term->right >= 0 && height > 0 ? apply(term, stack[--height], top, variables, &from)
                                             : apply(term, top, 0, variables, &from);
    }
    return top;
}
