/* The machine that a tomoscope's header describes. docs/tomography.md has the formulas. */
#pragma once

#include "grid.h"

typedef struct {
    double time;   /* s after the machine's reference frame */
    double energy; /* eV, total */
    double beta, gamma;
    double omega;       /* rad/s, of a revolution */
    double slip_factor; /* 1/gamma^2 - 1/gamma_t^2: positive below transition */
    double voltage[2];  /* V */
    double phase;       /* rad, synchronous */
} kd_machine_state;

typedef struct {
    const kd_shot *shot;
    double gain;              /* eV a turn */
    kd_machine_state *states; /* at each frame */
} kd_machine;

bool kd_machine_init(kd_machine *machine, const kd_shot *shot, GError **error);
void kd_machine_clear(kd_machine *machine);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_machine, kd_machine_clear)

/* Frames count from 0 here. */
static inline const kd_machine_state *kd_machine_at_beam_reference(const kd_machine *machine)
{
    return &machine->states[(int64_t)machine->shot->header[LINE_BEAM_REFERENCE] - 1];
}

/* The first sets `from` and the synchronous point, with a fit if the header asks for one. The
 * second sets the heights at the image's frame, and dE_bin if that is 0. */
bool kd_machine_place_window(const kd_machine *machine, kd_image_grid *grid, GError **error);
void kd_machine_find_orbits(const kd_machine *machine, int64_t frame, kd_image_grid *grid);

/* JSON of a lattice whose turn 0 starts at that frame, and whose ramp lasts as long as the shot.
 * One that is `for_a_beam` has the intensity, and an impedance for any self-fields. NULL if memory
 * runs out. */
char *kd_machine_write_lattice(const kd_machine *machine, const kd_image_grid *grid, int64_t frame,
                               bool for_a_beam);

/* Fills frames x bins with the eV that the self-field gives in a turn. Returns the bins after which
 * it repeats. */
double kd_machine_find_self_field(const kd_machine *machine, double *kicks);
