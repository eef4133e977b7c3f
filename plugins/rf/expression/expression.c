#include "kernel.h"

#include <kickdrift/ext/columns.h>
#include <kickdrift/plugin.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "../../common/subjects.h"
#include "graph.h"
#include "names.h"
#include "parser.h"
#include "steps.h"

typedef struct {
    const char *statements, *dE, *px, *py, *dt, *x, *y, *columns;
    kd_programs parameters;
    int64_t seed;

    host_step *host_steps;
    int host_step_count;
    uint32_t read, written; /* of the kernel's columns, a bit each */
} expression;

#define ADDED(column, its_unit, its_help)                                                          \
    {                                                                                              \
        KD_PARAMETER(expression, column, KD_TEXT), .unit = (its_unit), .absent = "0",              \
                                                   .help = (its_help)                              \
    }

static const kd_parameter parameters[] = {
    {KD_PARAMETER(expression, statements, KD_TEXT), .absent = "none",
     .help = "such as \"r = hypot(x, y); px -= k * x / r; lose(r > 0.02)\"; they come first"},
    ADDED(dE, "eV", "a formula that is added to dE"),
    ADDED(px, NULL, "a formula that is then added to px"),
    ADDED(py, NULL, "a formula that is then added to py"),
    ADDED(dt, "s", "a formula that is then added to dt, with the new dE, px and py"),
    ADDED(x, "m", "a formula that is then added to x"),
    ADDED(y, "m", "a formula that is then added to y"),
    {KD_PARAMETER(expression, parameters, KD_PROGRAMS), .fallback = "{}",
     .help = "names that the formulas may use"},
    {KD_PARAMETER(expression, columns, KD_TEXT), .absent = "none",
     .help = "the names of other columns that it uses, with spaces between them"},
    {KD_PARAMETER(expression, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX),
     .fallback = "1", .help = "of the random numbers"},
    {0}};

/* Beam files and the Python package give these a meaning of their own. */
static bool is_free_for_a_column(const reader *r, const char *name)
{
    static const char *const taken[] = {"id",     "ids",      "first_id",  "state",
                                        "zeta",   "delta",    "lost_turn", "lost_element",
                                        "member", "weighting"};
    bool free = strchr(LETTERS, name[0]) && is_word(name) && find_built_in(name) == NONE;
    for (size_t k = 0; k < sizeof taken / sizeof *taken; k++)
        free &= strcasecmp(name, taken[k]) != 0;
    for (int k = 0; k < OWN_COLUMN; k++)
        free &= strcasecmp(name, standard_columns[k]) != 0;
    for (int k = 0; r->own_columns[k]; k++)
        free &= strcasecmp(name, r->own_columns[k]) != 0;
    return free;
}

static bool read_own_columns(reader *r, const char *text)
{
    kd_setup *setup = r->setup;
    char *rest = text ? copy_of(setup, text, strlen(text)) : NULL;
    for (int count = 0; rest;) {
        const char *name = strsep(&rest, "," SPACE);
        if (!name[0])
            continue;
        if (!is_free_for_a_column(r, name))
            return setup->fail(setup, "columns",
                               "\"%s\" is taken, or not a word of letters, digits and underscores; "
                               "rename it, or leave it out if it is a coordinate",
                               name);
        if (count == COLUMNS - OWN_COLUMN)
            return setup->fail(setup, "columns", "it has more than %d; use several elements",
                               count);
        r->own_columns[count++] = name;
    }
    return true;
}

static bool read_formulas(const expression *self, reader *r)
{
    const char *const texts[] = {self->dE, self->px, self->py, self->dt, self->x, self->y};
    static const int columns[] = {DE, PX, PY, DT, X, Y};
    graph *g = &r->graph;
    open_graph(g);
    if (self->statements && !read_statements(r, self->statements))
        return false;
    for (int k = 0; k < OWN_COLUMN && !g->full; k++) {
        if (!texts[k])
            continue;
        g->key = standard_columns[columns[k]];
        const int change = parse(r, "", texts[k]);
        if (change == NONE)
            return false;
        change_column(g, find_column(r, g->key), ADD, change);
    }
    if (!g->key)
        return r->setup->fail(r->setup, "dE",
                              "missing; give a formula for \"dE\", \"dt\", \"px\" or another "
                              "coordinate, or \"statements\"");
    return !g->full ||
           r->setup->fail(r->setup, g->key,
                          "it is too long, with over %d numbers and operations; split it over "
                          "several elements",
                          MOST_NODES);
}

static bool check_names(const expression *self, const reader *r)
{
    kd_setup *setup = r->setup;
    for (int i = 0; i < r->temporary_count; i++)
        if (!r->temporaries[i].used)
            return setup->fail(setup, "statements",
                               "nothing uses \"%.60s\"; remove it, or if it is meant as a column, "
                               "list it in \"columns\"",
                               r->temporaries[i].name);
    for (int64_t i = 0; i < self->parameters.count; i++) {
        const char *name = self->parameters.names[i];
        const int known = find_built_in(name);
        bool used = false;
        for (int k = 0; k < r->graph.count; k++)
            used |= r->graph.nodes[k].value == &self->parameters.values[i];
        if (!is_word(name) ||
            (known != NONE && !self->statements &&
             (known < RESERVED_NAMES || (names[known].operation == COLUMN && r->transverse))))
            return setup->fail(setup, "parameters",
                               "\"%s\" is built in, or not a word of letters, digits and "
                               "underscores; rename it",
                               name);
        if (!used)
            setup->warn(setup, "parameters", "no formula uses \"%s\"", name);
    }
    return true;
}

