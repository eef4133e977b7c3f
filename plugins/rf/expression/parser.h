/* From formulas and statements to the graph, through the host's parser. Only expression.c includes
 * it. */
#pragma once

#include <kickdrift/ext/formulas.h>
#include <kickdrift/ext/variables.h>
#include <stdio.h>

enum { MOST_BUILT_IN_TERMS = 48 };

typedef struct {
    const char *name;
    int node;
    bool used;
} temporary;

typedef struct {
    kd_setup *setup;
    const kd_programs *parameters;
    const char *own_columns[COLUMNS - OWN_COLUMN + 1]; /* ends with NULL */
    bool transverse;
    bool in_statements;    /* whose sines are the faster ones, with other last bits */
    const char *ambiguous; /* a name that is both built in and a variable, or NULL */
    size_t draws[2];       /* uniform and normal ones so far */
    int temporary_count;
    temporary temporaries[MOST_NODES];
    kd_formula_term terms[MOST_NODES];
    int made[MOST_NODES]; /* the node of each term */
    graph graph;
} reader;

/* A term's meaning is an index into `names`, or NAMES plus a node. */
typedef struct {
    kd_parser syntax; /* first, so that its pointer leads back here */
    reader *reader;
    const int *arguments; /* a, b and c in a built-in formula, and otherwise NULL */
} parser;

static temporary *find_temporary(reader *r, const char *name)
{
    for (int i = 0; i < r->temporary_count; i++)
        if (strcmp(r->temporaries[i].name, name) == 0)
            return &r->temporaries[i];
    return NULL;
}

static const double *find_parameter(const reader *r, const char *name)
{
    for (int64_t i = 0; i < r->parameters->count; i++)
        if (strcmp(r->parameters->names[i], name) == 0)
            return &r->parameters->values[i];
    return NULL;
}

/* Or NONE. A column that is named is in use. */
static int find_column(reader *r, const char *name)
{
    const char *bare = after("p.", name) ? after("p.", name) : name;
    for (int k = 0; r->own_columns[k]; k++)
        if (strcmp(r->own_columns[k], bare) == 0)
            return OWN_COLUMN + k;
    for (int column = 0; column < OWN_COLUMN; column++)
        if (strcmp(standard_columns[column], bare) == 0) {
            r->transverse |= column >= X;
            return column;
        }
    return NONE;
}

/* One node serves all its uses, so that it takes one slot. */
static int node_of_value(graph *g, const double *value)
{
    for (int i = 0; i < g->count; i++)
        if (g->nodes[i].value == value)
            return i;
    return add_leaf(g, (node){.operation = PARAMETER, .value = value});
}

/* The element's own names come first, then what is built in, and then the variables. */
static int find_meaning(reader *r, const char *name)
{
    temporary *named = find_temporary(r, name);
    if (named) {
        named->used = true;
        return NAMES + named->node;
    }
    if (find_parameter(r, name))
        return NAMES + node_of_value(&r->graph, find_parameter(r, name));
    const double *variable = kd_variables_of(r->setup)->find(r->setup, name);
    const int column = find_column(r, name), known = find_built_in(name);
    if (variable && (column != NONE || known != NONE))
        r->ambiguous = known != NONE ? names[known].name : r->own_columns[column - OWN_COLUMN];
    if (column != NONE)
        return NAMES + r->graph.current[column];
    return variable && known == NONE ? NAMES + node_of_value(&r->graph, variable) : known;
}

static int look_up(kd_parser *syntax, const char *name, int *meaning)
{
    const parser *state = (parser *)syntax;
    if (!state->arguments)
        *meaning = find_meaning(state->reader, name);
    else if (strchr("abc", name[0]) && !name[1])
        *meaning = NAMES + state->arguments[name[0] - 'a'];
    else
        *meaning = find_built_in(name);
    if (*meaning != NONE)
        return *meaning < NAMES ? names[*meaning].arguments : 0;
    char *end = syntax->fault + sprintf(syntax->fault, "add it to \"parameters\", or use one of");
    for (int i = 0; i < NAMES - OPERATORS; i++)
        end += sprintf(end, " %s", names[i].name);
    (void)sprintf(end, ", or a variable of the lattice");
    return -1;
}

