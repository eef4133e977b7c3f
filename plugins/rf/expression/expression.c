#include "kernel.h"

#include <kickdrift/plugin.h>

#include "../../common/subjects.h"
#include "parser.h"

enum { MOST_STEPS = 512, LONGEST_LINE = 64 };

typedef struct {
    const char *dE, *dt;
    kd_programs parameters;

    const node *slots[SLOTS];
    int slot_count;
    unsigned char steps[MOST_STEPS + 1];
    int step_count, height;
} expression;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(expression, dE, KD_TEXT), .unit = "eV", .absent = "0",
     .help = "a formula that is added to dE"},
    {KD_PARAMETER(expression, dt, KD_TEXT), .unit = "s", .absent = "0",
     .help = "a formula that is then added to dt, with the new dE"},
    {KD_PARAMETER(expression, parameters, KD_PROGRAMS), .fallback = "{}",
     .help = "names that the formulas may use"},
    {0}};

static bool add_step(expression *self, int step)
{
    if (self->step_count == MOST_STEPS || (self->height += growth(step)) > STACK)
        return false;
    self->steps[self->step_count++] = (unsigned char)step;
    return true;
}

static bool add_power(expression *self, int exponent)
{
    if (exponent % 2 == 0)
        return add_step(self, SQUARE) && add_power(self, exponent / 2);
    return exponent == 1 ||
           (add_step(self, DUPLICATE) && add_power(self, exponent - 1) && add_step(self, MULTIPLY));
}

static bool add_steps(expression *self, const node *part)
{
    if (!part->per_particle) {
        if (self->slot_count == SLOTS)
            return false;
        self->slots[self->slot_count] = part;
        return add_step(self, PUSH_SLOT + self->slot_count++);
    }
    return (!part->left || add_steps(self, part->left)) &&
           (!part->right || add_steps(self, part->right)) &&
           (part->operation == WHOLE_POWER ? add_power(self, (int)part->number)
                                           : add_step(self, part->operation));
}

static double value_of(const node *part, const kd_reference *reference)
{
    const double left = part->left ? value_of(part->left, reference) : 0;
    const double right = part->right ? value_of(part->right, reference) : 0;
    double product = 1;
    if (part->value)
        return *part->value;
    switch (part->operation) {
    case NUMBER:
        return part->number;
    case OF_REFERENCE:
        return *(const double *)((const char *)reference + part->index);
    case TURN:
        return (double)reference->turn;
    case WHOLE_POWER:
        for (int i = 0; i < (int)part->number; i++)
            product *= left;
        return product;
    default:
        return operate(part->operation, left, right);
    }
}

/* The steps as straight code. It is made of their numbers alone. */
static bool write_source(const expression *self, kd_setup *setup)
{
    char *text = setup->allocate(setup, self->step_count + 4, LONGEST_LINE), *end = text;
    if (!text)
        return false;
    end += sprintf(
        end, "__device__ __forceinline__ void evaluate(kd_particle *p, const kd_constants *c) {\n");
    end += sprintf(end, "double s[STACK + 2];\n");
    for (int i = 0, top = 0; i < self->step_count; i++) {
        const int step = self->steps[i], last = top;
        top += growth(step);
        if (step == ADD_TO_DT || step == ADD_TO_DE)
            end +=
                sprintf(end, step == ADD_TO_DT ? "p->dt += s[%d];\n" : "p->dE += s[%d];\n", last);
        else if (step >= PUSH_SLOT)
            end += sprintf(end, "s[%d] = c->slots[%d];\n", top, step - PUSH_SLOT);
        else if (step >= NEGATE)
            end += sprintf(end, "s[%d] = operate(%d, s[%d], s[%d]);\n", top, step, top, last);
        else if (step == DUPLICATE)
            end += sprintf(end, "s[%d] = s[%d];\n", top, last);
        else
            end += sprintf(end, "s[%d] = p->%s;\n", top, step == PUSH_DT ? "dt" : "dE");
    }
    *end = '}';
    return setup->add_source(setup, text);
}

