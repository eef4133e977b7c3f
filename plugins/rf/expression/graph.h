/* What an expression computes, as nodes that never change. A node's operands come before it, and a
 * column that is assigned to gets a new node. Only expression.c includes it. */
#pragma once

#include <string.h>

enum { MOST_NODES = 4096, LARGEST_WHOLE_POWER = 64, NONE = -1 };
enum { DT, DE, X, PX, Y, PY, OWN_COLUMN };

/* What a node may be beside the kernel's operations. */
enum { COLUMN = OPERATIONS, NUMBER, PARAMETER, OF_REFERENCE, TURN, WHOLE_POWER };

typedef struct {
    int operation;
    int from[3]; /* nodes, or NONE */
    bool per_particle;
    bool unbounded;      /* it need not be finite at the start */
    double number;       /* also a whole power's exponent */
    size_t index;        /* bytes into the reference, or the serial number of a draw */
    const double *value; /* of a parameter, or of a variable of the lattice */
    const char *key;     /* of the formula that it is from */
} node;

/* A column has gone from the node `before` to that plus or minus the node `change`. */
typedef struct {
    int column, before, operation, change;
} increment;

typedef struct {
    int count, room; /* the columns as they arrive are the first nodes */
    bool full, loses;
    bool one_way; /* it does more than add to columns */
    const char *key;
    int current[COLUMNS];
    int increment_count;
    increment increments[MOST_NODES];
    node nodes[2 * MOST_NODES]; /* the second half is for the inverse */
    int images[MOST_NODES];     /* scratch for the inverse */
} graph;

/* If there is no room, it says so in `full`, and gives a node that exists. */
static int add_node(graph *g, node wanted, int a, int b, int c)
{
    if ((g->full |= g->count == g->room))
        return 0;
    memcpy(wanted.from, (int[]){a, b, c}, sizeof wanted.from);
    for (int k = 0; k < 3 && wanted.from[k] != NONE; k++) {
        wanted.per_particle |= g->nodes[wanted.from[k]].per_particle;
        wanted.unbounded |= g->nodes[wanted.from[k]].unbounded;
    }
    wanted.key = g->key;
    g->nodes[g->count] = wanted;
    return g->count++;
}

static int join(graph *g, int operation, int a, int b)
{
    return add_node(g, (node){.operation = operation}, a, b, NONE);
}

static int add_leaf(graph *g, node wanted)
{
    return add_node(g, wanted, NONE, NONE, NONE);
}

static int add_number(graph *g, double number)
{
    return add_leaf(g,
                    (node){.operation = NUMBER, .number = number, .unbounded = !isfinite(number)});
}

static void open_graph(graph *g)
{
    g->room = MOST_NODES;
    for (int column = 0; column < COLUMNS; column++)
        g->current[column] = add_leaf(g, (node){.operation = COLUMN, .per_particle = true});
}

static int multiply_out(graph *g, int base, int exponent)
{
    if (exponent % 2 == 0)
        return multiply_out(g, join(g, MULTIPLY, base, base), exponent / 2);
    return exponent == 1 ? base : join(g, MULTIPLY, base, multiply_out(g, base, exponent - 1));
}

static int raise_to(graph *g, int base, int exponent)
{
    const bool negated = g->nodes[exponent].operation == NEGATE;
    const node *size = &g->nodes[negated ? g->nodes[exponent].from[0] : exponent];
    if (size->operation != NUMBER || size->number != floor(size->number) || size->number < 1 ||
        size->number > LARGEST_WHOLE_POWER)
        return join(g, POWER, base, exponent);
    const int product = g->nodes[base].per_particle
                            ? multiply_out(g, base, (int)size->number)
                            : add_node(g, (node){.operation = WHOLE_POWER, .number = size->number},
                                       base, NONE, NONE);
    return negated ? join(g, DIVIDE, add_number(g, 1), product) : product;
}

/* Of a node's two operands the one that does not depend on the particle, or NONE. */
static int side_of_slot(const graph *g, const node *own)
{
    for (int side = 0; side < 2; side++)
        if (own->from[side] != NONE && !g->nodes[own->from[side]].per_particle)
            return side;
    return NONE;
}

