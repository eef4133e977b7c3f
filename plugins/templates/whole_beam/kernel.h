/* The columns and constants of a stage that does its own looping. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_STAGES(stage)
#include <kickdrift/kernel.h>

typedef struct {
    double loss; /* eV for each macroparticle that has passed */
} kd_constants;
