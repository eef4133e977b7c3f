/* From a formula's text to a tree, through the host's parser. Only expression.c includes it. */
#pragma once

#include <kickdrift/ext/formulas.h>
#include <kickdrift/ext/variables.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_NODES = 512, LARGEST_WHOLE_POWER = 64 };

/* What a node may be beside the kernel's steps. */
enum { NUMBER = PUSH_SLOT, PARAMETER, OF_REFERENCE, TURN, WHOLE_POWER };

typedef struct node {
    int operation;
    bool per_particle;
    const struct node *left, *right;
    double number;       /* also a whole power's exponent */
    size_t index;        /* bytes into the reference */
    const double *value; /* of a parameter, or of a variable of the lattice */
} node;

typedef struct {
    kd_parser syntax; /* first, so that its pointer leads back here */
    kd_setup *setup;
    const kd_programs *parameters;
    node *nodes, *named; /* a term's meaning is an index into the second */
    int count, name_count;
    const char *ambiguous; /* a name that is both built in and a variable, or NULL */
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

static bool is_word(const char *text)
{
    return text[0] && !strchr("0123456789", text[0]) &&
           !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")];
}

static int count_arguments(int operation)
{
    return operation >= NEGATE && operation < PUSH_SLOT ? 1 + (operation >= ADD) : 0;
}

/* The element's own parameters come first, then what is built in, and then the variables. */
static bool find_meaning(parser *state, const char *name, node *meaning)
{
    *meaning = (node){.operation = PARAMETER};
    for (int64_t i = 0; i < state->parameters->count; i++)
        if (strcmp(state->parameters->names[i], name) == 0)
            meaning->value = &state->parameters->values[i];
    if (meaning->value)
        return true;
    meaning->value = kd_variables_of(state->setup)->find(state->setup, name);
    for (size_t i = 0; i < NAMES; i++)
        if (strcmp(names[i].name, name) == 0) {
            state->ambiguous = meaning->value ? names[i].name : state->ambiguous;
            *meaning =
                (node){.operation = names[i].operation, .number = KD_PI, .index = names[i].index};
            return true;
        }
    return meaning->value != NULL;
}

static int look_up(kd_parser *syntax, const char *name, int *meaning)
{
    parser *state = (parser *)syntax;
    /* With more names than that, the parser runs out of room too. */
    *meaning = state->name_count < MOST_NODES ? state->name_count++ : MOST_NODES;
    if (find_meaning(state, name, &state->named[*meaning]))
        return count_arguments(state->named[*meaning].operation);
    char *end = syntax->fault + sprintf(syntax->fault, "add it to \"parameters\", or use one of");
    for (size_t i = 0; i < NAMES; i++)
        end += sprintf(end, " %s", names[i].name);
    (void)sprintf(end, ", or a variable of the lattice");
    return -1;
}

/* Or NULL, if there are too many. */
static const node *make(parser *state, node wanted, const node *left, const node *right)
{
    if (state->count == MOST_NODES)
        return NULL;
    wanted.left = left;
    wanted.right = right;
    wanted.per_particle = wanted.operation == PUSH_DT || wanted.operation == PUSH_DE ||
                          (left && left->per_particle) || (right && right->per_particle);
    state->nodes[state->count] = wanted;
    return &state->nodes[state->count++];
}

static const node *raise_to(parser *state, const node *base, const node *exponent)
{
    const bool negated = exponent->operation == NEGATE && exponent->left;
    const node *size = negated ? exponent->left : exponent;
    if (size->operation != NUMBER || size->number != floor(size->number) || size->number < 1 ||
        size->number > LARGEST_WHOLE_POWER)
        return make(state, (node){.operation = POWER}, base, exponent);
    const node *product =
        make(state, (node){.operation = WHOLE_POWER, .number = size->number}, base, NULL);
    return negated ? make(state, (node){.operation = INVERT}, product, NULL) : product;
}

static const node *translate(parser *state, int index)
{
    static const int operations[] = {NUMBER, NEGATE, ADD, SUBTRACT, MULTIPLY, DIVIDE};
    const kd_formula_term *term = &state->syntax.terms[index];
    const node *left = term->left >= 0 ? translate(state, term->left) : NULL;
    const node *right = term->right >= 0 ? translate(state, term->right) : NULL;
    if (term->meaning == KD_TERM_POWER)
        return right ? raise_to(state, left, right) : NULL;
    return make(state,
                term->meaning >= 0 ? state->named[term->meaning]
                                   : (node){.operation = operations[term->meaning - KD_TERM_NUMBER],
                                            .number = term->number},
                left, right);
}

static bool open_parser(parser *state, const kd_programs *parameters, kd_setup *setup)
{
    *state =
        (parser){.syntax = {.look_up = look_up,
                            .room = MOST_NODES,
                            .terms = setup->allocate(setup, MOST_NODES, sizeof(kd_formula_term))},
                 .setup = setup,
                 .parameters = parameters,
                 .nodes = setup->allocate(setup, MOST_NODES, sizeof(node)),
                 .named = setup->allocate(setup, MOST_NODES + 1, sizeof(node))};
    return state->syntax.terms && state->nodes && state->named;
}

/* Fails at `key` if the text is no formula. */
static const node *parse(parser *state, const char *key, const char *text)
{
    kd_setup *setup = state->setup;
    const kd_ext_formulas *formulas = setup->extension(setup, KD_EXT_FORMULAS);
    const bool parsed = formulas->parse(&state->syntax, text);
    const node *root =
        parsed && !state->ambiguous ? translate(state, state->syntax.count - 1) : NULL;
    if (parsed && state->ambiguous)
        setup->fail(setup, key,
                    "\"%s\" is built in here, and also a variable of the lattice; rename that",
                    state->ambiguous);
    else if (!root)
        setup->fail(setup, key, "%s",
                    parsed ? "the formula is too long; split it into several"
                           : state->syntax.fault);
    return root;
}