static bool check_names(const expression *self, const parser *parsed, kd_setup *setup)
{
    for (int64_t i = 0; i < self->parameters.count; i++) {
        const char *name = self->parameters.names[i];
        bool used = false, taken = !is_word(name);
        for (size_t k = 0; k < NAMES; k++)
            taken |= strcmp(name, names[k].name) == 0;
        for (int k = 0; k < parsed->count; k++)
            used |= parsed->nodes[k].value == &self->parameters.values[i];
        if (taken)
            return setup->fail(setup, "parameters",
                               "\"%s\" is built in, or not a word of letters, digits and "
                               "underscores; rename it",
                               name);
        if (!used)
            setup->warn(setup, "parameters", "no formula uses \"%s\"", name);
    }
    return true;
}

static bool add_formula(expression *self, parser *state, const char *key, const char *text,
                        int last_step, kd_setup *setup)
{
    const node *root = text ? parse(state, key, text) : NULL;
    if (text && !root)
        return false;
    const int first_slot = self->slot_count;
    if (root && !(add_steps(self, root) && add_step(self, last_step)))
        return setup->fail(setup, key,
                           "the formula has over %d steps, %d constants or %d levels; split it "
                           "over several elements",
                           MOST_STEPS, SLOTS, STACK);
    for (int slot = first_slot; slot < self->slot_count; slot++)
        if (!isfinite(value_of(self->slots[slot], setup->reference)))
            return setup->fail(
                setup, key,
                "a part of it is not finite in turn 0; look for a division by 0, "
                "the root or logarithm of a negative number, or an angle beyond 7e15");
    return true;
}

/* Copies the steps of a formula, which end by adding it, so that they subtract it. */
static unsigned char *negate_formula(unsigned char *to, const unsigned char *steps, int count)
{
    if (count == 0)
        return to;
    memcpy(to, steps, (size_t)count - 1);
    to[count - 1] = NEGATE;
    to[count] = steps[count - 1];
    return to + count + 1;
}

/* There is an inverse if neither formula reads the column that it changes. */
static bool add_undoing(const expression *self, kd_setup *setup)
{
    const unsigned char *last_of_dE = memchr(self->steps, ADD_TO_DE, (size_t)self->step_count);
    const int of_dE = last_of_dE ? (int)(last_of_dE - self->steps) + 1 : 0;
    const int of_dt = self->step_count - of_dE;
    if (memchr(self->steps, PUSH_DE, (size_t)of_dE) ||
        memchr(self->steps + of_dE, PUSH_DT, (size_t)of_dt))
        return setup->add_buffer(setup, "undoing", 0) != NULL;
    const kd_buffer *undoing = setup->add_buffer(setup, "undoing", self->step_count + 3);
    if (undoing)
        negate_formula(negate_formula(undoing->initial, self->steps + of_dE, of_dt), self->steps,
                       of_dE);
    return undoing && setup->add_inverse(setup, "undo");
}

static bool create(void *memory, kd_setup *setup)
{
    expression *self = memory;
    if (!self->dE && !self->dt)
        return setup->fail(setup, "dE", "missing; give a formula for \"dE\", \"dt\" or both");
    parser state;
    if (!open_parser(&state, &self->parameters, setup) ||
        !add_formula(self, &state, "dE", self->dE, ADD_TO_DE, setup) ||
        !add_formula(self, &state, "dt", self->dt, ADD_TO_DT, setup) ||
        !check_names(self, &state, setup))
        return false;
    const kd_buffer *steps = setup->add_buffer(setup, "steps", self->step_count + 1);
    return steps && memcpy(steps->initial, self->steps, (size_t)self->step_count) &&
           write_source(self, setup) && setup->add_map(setup, "evaluate") &&
           add_undoing(self, setup);
}

static void turn(const void *memory, const kd_reference *reference, void *state, void *constants)
{
    const expression *self = memory;
    (void)state;
    for (int slot = 0; slot < self->slot_count; slot++)
        ((kd_constants *)constants)->slots[slot] = value_of(self->slots[slot], reference);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "expression",
    .version = "1.0",
    .help = "Adds formulas to dE and dt, for trying an idea without building a plugin",
    .parameters = parameters,
    .example = "{\"dE\": \"v * sin(2e9 * dt)^3 - dE / 1e4\", \"dt\": \"1e-20 * max(dE, 0)\", "
               "\"parameters\": {\"v\": 1e5}}",
    .self_size = sizeof(expression),
    .create = create,
    .turn = turn,
    .extension = about_rf,
};
