#include "parser.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum { NONE = -1 }; /* in the place of a term's index */

typedef struct {
    kd_parser *parser;
    const char *text, *at;
    int depth;
    bool failed;
} reading;

static size_t name_length(const char *text)
{
    if (g_ascii_isdigit(*text) || *text == '.')
        return 0;
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_' || text[length] == '.')
        length++;
    return length;
}

bool kd_is_formula_name(const char *text)
{
    return text[0] && !text[name_length(text)];
}

G_GNUC_PRINTF(2, 3) static int reject(reading *state, const char *format, ...)
{
    if (state->failed)
        return NONE;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    (void)g_snprintf(state->parser->fault, sizeof state->parser->fault, "at character %td: %s",
                     state->at - state->text + 1, reason);
    state->failed = true;
    return NONE;
}

static bool take(reading *state, const char *token)
{
    state->at += strspn(state->at, " \t\r\n");
    const bool found = strncmp(state->at, token, strlen(token)) == 0;
    state->at += found ? strlen(token) : 0;
    return found;
}

static int add(reading *state, kd_formula_term term)
{
    kd_parser *parser = state->parser;
    if (parser->count == parser->room)
        reject(state, "the formula is too long; split it into several");
    if (state->failed)
        return NONE;
    parser->terms[parser->count] = term;
    return parser->count++;
}

static int join(reading *state, int meaning, int left, int right)
{
    return add(state, (kd_formula_term){meaning, left, right, 0});
}

static int parse_formula(reading *state);

static const char *skip_digits(const char *text)
{
    return text + strspn(text, "0123456789");
}

/* Decimal only, and with a point whatever the host program's locale. */
static int parse_number(reading *state)
{
    const char *end = skip_digits(state->at);
    if (*end == '.')
        end = skip_digits(end + 1);
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
        end = g_ascii_isdigit(*exponent) ? skip_digits(exponent) : end;
    }
    char *read = NULL;
    const double number = g_ascii_strtod(state->at, &read);
    if (read != end || !isfinite(number))
        return reject(state, "this is no finite decimal number");
    state->at = end;
    return add(state, (kd_formula_term){KD_TERM_NUMBER, NONE, NONE, number});
}

static int parse_next_argument(reading *state, int previous)
{
    return previous != NONE && take(state, ",") ? parse_formula(state) : NONE;
}

static int parse_name(reading *state)
{
    const size_t length = name_length(state->at);
    g_autofree char *name = g_strndup(state->at, length);
    int meaning = 0;
    const int arguments = state->parser->look_up(state->parser, name, &meaning);
    if (arguments < 0)
        return reject(state, "unknown name \"%.60s\"; %s", name, state->parser->fault);
    state->at += length;
    if (arguments == 0)
        return join(state, meaning, NONE, NONE);
    const int left = take(state, "(") ? parse_formula(state) : NONE;
    int right = arguments >= 2 ? parse_next_argument(state, left) : NONE;
    if (arguments == 3) {
        const int third = parse_next_argument(state, right);
        right = third == NONE ? NONE : join(state, KD_TERM_PAIR, right, third);
    }
    const bool several = arguments == 2 || arguments == 3;
    if (left == NONE || (several && right == NONE) || !take(state, ")"))
        return reject(state, "write it as %s(%s)", name,
                      several ? (arguments == 2 ? "a, b" : "a, b, c") : "x");
    return join(state, meaning, left, right);
}

static int parse_atom(reading *state)
{
    if (take(state, "(")) {
        const int inner = parse_formula(state);
        return take(state, ")") ? inner : reject(state, "expected an operator or \")\"");
    }
    if (*state->at == '.' || g_ascii_isdigit(*state->at))
        return parse_number(state);
    return name_length(state->at) ? parse_name(state)
                                  : reject(state, "expected a number, a name or \"(\"");
}

static int parse_signed(reading *state)
{
    if (state->depth == KD_DEEPEST_FORMULA)
        return reject(state, "the formula is nested too deeply; split it into several");
    state->depth++;
    int result = NONE;
    if (take(state, "-"))
        result = join(state, KD_TERM_NEGATE, parse_signed(state), NONE);
    else if (take(state, "+"))
        result = parse_signed(state);
    else if ((result = parse_atom(state)) != NONE && (take(state, "^") || take(state, "**")))
        result = join(state, KD_TERM_POWER, result, parse_signed(state));
    state->depth--;
    return result;
}

static int parse_product(reading *state)
{
    int left = parse_signed(state);
    for (bool times; left != NONE && ((times = take(state, "*")) || take(state, "/"));)
        left = join(state, times ? KD_TERM_MULTIPLY : KD_TERM_DIVIDE, left, parse_signed(state));
    return left;
}

static int parse_sum(reading *state)
{
    int left = parse_product(state);
    for (bool plus; left != NONE && ((plus = take(state, "+")) || take(state, "-"));)
        left = join(state, plus ? KD_TERM_ADD : KD_TERM_SUBTRACT, left, parse_product(state));
    return left;
}

/* An operator that the caller's `look_up` has to know. */
static bool take_known(reading *state, const char *token, int *meaning)
{
    take(state, "");
    const bool is_there = strncmp(state->at, token, strlen(token)) == 0 &&
                          (!name_length(token) || name_length(state->at) == strlen(token));
    return is_there && !state->failed &&
           state->parser->look_up(state->parser, token, meaning) == 2 && take(state, token);
}

static bool take_comparison(reading *state, int *meaning)
{
    static const char *const signs[] = {"<=", ">=", "==", "!=", "<", ">"};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (take_known(state, signs[i], meaning))
            return true;
    return false;
}

static int parse_comparison(reading *state)
{
    int meaning = 0, next = 0;
    const int left = parse_sum(state);
    if (!take_comparison(state, &meaning))
        return left;
    const int right = parse_sum(state);
    return take_comparison(state, &next) ? reject(state, "write a < b < c as a < b and b < c")
                                         : join(state, meaning, left, right);
}

static int parse_chain(reading *state, const char *word, int (*parse_link)(reading *))
{
    int left = parse_link(state);
    for (int meaning = 0; take_known(state, word, &meaning);)
        left = join(state, meaning, left, parse_link(state));
    return left;
}

static int parse_both(reading *state)
{
    return parse_chain(state, "and", parse_comparison);
}

static int parse_formula(reading *state)
{
    return parse_chain(state, "or", parse_both);
}

bool kd_parse_formula(kd_parser *parser, const char *text)
{
    reading state = {parser, text, text, 0, false};
    parse_formula(&state);
    if (take(&state, "") && *state.at)
        reject(&state, "expected an operator such as \"*\"");
    return !state.failed;
}
