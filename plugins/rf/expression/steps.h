/* From the graph to the kernel's steps, and to what the host works out for their slots. Only
 * expression.c includes it. */
#pragma once

#include <stdio.h>

enum { LONGEST_LINE = 128 };

typedef struct {
    node node; /* whose operands are among these */
    int slot;  /* or NONE */
} host_step;

typedef struct {
    int columns[COLUMNS]; /* the place of each of the graph's */
    int slot_count;
    int slots[2 * MOST_NODES]; /* of each node, counted from 1; 0 if it has none */

    /* Of the way that was laid out last. */
    int last_user[2 * MOST_NODES]; /* 0 if a node is not needed */
    int places[2 * MOST_NODES];
    bool taken[FIRST_SLOT];
    int count;
    step steps[2 * MOST_NODES + COLUMNS];
} layout;

/* Storing a column rounds it anyway. */
static int last_value(const graph *g, int column)
{
    const node *own = &g->nodes[g->current[column]];
    return own->operation == NARROW && is_result(g, own->from[0]) ? own->from[0]
                                                                  : g->current[column];
}

static void find_users(layout *l, const graph *g, bool with_losses)
{
    memset(l->last_user, 0, (size_t)g->count * sizeof *l->last_user);
    for (int column = 0; column < COLUMNS; column++)
        if (last_value(g, column) != column)
            l->last_user[last_value(g, column)] = g->count;
    for (int i = g->count - 1; i >= 0; i--) {
        if (g->nodes[i].operation == LOSE && with_losses)
            l->last_user[i] = i;
        for (int k = 0; l->last_user[i] && k < 3 && g->nodes[i].from[k] != NONE; k++)
            if (!l->last_user[g->nodes[i].from[k]])
                l->last_user[g->nodes[i].from[k]] = i;
    }
}

static int place_of(layout *l, const graph *g, int index)
{
    if (g->nodes[index].per_particle)
        return index < COLUMNS ? l->columns[index] : l->places[index];
    if (!l->slots[index])
        l->slots[index] = ++l->slot_count;
    return FIRST_SLOT + l->slots[index] - 1;
}

/* A column's last value goes straight there, unless its first is still needed. Or NONE. */
static int choose_place(layout *l, const graph *g, int index)
{
    for (int column = 0; column < COLUMNS; column++)
        if (last_value(g, column) == index && l->last_user[column] <= index)
            return l->columns[column];
    for (int place = COLUMNS; place < FIRST_SLOT; place++)
        if (!l->taken[place]) {
            l->taken[place] = g->nodes[index].operation != LOSE;
            return place;
        }
    return NONE;
}

static bool add_step(layout *l, const graph *g, int index)
{
    const node *own = &g->nodes[index];
    step made = {.operation = (unsigned short)own->operation, .from = {(unsigned short)own->index}};
    for (int k = 0; k < 3 && own->from[k] != NONE; k++) {
        made.from[k] = (unsigned short)place_of(l, g, own->from[k]);
        if (made.from[k] < FIRST_SLOT && l->last_user[own->from[k]] == index)
            l->taken[made.from[k]] = false;
    }
    l->places[index] = choose_place(l, g, index);
    made.to = (unsigned short)l->places[index];
    l->steps[l->count++] = made;
    return l->places[index] != NONE;
}

/* The steps that lead to the graph's `current`. Returns false if the places are too few. */
static bool lay_out(layout *l, const graph *g, bool with_losses)
{
    find_users(l, g, with_losses);
    memset(l->taken, 0, sizeof l->taken);
    l->count = 0;
    for (int i = COLUMNS; i < g->count; i++)
        if (l->last_user[i] && g->nodes[i].per_particle && !add_step(l, g, i))
            return false;
    for (int column = 0; column < COLUMNS; column++) {
        const int last = place_of(l, g, last_value(g, column));
        if (last != l->columns[column])
            l->steps[l->count++] =
                (step){COPY, (unsigned short)l->columns[column], {(unsigned short)last}};
    }
    return true;
}

/* The nodes that the slots need, in `list`, which has room for all. Returns their number. */
static int list_host_steps(layout *l, const graph *g, host_step *list)
{
    int count = 0;
    for (int i = 0; i < g->count; i++) {
        if (g->nodes[i].per_particle || !l->last_user[i])
            continue;
        list[count] = (host_step){g->nodes[i], l->slots[i] - 1};
        for (int k = 0; k < 3 && g->nodes[i].from[k] != NONE; k++)
            list[count].node.from[k] = l->places[g->nodes[i].from[k]];
        l->places[i] = count++;
    }
    return count;
}

static double value_of(const node *part, const double *values, const kd_reference *reference)
{
    double with[3] = {0}, product = 1;
    for (int k = 0; k < 3 && part->from[k] != NONE; k++)
        with[k] = values[part->from[k]];
    switch (part->operation) {
    case PARAMETER:
        return *part->value;
    case NUMBER:
        return part->number;
    case OF_REFERENCE:
        return *(const double *)((const char *)reference + part->index);
    case TURN:
        return (double)reference->turn;
    case WHOLE_POWER:
        for (int i = 0; i < (int)part->number; i++)
            product *= with[0];
        return product;
    default:
        return operate(part->operation, with[0], with[1], with[2]);
    }
}

static char *write_operand(char *end, int place)
{
    return end + sprintf(end, place < FIRST_SLOT ? ", s[%d]" : ", slot_at(c, %d)", place);
}

/* The steps as straight code, in `text`, which has a line for each and for each column, and three
 * more. It is made of their numbers alone. */
static void write_source(const layout *l, uint32_t read, uint32_t written, char *text)
{
    char *end = text + sprintf(text, "__device__ __forceinline__ bool sift(kd_particle *p, const "
                                     "kd_constants *c) {\n"
                                     "double s[FIRST_SLOT] = {0};\nbool lives = true;\n");
    for (int place = 0; place < COLUMNS; place++)
        if (read >> place & 1)
            end += sprintf(end, "s[%d] = p->c%d;\n", place, place);
    for (const step *s = l->steps; s < l->steps + l->count; s++) {
        if (s->operation < LOSE) {
            end += sprintf(end, "s[%d] = draw(%d, p->event, c->seed, %d);\n", s->to, s->operation,
                           s->from[0]);
            continue;
        }
        end += s->operation == LOSE ? sprintf(end, "lives &= 0 == operate(%d", COPY)
                                    : sprintf(end, "s[%d] = operate(%d", s->to, s->operation);
        for (int k = 0; k < 3; k++)
            end = write_operand(end, s->from[k]);
        end += sprintf(end, ");\n");
    }
    for (int place = 0; place < COLUMNS; place++)
        if (written >> place & 1)
            end += sprintf(end, "p->c%d = s[%d];\n", place, place);
    (void)sprintf(end, "return lives;\n}");
}