static int read_formula(parser *state, const char *text, int *made);

static int expand(reader *r, const char *text, const int arguments[3])
{
    kd_formula_term terms[MOST_BUILT_IN_TERMS];
    int made[MOST_BUILT_IN_TERMS];
    parser inner = {
        {.look_up = look_up, .terms = terms, .room = MOST_BUILT_IN_TERMS}, r, arguments};
    return read_formula(&inner, text, made);
}

/* For the closed orbit a random number is its mean. */
static int add_draw(reader *r, int operation)
{
    if (r->setup->noiseless)
        return add_number(&r->graph, operation == NORMAL ? 0 : 0.5);
    return add_leaf(&r->graph, (node){.operation = operation,
                                      .per_particle = true,
                                      .index = r->draws[operation == NORMAL]++});
}

static int apply(reader *r, const built_in *function, int from[3])
{
    if (function->operation == NUMBER)
        return add_number(&r->graph, function->number);
    if (!function->formula) {
        const bool is_weight = function->operation == OF_REFERENCE &&
                               function->index == offsetof(kd_reference, weight);
        const node wanted = {
            .operation = function->operation, .index = function->index, .unbounded = is_weight};
        return add_node(&r->graph, wanted, from[0], from[1], from[2]);
    }
    if (function->helper)
        from[2] = expand(r, function->helper, from);
    else if (function->operation != END)
        from[2] = add_draw(r, function->operation);
    return expand(r, function->formula, from);
}

static int translate(const parser *state, const kd_formula_term *term, const int *made)
{
    static const int operations[] = {NUMBER, NEGATE, ADD, SUBTRACT, MULTIPLY, DIVIDE};
    graph *g = &state->reader->graph;
    const kd_formula_term *right = term->right >= 0 ? &state->syntax.terms[term->right] : NULL;
    int from[3] = {term->left >= 0 ? made[term->left] : NONE, right ? made[term->right] : NONE,
                   NONE};
    if (right && right->meaning == KD_TERM_PAIR)
        from[2] = made[right->right];
    const int known =
        term->meaning >= 0 && term->meaning < NAMES ? names[term->meaning].operation : END;
    if ((known == SIN || known == COS) && state->reader->in_statements &&
        g->nodes[from[0]].per_particle)
        return add_wave(g, known, from[0], state->syntax.terms[term->left].meaning < 0);
    if (term->meaning >= 0)
        return term->meaning >= NAMES ? term->meaning - NAMES
                                      : apply(state->reader, &names[term->meaning], from);
    if (term->meaning == KD_TERM_PAIR)
        return from[0];
    if (term->meaning == KD_TERM_NUMBER)
        return add_number(g, term->number);
    return term->meaning == KD_TERM_POWER
               ? raise_to(g, from[0], from[1])
               : join(g, operations[term->meaning - KD_TERM_NUMBER], from[0], from[1]);
}

/* Its node, or NONE with the reason in the parser's `fault`. */
static int read_formula(parser *state, const char *text, int *made)
{
    kd_setup *setup = state->reader->setup;
    const kd_ext_formulas *formulas = setup->extension(setup, KD_EXT_FORMULAS);
    int whole = NONE;
    if (!formulas->parse(&state->syntax, text))
        return NONE;
    for (int i = 0; i < state->syntax.count; i++)
        whole = made[i] = translate(state, &state->syntax.terms[i], made);
    return whole;
}

