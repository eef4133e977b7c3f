/* From a formula's text to a tree. Only expression.c includes it.
 *
 *   sum = product {(+ | -) product}      signed = (+ | -) signed | atom [^ signed]
 *   product = signed {(* | /) signed}    atom = number | name | name(sum [, sum]) | (sum) */
#pragma once

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 512, DEEPEST = 100, LARGEST_WHOLE_POWER = 64 };

/* What a node may be beside the kernel's steps. */
enum { NUMBER = PUSH_SLOT, PARAMETER, OF_REFERENCE, TURN, WHOLE_POWER };

typedef struct node {
    int operation;
    bool per_particle;
    const struct node *left, *right;
    double number; /* also a whole power's exponent */
    size_t index;  /* of a parameter, or bytes into the reference */
} node;

typedef struct {
    const char *text, *at;
    const kd_programs *parameters;
    node *nodes;
    int count, depth;
    char fault[400];
} parser;

static const struct {
    const char *name;
    int operation;
    size_t index;
} names[] = {
#define REFERENCE(member)                                                                          \
    {                                                                                              \
#member, OF_REFERENCE, offsetof(kd_reference, member)                                      \
    }
    {"dt", PUSH_DT, 0}, {"dE", PUSH_DE, 0},       {"pi", NUMBER, 0},      {"turn", TURN, 0},
    REFERENCE(time),    REFERENCE(period),        REFERENCE(energy),      REFERENCE(momentum),
    REFERENCE(beta),    REFERENCE(gamma),         REFERENCE(slip_factor), REFERENCE(mass),
    REFERENCE(charge),  REFERENCE(circumference), {"sin", SIN, 0},        {"cos", COS, 0},
    {"tan", TAN, 0},    {"exp", EXP, 0},          {"log", LOG, 0},        {"sqrt", SQRT, 0},
    {"abs", ABS, 0},    {"floor", FLOOR, 0},      {"sign", SIGN, 0},      {"min", MINIMUM, 0},
    {"max", MAXIMUM, 0}};
enum { NAMES = sizeof names / sizeof *names };

static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
static const char digits[] = "0123456789";

static size_t name_length(const char *text)
{
    return strspn(text, digits) ? 0 : strspn(text, letters);
}

static bool is_called(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && strncmp(name, text, length) == 0;
}

__attribute__((format(printf, 2, 3))) static const node *reject(parser *state, const char *format,
                                                                ...)
{
    if (state->fault[0])
        return NULL;
    const int used = snprintf(state->fault, sizeof state->fault,
                              "at character %td: ", state->at - state->text + 1);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(state->fault + used, sizeof state->fault - (size_t)used, format, arguments);
    va_end(arguments);
    return NULL;
}

static bool take(parser *state, const char *token)
{
    state->at += strspn(state->at, " \t\r\n");
    const bool found = strncmp(state->at, token, strlen(token)) == 0;
    state->at += found ? strlen(token) : 0;
    return found;
}

static const node *make(parser *state, node wanted)
{
    if (state->count == MOST_NODES)
        reject(state, "the formula is too long; split it over several elements");
    if (state->fault[0])
        return NULL;
    wanted.per_particle = wanted.operation == PUSH_DT || wanted.operation == PUSH_DE ||
                          (wanted.left && wanted.left->per_particle) ||
                          (wanted.right && wanted.right->per_particle);
    state->nodes[state->count] = wanted;
    return &state->nodes[state->count++];
}

static const node *join(parser *state, int operation, const node *left, const node *right)
{
    return make(state, (node){.operation = operation, .left = left, .right = right});
}

static const node *parse_sum(parser *state);

/* Decimal only, and with a point whatever the host program's locale. */
static const node *parse_number(parser *state)
{
    const char *end = state->at + strspn(state->at, digits);
    if (*end == '.')
        end += 1 + strspn(end + 1, digits);
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
        end = strspn(exponent, digits) ? exponent + strspn(exponent, digits) : end;
    }
    const locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    if (!plain)
        return reject(state, "no memory to read a number");
    const locale_t before = uselocale(plain);
    char *read = NULL;
    const double number = strtod(state->at, &read);
    uselocale(before);
    freelocale(plain);
    if (read != end || !isfinite(number))
        return reject(state, "this is no finite decimal number");
    state->at = end;
    return make(state, (node){.operation = NUMBER, .number = number});
}