/* One transverse coordinate brings all four. */
static bool choose_columns(expression *self, const reader *r, layout *l)
{
    const kd_ext_columns *host = r->setup->extension(r->setup, KD_EXT_COLUMNS);
    kd_chosen_column chosen[COLUMNS];
    int first = COLUMNS;
    for (int column = COLUMNS - 1; column >= 0; column--) {
        const char *name = column >= OWN_COLUMN          ? r->own_columns[column - OWN_COLUMN]
                           : column < X || r->transverse ? standard_columns[column]
                                                         : NULL;
        if (!name)
            continue;
        chosen[--first] = (kd_chosen_column){name, r->graph.current[column] != column};
        l->columns[column] = first;
        self->written |= (uint32_t)chosen[first].written << first;
    }
    return host->choose(r->setup, chosen + first, COLUMNS - first);
}

static bool add_steps(kd_setup *setup, const char *name, const layout *l)
{
    kd_buffer *buffer = setup->add_buffer(setup, name, l->count + 1);
    if (!buffer)
        return false;
    buffer->constant = true;
    memcpy(buffer->initial, l->steps, (size_t)l->count * sizeof *l->steps);
    return true;
}

/* Each is the value of the host's step of that index. */
static void work_out(const expression *self, const kd_reference *reference, double *values)
{
    for (int i = 0; i < self->host_step_count; i++)
        values[i] = value_of(&self->host_steps[i].node, values, reference);
}

static bool add_slots(expression *self, const graph *g, layout *l, kd_setup *setup)
{
    double values[MOST_NODES];
    if (!(self->host_steps = setup->allocate(setup, g->count, sizeof *self->host_steps)))
        return false;
    self->host_step_count = list_host_steps(l, g, self->host_steps);
    work_out(self, setup->reference, values);
    for (int i = 0; i < self->host_step_count; i++) {
        const host_step *own = &self->host_steps[i];
        if (own->slot != NONE && !own->node.unbounded && !isfinite(values[i]))
            return setup->fail(
                setup, own->node.key,
                "a part of it is not finite in turn 0; look for a division by 0, "
                "the root or logarithm of a negative number, or an angle beyond 7e15");
    }
    return setup->add_buffer(setup, "more_slots",
                             l->slot_count > NEAR_SLOTS ? l->slot_count - NEAR_SLOTS : 0) != NULL;
}

static bool add_forward(expression *self, const graph *g, layout *l, kd_setup *setup)
{
    if (!lay_out(l, g, true))
        return setup->fail(setup, g->key,
                           "it needs over %d partial results at a time; split it over several "
                           "elements",
                           RESULTS);
    self->read = self->written;
    for (int column = 0; column < COLUMNS; column++)
        self->read |= (uint32_t)(l->last_user[column] != 0) << l->columns[column];
    char *source = setup->allocate(setup, l->count + COLUMNS + 3, LONGEST_LINE);
    if (source)
        write_source(l, self->read, self->written, source);
    return source && add_slots(self, g, l, setup) && add_steps(setup, "steps", l) &&
           setup->add_source(setup, source) &&
           setup->add_map(setup, g->loses ? "sift" : "evaluate");
}

/* It needs no other slots than the way forwards. */
static bool add_undoing(graph *g, layout *l, kd_setup *setup)
{
    if (turn_round(g) && lay_out(l, g, false))
        return add_steps(setup, "undoing", l) && setup->add_inverse(setup, "undo");
    return setup->add_buffer(setup, "undoing", 0) != NULL;
}

static bool create(void *memory, kd_setup *setup)
{
    expression *self = memory;
    struct {
        reader r;
        layout l;
    } *work = calloc(1, sizeof *work);
    if (!work)
        return setup->fail(setup, NULL, "there is no memory to read its formulas");
    reader *r = &work->r;
    r->setup = setup;
    r->parameters = &self->parameters;
    self->written = 0;
    const bool done = read_own_columns(r, self->columns) && read_formulas(self, r) &&
                      check_names(self, r) && choose_columns(self, r, &work->l) &&
                      add_forward(self, &r->graph, &work->l, setup) &&
                      add_undoing(&r->graph, &work->l, setup);
    free(work);
    return done;
}

static void turn(const void *memory, const kd_reference *reference, void *state, void *constants)
{
    const expression *self = memory;
    kd_constants *c = constants;
    double values[MOST_NODES];
    (void)state;
    work_out(self, reference, values);
    for (int i = 0; i < self->host_step_count; i++) {
        const int slot = self->host_steps[i].slot;
        if (slot >= NEAR_SLOTS)
            c->more_slots[slot - NEAR_SLOTS] = values[i];
        else if (slot != NONE)
            c->slots[slot] = values[i];
    }
    c->seed = (uint32_t)self->seed;
    c->read = self->read;
    c->written = self->written;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "expression",
    .version = "1.0",
    .help = "Changes or loses particles by formulas, for trying an idea without building a plugin",
    .parameters = parameters,
    .example = "{\"dE\": \"v * sin(2e9 * dt)^3 - dE / 1e4\", \"dt\": \"1e-20 * max(dE, 0)\", "
               "\"parameters\": {\"v\": 1e5}}",
    .self_size = sizeof(expression),
    .create = create,
    .turn = turn,
    .extension = about_rf,
};