/* Its node, or NONE after failing at the graph's `key`, in words that start with `place`. */
static int parse(reader *r, const char *place, const char *text)
{
    kd_setup *setup = r->setup;
    parser state = {{.look_up = look_up, .terms = r->terms, .room = MOST_NODES}, r, NULL};
    const int whole = read_formula(&state, text, r->made);
    if (whole == NONE)
        setup->fail(setup, r->graph.key, "%s%s", place, state.syntax.fault);
    else if (r->ambiguous)
        setup->fail(setup, r->graph.key,
                    "\"%s\" is built in here, and also a variable of the lattice; rename that",
                    r->ambiguous);
    return r->ambiguous ? NONE : whole;
}

static char *copy_of(kd_setup *setup, const char *text, size_t length)
{
    char *copy = setup->allocate(setup, (int64_t)length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

/* `operation` is COPY for a plain assignment. */
static bool assign(reader *r, const char *place, const char *name, int operation, int value)
{
    kd_setup *setup = r->setup;
    graph *g = &r->graph;
    temporary *named = find_temporary(r, name);
    if (find_parameter(r, name))
        return setup->fail(setup, g->key, "%s\"%s\" is a parameter, which cannot change", place,
                           name);
    const int column = find_column(r, name);
    if (column != NONE) {
        change_column(g, column, operation, value);
        return true;
    }
    if (!named && (find_built_in(name) != NONE || !is_word(name) || operation != COPY))
        return setup->fail(setup, g->key,
                           "%s\"%.60s\" is no column, and %s; the columns are dt, dE, x, px, y, py "
                           "and those in \"columns\"",
                           place, name,
                           find_built_in(name) != NONE ? "is built in" : "has no value to change");
    if ((g->full |= !named && r->temporary_count == MOST_NODES))
        return true;
    if (!named)
        *(named = &r->temporaries[r->temporary_count++]) = (temporary){.name = name};
    named->node = operation == COPY ? value : join(g, operation, named->node, value);
    return true;
}

/* NAME = FORMULA, or with +=, -=, *= or /=; or lose(CONDITION). It blanks all but the formula, so
 * that a message counts the statement's characters. */
static bool read_statement(reader *r, char *text, int number)
{
    static const char signs[] = "+-*/";
    static const int operations[] = {ADD, SUBTRACT, MULTIPLY, DIVIDE};
    kd_setup *setup = r->setup;
    const size_t length = strspn(text, WORD ".");
    const char *name = copy_of(setup, text, length), *rest = text + length;
    rest += strspn(rest, SPACE);
    const char *sign = *rest ? strchr(signs, *rest) : NULL;
    const bool loses = name && strcmp(name, "lose") == 0 && *rest == '(';
    const size_t plain = strspn(text, WORD " .,+-*/^()<>=!"), shown = plain < 40 ? plain : 40;
    char place[96];
    (void)snprintf(place, sizeof place, "statement %d, \"%.*s%s\": ", number, (int)shown, text,
                   text[shown] ? "..." : "");
    rest += sign != NULL;
    if (!name || length == 0 || !(loses || (rest[0] == '=' && rest[1] != '=')))
        return setup->fail(setup, r->graph.key,
                           "%swrite NAME = FORMULA, or the same with +=, -=, *= or /=, or "
                           "lose(CONDITION)",
                           place);
    memset(text, ' ', (size_t)(rest - text) + !loses);
    const int value = parse(r, place, text);
    if (value != NONE && loses)
        lose_where(&r->graph, value);
    return value != NONE &&
           (loses || assign(r, place, name, sign ? operations[sign - signs] : COPY, value));
}

static bool read_statements(reader *r, const char *text)
{
    char *rest = copy_of(r->setup, text, strlen(text));
    r->graph.key = "statements";
    r->in_statements = true;
    for (int number = 1; rest && !r->graph.full; number++) {
        char *statement = strsep(&rest, ";");
        statement += strspn(statement, SPACE);
        if (*statement && !read_statement(r, statement, number))
            return false;
    }
    r->in_statements = false;
    return true;
}
