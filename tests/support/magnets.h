/* A small ring of thick magnets: 12 times 'cell', and CAVITY. */
#pragma once

#include "support.h"

#define SYNCHROTRON "'ring': {'particle': 'proton', 'momentum': 2e9}"
#define SYNCHROTRON_RAMP                                                                           \
    "'ring': {'particle': 'proton', 'momentum': {'turn': [0, 4000], 'value': [2e9, 2.04e9]}}"
#define MAGNETS                                                                                    \
    "'definitions': {'qf': {'type': 'quadrupole', 'length': 0.5, 'k1': 0.61}, 'qd': {'use': "      \
    "'qf', 'k1': -0.56},"                                                                          \
    "'sf': {'type': 'sextupole', 'length': 0.2, 'k2': 0.4}, 'gap': {'type': 'straight', "          \
    "'length': 0.8},"                                                                              \
    "'dipole': {'type': 'bend', 'length': 3, 'angle': 0.2617993877991494, 'entry': {'angle': "     \
    "0.13}, 'exit': {'angle': 0.13}},"                                                             \
    "'limit': {'type': 'aperture', 'radius_x': 0.017, 'radius_y': 0.01},"                          \
    "'cell': ['qf', 'sf', 'gap', 'dipole', 'gap', 'qd', 'gap', 'dipole', 'gap']}"
#define CAVITY "{'type': 'cavity', 'harmonic': 4, 'voltage': 4e4}"
#define BUNCH_6D(particles)                                                                        \
    "'beam': {'intensity': 1e11, 'particles': " #particles                                         \
    ", 'distribution': {'type': 'gaussian_6d', 'sigma_dt': 8e-9, 'x': {'emittance': 2e-6}, 'y': "  \
    "{'emittance': 1e-6}}}"