/* sin(w dt + phase) in the operations of a kernel that is written by hand: the host divides w and
 * the phase by pi, and gathers any other factors. A sum that `is_unnamed` serves nothing else;
 * any other must be rounded as elsewhere, or sin(u)/u would be wrong where it cancels. */
static int add_wave(graph *g, int operation, int angle, bool is_unnamed)
{
    int scale = add_number(g, 1 / KD_PI), offset = add_number(g, 0);
    const node *own = &g->nodes[angle];
    int side = side_of_slot(g, own);
    if (is_unnamed && side != NONE && (own->operation == ADD || own->operation == SUBTRACT)) {
        offset = join(g, MULTIPLY, own->from[side], scale);
        if (own->operation == SUBTRACT && side == 0)
            scale = join(g, NEGATE, scale, NONE);
        else if (own->operation == SUBTRACT)
            offset = join(g, NEGATE, offset, NONE);
        own = &g->nodes[angle = own->from[!side]];
    }
    while ((side = side_of_slot(g, own)) != NONE &&
           (own->operation == MULTIPLY || (own->operation == DIVIDE && side == 1))) {
        scale = join(g, own->operation, scale, own->from[side]);
        own = &g->nodes[angle = own->from[!side]];
    }
    return add_node(g, (node){.operation = operation == SIN ? SINE_WAVE : COSINE_WAVE}, angle,
                    scale, offset);
}

static bool is_result(const graph *g, int index)
{
    return index >= COLUMNS && g->nodes[index].per_particle;
}

/* What a column holds after it has been given that value: a result, in the run's precision. */
static int as_stored(graph *g, int value)
{
    if (is_result(g, value) && !KD_SINGLE)
        return value;
    return add_node(g, (node){.operation = KD_SINGLE ? NARROW : COPY, .per_particle = true}, value,
                    NONE, NONE);
}

/* `operation` is COPY for a plain assignment. */
static void change_column(graph *g, int column, int operation, int value)
{
    const int before = g->current[column];
    g->current[column] =
        as_stored(g, operation == COPY ? value : join(g, operation, before, value));
    g->one_way |= operation != ADD && operation != SUBTRACT;
    if (!g->one_way && !g->full)
        g->increments[g->increment_count++] = (increment){column, before, operation, value};
}

static void lose_where(graph *g, int condition)
{
    add_node(g, (node){.operation = LOSE, .per_particle = true}, condition, NONE, NONE);
    g->loses = g->one_way = true;
}

/* A node once more, with `images` in the place of those that have one. It is NONE if it needs a
 * value of a column that has none. */
static int image_of(graph *g, int index)
{
    const node *own = &g->nodes[index];
    if (g->images[index] != NONE || own->operation == COLUMN)
        return g->images[index];
    if (!own->per_particle)
        return index;
    int from[3] = {NONE, NONE, NONE};
    for (int k = 0; k < 3 && own->from[k] != NONE; k++)
        if ((from[k] = image_of(g, own->from[k])) == NONE)
            return NONE;
    return g->images[index] = add_node(g, *own, from[0], from[1], from[2]);
}

/* Makes `current` the columns after the inverse, if there is one. That takes off each increment in
 * turn, which must follow from the other columns as they were then. */
static bool turn_round(graph *g)
{
    int then[COLUMNS];
    const size_t forward = (size_t)g->count;
    if (g->one_way)
        return false;
    g->room = 2 * MOST_NODES;
    for (int column = 0; column < COLUMNS; column++) {
        then[column] = g->current[column];
        g->current[column] = column;
    }
    for (int i = g->increment_count - 1; i >= 0; i--) {
        const increment *last = &g->increments[i];
        memset(g->images, NONE, forward * sizeof *g->images);
        for (int column = 0; column < COLUMNS; column++)
            g->images[then[column]] = g->current[column];
        const int change = image_of(g, last->change);
        if (change == NONE)
            return false;
        g->current[last->column] = as_stored(
            g, join(g, last->operation == ADD ? SUBTRACT : ADD, g->current[last->column], change));
        then[last->column] = last->before;
    }
    return !g->full;
}
