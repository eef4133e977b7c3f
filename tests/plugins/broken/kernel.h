/* A sound plugin, which FAULT breaks in one way at a time. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, fixed) buffer(write, table) buffer(read, counts)
#define KD_STAGES(stage) stage(count, bin) stage(solve, fill) stage(map, kick)
#include <kickdrift/kernel.h>

/* clang-format off */
enum {
    sound, no_help, overlap, bad_default, no_example, crash, not_finite, not_cuda, turn_overruns,
    turn_changes_self, map_writes, solve_writes, solve_overruns, writes_column, moves_lost, counter,
    hidden_state, gpu_differs, single_differs, not_symplectic, host_pointer, frozen_program,
    reads_beyond, race, idle, cell_above, cell_below, map_divides, solve_divides
};
/* clang-format on */
/* Most faults are found before a GPU's turn comes. These share one source, which compiles once. */
#if defined(KD_DEVICE) && !defined(ALSO_ON_DEVICE)
#undef FAULT
#endif
#ifndef FAULT
#define FAULT sound
#endif

typedef struct {
    kd_real slope;
    const double *fixed, *counts, *stray;
    double *table;
} kd_constants;

KD_FUNCTION int32_t bin(const kd_particle *p, const kd_constants *c)
{
    const bool rare = p->dE > (kd_real)5e7;
    (void)c;
    if (rare && (FAULT == cell_above || FAULT == cell_below))
        return FAULT == cell_above ? 1 : -2;
    return p->dt < (kd_real)5e-9 ? 0 : -1;
}

KD_FUNCTION void fill(int32_t item, const kd_constants *c)
{
    c->table[item + (FAULT == solve_overruns)] = 1e3 + c->fixed[FAULT == reads_beyond];
    if (FAULT == solve_divides)
        c->table[item] /= c->counts[0];
    if (FAULT == race)
        c->table[item] += c->table[1 - item];
    if (FAULT == solve_writes)
        ((double *)c->fixed)[0] += 1;
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += c->slope * p->dt + (kd_real)c->table[0];
    if (FAULT == not_finite)
        p->dE = kd_sqrt(p->dE);
    if (FAULT == map_divides)
        p->dE += (kd_real)(1 / c->table[0]);
    if (FAULT == map_writes)
        c->table[1] = 5;
    if (FAULT == not_symplectic)
        p->dE *= (kd_real)(1 - 1e-7);
    if (FAULT == single_differs && KD_SINGLE)
        p->dE *= 2;
#ifdef KD_DEVICE
    if (FAULT == gpu_differs)
        p->dE += 10;
#else
    static int calls;
    if (FAULT == counter)
        p->dE += (kd_real)(calls++ % 7);
#endif
#ifdef ONLY_C
    const double *only_c = (const void *)c->table;
    p->dE += (kd_real)only_c[0];
#endif
}
