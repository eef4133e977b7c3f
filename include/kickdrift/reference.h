/* The reference particle, as plugins and host programs see it. */
#ifndef KICKDRIFT_REFERENCE_H
#define KICKDRIFT_REFERENCE_H

#include <stdint.h>

/* CODATA 2022. */
#define KD_SPEED_OF_LIGHT 299792458.0            /* m/s */
#define KD_ELEMENTARY_CHARGE 1.602176634e-19     /* C */
#define KD_VACUUM_PERMITTIVITY 8.8541878188e-12  /* F/m */
#define KD_REDUCED_PLANCK 1.0545718176461565e-34 /* J s */
#define KD_VACUUM_IMPEDANCE 376.730313412        /* ohm */

/* The reference at one place in one turn. An element with an arc length sees it after its own
 * step. The library owns every instance, and the struct only grows at its end. */
typedef struct kd_reference {
    int64_t turn;
    double time;          /* s, at the start of the turn */
    double mass;          /* eV */
    double charge;        /* e, signed */
    double circumference; /* m */
    double weight;        /* real particles in a macroparticle; 0 until there is a beam */
    double energy;        /* eV, total */
    double momentum;      /* eV/c */
    double beta, gamma;
    double period;        /* s, of a revolution at this energy */
    double compaction[3]; /* momentum compaction by order, at the end of the turn */
    double slip_factor;   /* compaction[0] - 1/gamma^2 */
    double energy_step;   /* eV that the reference gained in this element; take it off dE */
    double wrap;          /* s: the next turn's period in a periodic ring, and otherwise infinite */
    double first_compaction; /* compaction[0] at the start of turn 0 */
    int64_t particles;       /* macroparticles at the start; 0 until there is a beam */
    double momentum_ratio;   /* of the momentum before this element's step to that after it */
    /* Since 1.1 */
    int64_t first_id;   /* from which a monitor counts the particles that it picks, as in a batch */
    int64_t all_record; /* not 0 in a turn in which monitors record even if they are not due */
} kd_reference;

#endif