static const node *parse_call(parser *state, const char *name, int operation)
{
    const bool binary = operation >= ADD;
    const node *left = take(state, "(") ? parse_sum(state) : NULL;
    const node *right = left && binary && take(state, ",") ? parse_sum(state) : NULL;
    if (!left || (binary && !right) || !take(state, ")"))
        return reject(state, "write it as %s(%s)", name, binary ? "a, b" : "x");
    return join(state, operation, left, right);
}

static const node *parse_name(parser *state)
{
    const char *name = state->at;
    const size_t length = name_length(name);
    state->at += length;
    for (int64_t i = 0; i < state->parameters->count; i++)
        if (is_called(state->parameters->names[i], name, length))
            return make(state, (node){.operation = PARAMETER, .index = (size_t)i});
    char known[300] = "";
    for (size_t i = 0; i < NAMES; i++) {
        const int operation = names[i].operation;
        if (!is_called(names[i].name, name, length))
            (void)snprintf(known + strlen(known), sizeof known - strlen(known), " %s",
                           names[i].name);
        else if (operation >= NEGATE && operation < PUSH_SLOT)
            return parse_call(state, names[i].name, operation);
        else
            return make(state,
                        (node){.operation = operation, .number = KD_PI, .index = names[i].index});
    }
    state->at = name;
    return reject(state, "unknown name \"%.*s\"; add it to \"parameters\", or use one of%s",
                  length < 40 ? (int)length : 40, name, known);
}

static const node *parse_atom(parser *state)
{
    if (take(state, "(")) {
        const node *inner = parse_sum(state);
        return take(state, ")") ? inner : reject(state, "expected an operator or \")\"");
    }
    if (*state->at == '.' || strspn(state->at, digits))
        return parse_number(state);
    return name_length(state->at) ? parse_name(state)
                                  : reject(state, "expected a number, a name or \"(\"");
}

static const node *raise_to(parser *state, const node *base, const node *exponent)
{
    if (!exponent)
        return NULL;
    const bool negated = exponent->operation == NEGATE;
    const node *size = negated ? exponent->left : exponent;
    if (size->operation != NUMBER || size->number != floor(size->number) || size->number < 1 ||
        size->number > LARGEST_WHOLE_POWER)
        return join(state, POWER, base, exponent);
    const node *product =
        make(state, (node){.operation = WHOLE_POWER, .left = base, .number = size->number});
    return negated ? join(state, INVERT, product, NULL) : product;
}

static const node *parse_signed(parser *state)
{
    if (state->depth == DEEPEST)
        return reject(state, "the formula is nested too deeply; split it over several elements");
    state->depth++;
    const node *result = NULL;
    if (take(state, "-"))
        result = join(state, NEGATE, parse_signed(state), NULL);
    else if (take(state, "+"))
        result = parse_signed(state);
    else if ((result = parse_atom(state)) && (take(state, "^") || take(state, "**")))
        result = raise_to(state, result, parse_signed(state));
    state->depth--;
    return result;
}

static const node *parse_product(parser *state)
{
    const node *left = parse_signed(state);
    for (bool times; left && ((times = take(state, "*")) || take(state, "/"));)
        left = join(state, times ? MULTIPLY : DIVIDE, left, parse_signed(state));
    return left;
}

static const node *parse_sum(parser *state)
{
    const node *left = parse_product(state);
    for (bool plus; left && ((plus = take(state, "+")) || take(state, "-"));)
        left = join(state, plus ? ADD : SUBTRACT, left, parse_product(state));
    return left;
}

/* NULL, with the reason in `fault`, if the text is no formula. */
static const node *parse(parser *state, const char *text)
{
    state->text = state->at = text;
    const node *root = parse_sum(state);
    return take(state, "") && *state->at ? reject(state, "expected an operator such as \"*\"")
                                         : root;
}
