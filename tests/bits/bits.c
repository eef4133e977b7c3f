/* The same bits for any threads, vector width, chunking, fusion and device. */
#include "magnets.h"

#include <string.h>

typedef struct {
    const char *name, *text;
    int64_t turns;
    bool by_fft; /* so that CPU and GPU agree only to rounding */
} scenario;

#define OFFSET_KICK "{'type': 'rf_kick', 'harmonic': 18480, 'voltage': 2e5, 'frequency_offset': 30}"
#define MOMENTS(every) "{'type': 'moments', 'every': " #every "}"
#define SCATTER(type) "{'type': '" #type "', 'rms': 1e6, 'limit': 9e7}"
#define WAKE(bins) PROFILE(bins) "," IMPEDANCE(RESONATOR ", {'type': 'inductive', 'z_over_n': 2}")
#define STATION                                                                                    \
    "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': 1e5}, {'type': 'drift', 'length': 431.9725}"
#define FOUR(item) item "," item "," item "," item
#define TRAIN(particles)                                                                           \
    "'beam': {'intensity': 1e12, 'particles': " #particles                                         \
    ", 'bunches': {'count': 12, 'spacing': 3},"                                                    \
    "'distribution': {'type': 'gaussian', 'sigma_dt': 0.4e-9}}"
#define LONG_PROFILE "{'type': 'profile', 'name': 'wall', 'bins': 19003, 'from': 0, 'to': 1.7e-7}"
#define RINGING                                                                                    \
    "{'type': 'resonator', 'shunt_impedance': 1e5, 'frequency': 6e8, 'quality_factor': 300}"
#define BOOSTER(keys)                                                                              \
    "'ring': {'particle': 'proton', 'circumference': 157.08, 'gamma_transition': 4.1, " keys "}"
#define PERIODIC BOOSTER("'periodic': true, 'momentum': {'turn': [0, 100], 'value': [6e8, 6.01e8]}")
#define DRAWN(particles, keys, distribution)                                                       \
    "'beam': {'intensity': 1e11, 'particles': " #particles ", " keys                               \
    " 'distribution': {" distribution "}}"
#define COASTING(shape) DRAWN(2001, "", "'type': 'coasting', 'sigma_dE': 1e7, 'shape': '" shape "'")
#define BINOMIAL "'type': 'binomial', 'exponent': 1.5, 'sigma_dt': 0.4e-9"
#define BATCHES(keys) "'bunches': {'count': 2, 'spacing': 2, 'buckets': [0, 7]" keys "},"
#define WINDOWS(bins, keys)                                                                        \
    "{'type': 'profile', 'name': 'wall', 'bins': " #bins                                           \
    ", 'from': 0, 'to': 4.9e-9, 'harmonic': 4620" keys "}"
#define OF_BUNCHES "{'type': 'moments', 'profile': 'wall', 'every': 2}"
#define PHASORS(sources)                                                                           \
    "{'type': 'impedance', 'profile': 'wall', 'multi_turn': 'phasor', 'record_every': 4, "         \
    "'sources': [" sources "]}"
#define TRAVELLING                                                                                 \
    "{'type': 'travelling_wave', 'shunt_impedance': 1e4, 'frequency': 2e8, 'filling_time': 3e-8}"
#define PIPE "{'type': 'resistive_wall', 'radius': 0.02, 'conductivity': 1e6}"
#define INDUCTIVE "{'type': 'inductive', 'z_over_n': 1}"
#define LONG_TABLE "{'type': 'wake_table', 'time': [0, 1e-6, 3e-6], 'wake': [1e10, -4e9, 0]}"
#define WHOLE_TURN(bins)                                                                           \
    "{'type': 'profile', 'name': 'wall', 'bins': " #bins ", 'from': 0, 'to': 9.7e-7}"
#define SLOW_RF "{'type': 'rf_kick', 'harmonic': 1, 'voltage': 8e3, 'phase': 3.14}"
#define GRID(bins)                                                                                 \
    "{'type': 'profile', 'name': 'wall', 'bins': " #bins ", 'from': 0, 'to': 5e-7},"               \
    "{'type': 'impedance', 'profile': 'wall', 'sampling': 'points', 'multi_turn': 'grid', "        \
    "'wake_length': 2e-6, "                                                                        \
    "'sources': [{'type': 'resonator', 'shunt_impedance': 1e4, 'frequency': 5e6, "                 \
    "'quality_factor': 30}]}, {'type': 'rf_kick', 'harmonic': 1, 'voltage': 8e3, 'phase': 3.14}"
#define LONG_BUNCH DRAWN(3001, "", "'type': 'gaussian', 'sigma_dt': 4e-8")
#define LOOPS(keys)                                                                                \
    "{'type': 'beam_control', 'name': 'loops', 'radial_gain': 1e4, 'synchro_gain': 100, "          \
    "'delay': 2, 'record_every': 3" keys "}"
#define PHASE_LOOP ", 'profile': 'wall', 'phase_gain': 2000"
#define STEERED "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': 2e6, 'loop': 'loops'}"
#define LOADING(delay)                                                                             \
    "{'type': 'beam_loading', 'profile': 'wall', 'harmonic': 4620, 'r_over_q': 400, "              \
    "'quality_factor': 2e4, 'detuning': -2e3, 'feedback_gain': 10, 'feedback_delay': " #delay      \
    ", 'record_every': 2}"
#define FILTERS                                                                                    \
    ", 'phase_filter': {'poles': [5, 4000], 'zeros': [0]}, 'radial_filter': {'poles': [0], "       \
    "'zeros': [10]}"
#define DIGITAL                                                                                    \
    ", 'window': {'from': 1e-9, 'to': 3e-9, 'decay': 1e8}, 'detector': 'crossing', "               \
    "'advance': 'before', 'interval': 6e-5, 'first_turn': 2, 'frequency_gain': 0.2, "              \
    "'frequency_filter': {'poles': [900], 'last_input': -0.5, 'last_output': 0.3}"
#define CONTROLLED(cavity)                                                                         \
    "{'type': 'cavity_control', 'profile': 'wall', 'harmonic': 4620, 'delay': 2e-6, "              \
    "'integral_gain': 1e4, 'comb': {'gain': 8, 'bandwidth': 1e6}, 'record_every': 2, " cavity "}"
#define STANDING_WAVE                                                                              \
    "'r_over_q': 400, 'quality_factor': 2e4, 'gain': 10, 'phase_gain': 5, 'tuner': {'rate': 100, " \
    "'aim': 'half'}, 'max_power': 6.4e4"
#define TRAVELLING_WAVE "'shunt_impedance': 5e5, 'filling_time': 4.6e-7, 'detuning': -2e5"
#define SWEPT                                                                                      \
    "{'type': 'resonator', 'shunt_impedance': {'turn': [9, 9], 'value': [1e6, 0]}, "               \
    "'frequency': {'turn': [0, 20], 'value': [6e8, 6.001e8]}, 'quality_factor': 3e5}"
#define COMBED                                                                                     \
    "{'type': 'cavity_control', 'profile': 'wall', 'harmonic': 4620, "                             \
    "'comb': {'gain': 8}, 'feed_forward': 1, 'record_every': 2, " TRAVELLING_WAVE "}"
#define LIMITS                                                                                     \
    "{'type': 'cut', 'max_dt': 3.6e-9, 'min_dE': -5e7}, {'type': 'separatrix', 'every': 3, "       \
    "'points': 64}"
#define SNAPSHOT(particles)                                                                        \
    "{'type': 'snapshot', 'every': 5, 'points': 32, 'particles': " #particles "}"
#define SHAPED_RF                                                                                  \
    "{'type': 'barrier', 'voltage': 3e3, 'width': 1e-7, 'gap': 3e-7},"                             \
    "{'type': 'rf_waveform', 'time': [0, 3e-7, 6e-7, 9e-7], 'voltage': [0, 2e3, -2e3, 0]},"        \
    "{'type': 'rf_waveform', 'time': [0, 1e-7, 8e-7, 9e-7], 'voltage': [0, 1e3, -1e3, 0]},"        \
    "{'type': 'rf_kick', 'harmonic': 1, 'voltage': 8e3, 'noise': {'from': 1e3, 'to': 3e3, "        \
    "'rms': 0.01}, 'modulation': {'amplitude': 0.1, 'frequency': 2e3}}"

#define ALL_KINDS                                                                                  \
    "'limit', {'type': 'multipole', 'normal': [1e-4, 1e-3, 0.01, 1, 10], 'skew': [0, 1e-3], "      \
    "'angle': 1e-4, 'curvature': 0.01, 'shift_x': 1e-4},"                                          \
    "{'type': 'multipole', 'normal': [0, 0, 0, 0, 0, 0, 0, 0, 0, 1e6]}, {'type': 'dipole_edge', "  \
    "'k0': 0.01, 'angle': 0.01},"                                                                  \
    "{'type': 'octupole', 'length': 0.01, 'k3': 5, 'model': 'exact'}, {'type': 'straight', "       \
    "'length': 0.01, 'model': 'exact'},"                                                           \
    "{'type': 'bend', 'length': 0.01, 'angle': 1e-4, 'k1': 0.01, 'model': 'matrix', 'shift_y': "   \
    "1e-4, 'kicks': 1, 'integrator': 'uniform'},"                                                  \
    "{'type': 'aperture', 'max_x': 0.02}, {'type': 'aperture', 'max_y': 0.01, 'max_x': 0.03, "     \
    "'corner_x': 0.005},"                                                                          \
    "{'type': 'space_charge', 'intensity': 1e10, 'span': 10, 'sigma_x': 5e-3, 'sigma_y': 2e-3, "   \
    "'sigma_dt': 8e-9, 'center_dt': 0}"
#define SIX(item) item "," item "," item "," item "," item "," item
#define LENSES                                                                                     \
    "{'type': 'beam_beam', 'intensity': 1e11, 'charge': 1, 'sigma_x': 1e-3, 'sigma_y': 1e-3, "     \
    "'separation_x': 8e-3}, {'type': 'beam_beam', 'intensity': 1e10, 'charge': -1, 'sigma_x': "    \
    "2e-3, "                                                                                       \
    "'sigma_y': 1e-3, 'beta_x': 3, 'beta_y': 1, 'sigma_dt': 4e-10, 'center_dt': 2.5e-9, "          \
    "'slices': 3, "                                                                                \
    "'half_crossing_angle': 0.01, 'scale': {'turn': [0, 9], 'value': [0, 1]}},"                    \
    "{'type': 'crab_cavity', 'voltage': 1e4, 'harmonic': 4620, 'skew': [0, 0, 1e-3]},"             \
    "{'type': 'exciter', 'samples': [1, 0.2, -1], 'sampling_frequency': 1e9, 'duration': 1e-4, "   \
    "'normal': [1e-6, 1e-5]}, {'type': 'polygon_aperture', 'x': [-6e-3, 6e-3, 0], 'y': [-4e-3, "   \
    "-4e-3, 9e-3]},"                                                                               \
    "{'type': 'taylor_map', 'offset': [1e-6, 0, 0, 1e-7, 1e-4, 1e-7]},"                            \
    "{'type': 'taylor_map', 'second_order': [" SIX(                                                \
        SIX(SIX("1e-3"))) "]},"                                                                    \
                          "{'type': 'transverse_map', 'x': {'tune': 20.13, 'beta': 54}, 'y': "     \
                          "{'tune': 20.18, 'beta': "                                               \
                          "54}}"
#define CELLS(more)                                                                                \
    "{'type': 'position_monitor', 'particles': 20, 'every': 5}, {'repeat': 12, 'elements': "       \
    "['cell']}," more "," CAVITY
#define SMOOTH_BUNCH(particles)                                                                    \
    DRAWN(particles, "",                                                                           \
          "'type': 'gaussian_6d', 'sigma_dt': 4e-10, 'x': {'emittance': 2e-6, 'offset': 1e-4}, "   \
          "'y': {'emittance': 2e-6}")
#define HEAD_TAIL(shape, turns)                                                                    \
    "{'type': 'position_monitor'}, {'type': 'slices', 'bins': 30, 'from': 0, 'to': 5e-9, "         \
    "'record_every': 2},"                                                                          \
    "{'type': 'wake', 'slices': 'slices'" turns                                                    \
    ", 'sources': [{'type': 'transverse_wall', 'radius': 0.01, 'conductivity': 1e6, " shape "}]}," \
    "{'type': 'transverse_map', 'x': {'tune': 20.13, 'beta': 54, 'dispersion': 1, 'detuning_x': "  \
    "100}, 'y': {'tune': 20.18, 'beta': 54, 'chromaticity': -3}}," KICK "," DRIFT
#define SMOOTH_TRAIN(particles)                                                                    \
    DRAWN(particles, BATCHES(", 'turns': [0, 0, 0, 2]"),                                           \
          "'type': 'gaussian_6d', 'sigma_dt': 4e-10, 'x': {'emittance': 2e-6, 'offset': 1e-4}, "   \
          "'y': {'emittance': 2e-6}")
#define COUPLED_BUNCHES(bins, shape, turns)                                                        \
    "{'type': 'slices', 'bins': " #bins                                                            \
    ", 'from': 0, 'to': 4.9e-9, 'harmonic': 4620, 'record_every': 2},"                             \
    "{'type': 'position_monitor', 'slices': 'slices'},"                                            \
    "{'type': 'wake', 'slices': 'slices', 'turns': " #turns                                        \
    ", 'sources': [{'type': 'transverse_wall', "                                                   \
    "'radius': 0.01, 'conductivity': 1e6, 'shape': '" shape                                        \
    "'}, {'type': 'transverse_resonator', "                                                        \
    "'shunt_impedance': 1e9, 'frequency': 2e8, 'quality_factor': 1e4}]},"                          \
    "{'type': 'bunch_damper', 'slices': 'slices', 'x': {'damping_time': 20, 'beta': 54, 'tune': "  \
    "20.13}, "                                                                                     \
    "'y': {'damping_time': 50, 'beta': 54, 'coefficients': [1, -1], 'delay': 0}},"                 \
    "{'type': 'transverse_map', 'x': {'tune': 20.13, 'beta': 54}, 'y': {'tune': 20.18, 'beta': "   \
    "54}}," KICK "," DRIFT

/* The larger beams reach the GPU's kernels that hold several particles a thread. */
static const scenario scenarios[] = {
    {"ramp", LATTICE(SPS_RAMP, BUNCH(3001), KICK "," OFFSET_KICK "," DRIFT), 1000, false},
    {"ramp-large",
     LATTICE(SPS_RAMP, BUNCH(450001), KICK "," MOMENTS(17) "," SCATTER(scatter) "," DRIFT), 20,
     false},
    {"monitors",
     LATTICE(SPS_RAMP, BUNCH(3001),
             MOMENTS(1) "," KICK "," MOMENTS(7) "," FOUR(MOMENTS(5)) "," DRIFT),
     300, false},
    {"losses", LATTICE(SPS_RAMP, BUNCH(3001), KICK "," SCATTER(scatter) "," DRIFT "," MOMENTS(50)),
     400, false},
    {"stations",
     LATTICE(SPS_RAMP, BUNCH(1001),
             FOUR(STATION "," STATION) "," MOMENTS(20) "," FOUR(STATION "," STATION)),
     45, false},
    {"wake",
     LATTICE(SPS_RAMP, BUNCH(5003),
             WAKE(100) "," KICK "," MOMENTS(3) "," SCATTER(scatter) "," DRIFT),
     300, false},
    {"wake-large",
     LATTICE(SPS_RAMP, BUNCH(450001), MOMENTS(1) "," WAKE(256) "," KICK "," LINEAR_DRIFT), 8,
     false},
    {"wake-larger", LATTICE(SPS_RAMP, BUNCH(2000003), WAKE(512) "," KICK "," MOMENTS(2) "," DRIFT),
     5, false},
    {"two-wakes",
     LATTICE(SPS_RAMP, BUNCH(5003),
             IMPEDANCE(RINGING) "," KICK "," WAKE(
                 64) ", {'type': 'damper', 'middle': 2.5e-9, 'gain': 0.01, 'every': 2}," DRIFT),
     100, false},
    {"train", LATTICE(SPS, TRAIN(450001), LONG_PROFILE "," IMPEDANCE(RINGING) "," KICK "," DRIFT),
     6, true},
    {"cufft",
     LATTICE(
         SPS, TRAIN(12001),
         "{'type': 'profile', 'name': 'wall', 'bins': 800003, 'from': 0, 'to': 1.7e-7}," IMPEDANCE(
             RINGING) "," KICK "," DRIFT),
     4, true},
    {"wide-wake",
     LATTICE(SPS_RAMP, BUNCH(20001),
             PROFILE(1501) "," IMPEDANCE(RESONATOR) "," KICK "," SNAPSHOT(3000) "," DRIFT),
     12, true},
    {"wakes-at-stations",
     LATTICE(SPS_RAMP, BUNCH(20001),
             MOMENTS(1) ", {'repeat': 16, 'elements': [" PROFILE(90) "," IMPEDANCE(
                 RESONATOR) "," STATION "]}," SNAPSHOT(3000)),
     7, false},
    {"radiation",
     LATTICE(SPS_RAMP, BUNCH(3001),
             KICK "," DRIFT ", {'type': 'synchrotron_radiation', 'bending_radius': 1e-6}"),
     200, false},
    {"periodic", LATTICE(PERIODIC, COASTING("parabolic"), SHAPED_RF "," DRIFT), 60, false},
    {"periodic-loop",
     LATTICE(PERIODIC, COASTING("gaussian"),
             LOOPS("") ", {'type': 'rf_kick', 'harmonic': 1, 'voltage': 8e3, 'loop': "
                       "'loops'}," LINEAR_DRIFT),
     40, false},
    {"limits",
     LATTICE(SPS_RAMP, DRAWN(3001, "'offset_dE': 4e7,", "'type': 'thermal', 'sigma_dt': 0.5e-9"),
             SNAPSHOT(50) "," KICK "," DRIFT "," LIMITS),
     60, false},
    {"limits-large", LATTICE(SPS_RAMP, BUNCH(450001), SNAPSHOT(3000) "," KICK "," DRIFT "," LIMITS),
     6, false},
    {"loops",
     LATTICE(SPS_RAMP, DRAWN(3001, "'offset_dt': 2e-10,", BINOMIAL),
             PROFILE(64) "," LOOPS(PHASE_LOOP) "," SNAPSHOT(20) "," STEERED "," DRIFT "," LIMITS),
     60, false},
    {"loaded-cavity",
     LATTICE(SPS_RAMP,
             DRAWN(3001, "",
                   "'type': 'measured', 'dt': [0, 5e-10, 1e-9, 1.5e-9, 2e-9], "
                   "'density': [0, 3, 4, 3, 0]"),
             PROFILE(64) "," LOADING(2e-6) "," KICK "," DRIFT),
     40, false},
    {"loaded-train",
     LATTICE(SPS_RAMP, TRAIN(6001),
             WINDOWS(200, "") "," LOOPS(PHASE_LOOP) "," LOADING(0) "," STEERED "," DRIFT),
     20, false},
    {"digital-loops",
     LATTICE(SPS_RAMP, DRAWN(3001, "", BINOMIAL),
             PROFILE(64) "," LOOPS(PHASE_LOOP DIGITAL) "," STEERED "," DRIFT),
     20, false},
    {"controlled-cavity",
     LATTICE(SPS_RAMP, DRAWN(3001, BATCHES(""), BINOMIAL),
             WINDOWS(64, "") "," LOOPS(PHASE_LOOP FILTERS) "," CONTROLLED(STANDING_WAVE) "," STEERED
                                                                                         "," DRIFT),
     40, false},
    {"controlled-travelling-wave",
     LATTICE(SPS_RAMP, TRAIN(6001),
             WINDOWS(64, "") "," CONTROLLED(TRAVELLING_WAVE) "," KICK "," DRIFT),
     20, false},
    {"combed-travelling-wave",
     LATTICE(SPS_RAMP, TRAIN(6001), WINDOWS(64, "") "," COMBED "," KICK "," DRIFT), 20, false},
    {"grid", LATTICE(BOOSTER("'momentum': 2e9"), LONG_BUNCH, GRID(100) "," DRIFT), 40, false},
    {"grid-by-fft", LATTICE(BOOSTER("'momentum': 2e9"), LONG_BUNCH, GRID(5000) "," DRIFT), 6, true},
    {"phasors",
     LATTICE(SPS_RAMP, BUNCH(3001),
             "{'type': 'profile', 'name': 'wall', 'bins': 50, 'from': 0, 'to': 5e-9, 'weights': "
             "'linear', 'follows_rf': true, 'record_every': 3}, {'type': 'bunch_length', "
             "'profile': 'wall'}," PHASORS(RINGING "," RESONATOR) "," KICK "," DRIFT),
     40, false},
    {"moving-resonator",
     LATTICE(SPS_RAMP, TRAIN(6001),
             WINDOWS(64, "") "," IMPEDANCE(RESONATOR "," SWEPT) "," KICK "," DRIFT),
     20, false},
    {"windows",
     LATTICE(SPS_RAMP, DRAWN(4001, BATCHES(", 'intensities': [1, 2, 3, 2]"), BINOMIAL),
             WINDOWS(25, "") "," OF_BUNCHES "," PHASORS(RINGING) "," KICK "," DRIFT),
     40, false},
    {"windows-large",
     LATTICE(SPS_RAMP, TRAIN(450001),
             WINDOWS(200, ", 'weights': 'linear'") "," OF_BUNCHES "," PHASORS(
                 RINGING "," TRAVELLING) "," KICK "," DRIFT),
     4, false},
    {"windows-at-points",
     LATTICE(SPS_RAMP, TRAIN(6001),
             WINDOWS(25, "") "," AT_POINTS(RINGING "," TRAVELLING) "," KICK "," DRIFT),
     10, false},
    {"windows-with-a-wall",
     LATTICE(SPS_RAMP, TRAIN(6001),
             WINDOWS(40, "") "," IMPEDANCE(PIPE "," INDUCTIVE) "," KICK "," DRIFT),
     20, false},
    {"long-table",
     LATTICE(BOOSTER("'momentum': 2e9"), LONG_BUNCH,
             WHOLE_TURN(60) "," IMPEDANCE(LONG_TABLE) "," SLOW_RF "," DRIFT),
     20, false},
    {"periodic-wake",
     LATTICE(PERIODIC, COASTING("gaussian"),
             WHOLE_TURN(60) "," IMPEDANCE(PIPE "," LONG_TABLE) "," SLOW_RF "," DRIFT),
     20, false},
    {"head-tail-at-points",
     LATTICE(SPS_RAMP, SMOOTH_BUNCH(3001),
             HEAD_TAIL("'shape': 'vertical_plates'", ", 'turns': 3, 'sampling': 'points'")),
     10, false},
    {"head-tail-remembered",
     LATTICE(SPS_RAMP, SMOOTH_BUNCH(3001),
             HEAD_TAIL("'shape': 'vertical_plates'}, {'type': 'resonator', 'shunt_impedance': 1e5, "
                       "'frequency': 2e8, 'quality_factor': 1e5",
                       "")),
     20, false},
    {"injections",
     LATTICE(SPS_RAMP, DRAWN(4001, BATCHES(", 'turns': [0, 3, 17, 100]"), BINOMIAL),
             WINDOWS(16, "") "," OF_BUNCHES "," IMPEDANCE(TRAVELLING) "," KICK "," LINEAR_DRIFT),
     40, false},
    {"injections-alone",
     LATTICE(SPS_RAMP, DRAWN(4001, BATCHES(", 'turns': [2, 31]"), BINOMIAL),
             KICK "," LINEAR_DRIFT "," MOMENTS(20)),
     60, false},
    {"space-charge",
     LATTICE(SYNCHROTRON_RAMP ", " MAGNETS ", 'spread': {'count': 12, 'element': {'type': "
                              "'space_charge', 'follow': true}}",
             DRAWN(1001, "",
                   "'type': 'gaussian_6d', 'sigma_dt': 8e-9, 'x': {'emittance': 2e-6, 'offset': "
                   "1e-3}, 'y': {'emittance': 2e-6}"),
             CELLS("'limit', {'type': 'space_charge', 'span': 1}")),
     4, false},
    {"space-charge-grid",
     LATTICE(SYNCHROTRON_RAMP ", " MAGNETS ", 'spread': {'count': 12, 'element': {'type': "
                              "'space_charge_grid', 'cells': [12, 10, 9]}}",
             BUNCH_6D(1001), CELLS("'limit'")),
     2, true},
    {"space-charge-grid-3d",
     LATTICE(SPS_RAMP, SMOOTH_BUNCH(17001),
             "{'type': 'space_charge_grid', 'span': 6911, 'solver': '3d', 'cells': [10, 12, 9], "
             "'half_width_x': 5e-3}, {'type': 'transverse_map', 'x': {'tune': 20.13, 'beta': 54}, "
             "'y': {'tune': 20.18, 'beta': 54}}," KICK "," DRIFT),
     3, true},
    {"space-charge-train",
     LATTICE(SPS_RAMP,
             DRAWN(2001, BATCHES(", 'intensities': [1, 2, 3, 2]"),
                   "'type': 'gaussian_6d', 'sigma_dt': 4e-10, 'x': {'emittance': 2e-6}, 'y': "
                   "{'emittance': 1e-6}"),
             WINDOWS(2, "") ", {'type': 'space_charge', 'follow': true, 'profile': 'wall', 'span': "
                            "6911}, {'type': 'transverse_map', 'x': {'tune': 20.13, 'beta': 54}, "
                            "'y': {'tune': 20.18, 'beta': 54}}," KICK "," DRIFT),
     8, false},
    {"lenses", LATTICE(SPS_RAMP, SMOOTH_BUNCH(1001), LENSES "," KICK "," DRIFT), 12, false},
    {"magnets", LATTICE(SYNCHROTRON_RAMP ", " MAGNETS, BUNCH_6D(1001), CELLS(ALL_KINDS)), 12,
     false},
    /* Radiation reads the buffer in which the decapole keeps its strengths. */
    {"guests",
     LATTICE(
         "'ring': {'particle': 'electron', 'momentum': 2e9, 'radiation': 'mean'}",
         DRAWN(1001, "",
               "'type': 'gaussian_6d', 'sigma_dt': 1e-14, 'sigma_dE': 1e7, "
               "'x': {'emittance': 2e-3, 'beta': 5}, 'y': {'emittance': 1e-3, 'beta': 5}"),
         MOMENTS(1) ", {'type': 'multipole', 'radiating_length': 0.2, "
                    "'normal': [0, 0.1, 0, 0, 1e3]}, {'type': 'straight', 'length': 2},"
                    "{'type': 'multipole', 'normal': [0, -0.1]}, {'type': 'straight', 'length': 2},"
                    "{'type': 'cavity', 'harmonic': 1, 'voltage': 4e3}"),
     12, false},
    {"magnets-large",
     LATTICE(SYNCHROTRON_RAMP ", " MAGNETS, BUNCH_6D(410001),
             "'cell', {'repeat': 2, 'elements': ['cell', 'limit']}, {'type': 'cavity', 'harmonic': "
             "1, 'voltage': 4e4}"),
     2, false},
    {"pick-ups",
     LATTICE(SYNCHROTRON_RAMP ", " MAGNETS, BUNCH_6D(1001),
             "{'repeat': 12, 'elements': ['cell', 'limit', {'type': 'transverse_damper', 'x': "
             "{'damping_time': 300}}]}, {'type': 'position_monitor', 'every': 2}," CAVITY),
     6, false},
    {"head-tail",
     LATTICE(SPS_RAMP, SMOOTH_BUNCH(3001), HEAD_TAIL("'shape': 'vertical_plates'", ", 'turns': 3")),
     30, false},
    {"head-tail-large", LATTICE(SPS, SMOOTH_BUNCH(450001), HEAD_TAIL("'shape': 'round'", "")), 4,
     false},
    {"coupled-bunches",
     LATTICE(SPS_RAMP, SMOOTH_TRAIN(3001), COUPLED_BUNCHES(30, "vertical_plates", 3)), 12, false},
    {"coupled-bunches-large",
     LATTICE(SPS, SMOOTH_TRAIN(450001), COUPLED_BUNCHES(200, "round", 'auto')), 4, false},
    {"expressions",
     LATTICE(SPS_RAMP, BUNCH(3001),
             "{'type': 'expression', 'dE': '1e5 * sin(2e9 * dt)^3 - dE / 1e4'}," KICK
             ", {'type': 'expression', 'dt': '1e-20 * abs(dE)^0.9'}," DRIFT),
     100, false},
    {"odd-builds",
     LATTICE(SPS, BUNCH(2001), KICK "," SCATTER(sealed) "," SCATTER(source_only) "," DRIFT), 30,
     false},
    {"whole-beam",
     LATTICE(SPS, BUNCH(2001),
             KICK ", {'type': 'recenter', 'share': 0.01}," SCATTER(scatter) "," DRIFT),
     30, false},
    {"own-kernel",
     LATTICE(SPS, BUNCH(2001),
             KICK ", {'type': 'recenter', 'share': 0.01, 'own_kernel': true}," DRIFT),
     30, false},
};

typedef enum { AT_ONCE, IN_CHUNKS, BY_ELEMENT } cutting;

static void track_cut(kd_tracker *tracker, int64_t turns, cutting how)
{
    const int64_t elements = kd_tracker_get_element_count(tracker);
    if (how == IN_CHUNKS) {
        track(tracker, 1);
        OK(kd_tracker_track_range(tracker, (kd_position){1, 0}, (kd_position){MAX(turns / 3, 1), 2},
                                  &last_error));
        track(tracker, turns > 2);
        OK(kd_tracker_track_range(tracker, kd_tracker_get_position(tracker),
                                  (kd_position){turns, 0}, &last_error));
    }
    for (int64_t step = 0; how == BY_ELEMENT && step < MIN(turns, 12) * elements; step++) {
        const kd_position to = {step / elements, step % elements + 1};
        if (kd_tracker_can_stop_at(tracker, to.element))
            OK(kd_tracker_track_range(tracker, kd_tracker_get_position(tracker), to, &last_error));
    }
    track(tracker, turns - kd_tracker_get_position(tracker).turn);
}

/* Every column, the losses and all records, one after the other. */
static GArray *outcome(const scenario *test, const setting *where, cutting how)
{
    g_autoptr(kd_tracker) tracker = start(test->text, where);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    track_cut(tracker, test->turns, how);
    GArray *all = g_array_new(FALSE, FALSE, sizeof(double));
    const int64_t count = kd_tracker_get_particle_count(tracker);
    for (size_t c = 0; kd_tracker_get_column(tracker, c); c++) {
        g_autofree double *values = column(tracker, kd_tracker_get_column(tracker, c));
        g_array_append_vals(all, values, (guint)count);
    }
    g_autofree int64_t *losses = g_new(int64_t, 2 * count);
    OK(kd_tracker_read_losses(tracker, 0, count, losses, losses + count, &last_error));
    for (int64_t i = 0; i < count; i++) {
        const double record = (double)(100 * losses[i] + losses[count + i]);
        g_array_append_val(all, record);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(records.of); i++)
        g_array_append_vals(all, records.of[i]->data, records.of[i]->len);
    return all;
}

static void assert_same(const GArray *expected, const scenario *test, const setting *where,
                        cutting how)
{
    g_autoptr(GArray) got = outcome(test, where, how);
    g_assert_cmpuint(got->len, ==, expected->len);
    for (guint i = 0; i < got->len; i++)
        if (memcmp(got->data + i * sizeof(double), expected->data + i * sizeof(double),
                   sizeof(double)) != 0)
            g_error("on %s (unfused %d, threads %d, precision %d, cutting %d), value %u of %u is "
                    "%.17g, not %.17g",
                    where->device, where->unfused, where->threads, where->precision, how, i,
                    got->len, g_array_index(got, double, i), g_array_index(expected, double, i));
}

static void on_the_cpu(const void *data)
{
    if (strstr(g_test_get_path(), "-large") && skipped_under_sanitizers())
        return;
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        setting where = {.device = "cpu", .threads = 1, .precision = precision};
        g_autoptr(GArray) expected = outcome(data, &where, AT_ONCE);
        where.threads = 2;
        g_setenv("KICKDRIFT_SIMD", "avx2", TRUE);
        assert_same(expected, data, &where, IN_CHUNKS);
        where.threads = 7;
        g_setenv("KICKDRIFT_SIMD", "baseline", TRUE);
        assert_same(expected, data, &where, BY_ELEMENT);
        g_unsetenv("KICKDRIFT_SIMD");
    }
}

static void assert_near(const scenario *test, const GArray *a, const GArray *b, double tolerance)
{
    const int64_t count = g_ascii_strtoll(strchr(strstr(test->text, "'particles'"), ' '), NULL, 10);
    for (int64_t c = 0; c < 2; c++) {
        const double *x = &g_array_index(a, double, c *count),
                     *y = &g_array_index(b, double, c *count);
        /* The first particles are all in the first bunch. */
        const double spread = sqrt((double)covariance_of(x, x, c ? count : 1000));
        for (int64_t i = 0; i < count; i++)
            g_assert_cmpfloat_with_epsilon(x[i], y[i], tolerance * spread);
    }
}

static void on_the_gpu(const void *data)
{
    const scenario *test = data;
    if (skipped_without_gpu())
        return;
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        setting where = {.device = "cpu", .precision = precision};
        g_autoptr(GArray) cpu = outcome(test, &where, AT_ONCE);
        where.device = "cuda";
        g_autoptr(GArray) gpu = test->by_fft ? outcome(test, &where, AT_ONCE) : g_array_ref(cpu);
        if (test->by_fft)
            assert_near(test, cpu, gpu, precision == KD_PRECISION_DOUBLE ? 1e-12 : 1e-3);
        for (cutting how = AT_ONCE; how <= BY_ELEMENT; how++)
            assert_same(gpu, test, &where, how);
        where.unfused = true;
        assert_same(gpu, test, &where, IN_CHUNKS);
    }
}

/* With no GPU this is all that can be asked of the generated kernels. */
static void fused_kernels_compile(const void *data)
{
    g_autoptr(kd_lattice) lattice = parse(((const scenario *)data)->text);
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        g_autoptr(kd_tracker) tracker =
            open_tracker(lattice, &(setting){.device = "cpu", .precision = precision});
        g_autofree char *text = NULL;
        OK(text = kd_tracker_describe(tracker, &last_error));
        if (strstr(text, "without the CUDA Toolkit") || strstr(text, "not checked")) {
            g_assert_null(g_getenv("KICKDRIFT_REQUIRE_NVRTC"));
            g_test_skip("no NVRTC");
            return;
        }
        assert_mentions(text, "the fused passes compile");
    }
}

static bool stop(void *user, int64_t turns_done)
{
    (void)user, (void)turns_done;
    return false;
}

static void cancel_and_go_on(const setting *where)
{
    g_autoptr(kd_tracker) whole = start(scenarios[0].text, where),
                          broken = start(scenarios[0].text, where);
    g_autoptr(kd_error) error = NULL;
    track(whole, 1000);
    kd_tracker_on_progress(broken, stop, NULL);
    g_assert_false(kd_tracker_track(broken, 1000, &error));
    g_assert_cmpint(kd_error_get_kind(error), ==, KD_ERROR_CANCELLED);
    const int64_t done = kd_tracker_get_position(broken).turn;
    g_assert_true(done > 0 && done < 1000);
    kd_tracker_on_progress(broken, NULL, NULL);
    track(broken, 1000 - done);
    g_autofree double *a = column(whole, "dE"), *b = column(broken, "dE");
    g_assert_cmpmem(a, 3001 * sizeof *a, b, 3001 * sizeof *b);
}

/* A range that starts late has the programs and the accumulated RF phase of its own turn. */
static void start_anywhere(const setting *where)
{
    g_autoptr(kd_tracker) whole = start(scenarios[0].text, where);
    OK(kd_tracker_track_range(whole, (kd_position){0, 0}, (kd_position){700, 1}, &last_error));
    g_autofree double *dt = column(whole, "dt"), *dE = column(whole, "dE");
    g_autoptr(kd_tracker) late = start_with(scenarios[0].text, where, 3001, dt, dE);
    track(whole, 50);
    OK(kd_tracker_track_range(late, (kd_position){700, 1}, (kd_position){750, 1}, &last_error));
    g_autofree double *a = column(whole, "dE"), *b = column(late, "dE");
    g_assert_cmpmem(a, 3001 * sizeof *a, b, 3001 * sizeof *b);
}

/* In this program the library reads this clock instead of GLib's. Unless 0, a test's time rules. */
static int64_t pretended_microseconds;

gint64 g_get_monotonic_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return pretended_microseconds ?: now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

static bool dawdle(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    (void)user, (void)monitor, (void)turn, (void)time, (void)values;
    pretended_microseconds += 12000;
    return true;
}

static bool note_cut(void *user, int64_t turns_done)
{
    GArray *cuts = user;
    g_array_append_val(cuts, turns_done);
    return cuts->len < 3;
}

/* So that a signal is heard in time, however heavy the stages. The second is planned before. */
static void slow_stretches_shorten(void)
{
    g_autoptr(kd_tracker) tracker =
        start(LATTICE(SPS, BUNCH(100), "{'type': 'moments'}," KICK "," DRIFT), &on_cpu);
    g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    kd_tracker_on_record(tracker, dawdle, NULL);
    kd_tracker_on_progress(tracker, note_cut, cuts);
    pretended_microseconds = 1;
    g_assert_false(kd_tracker_track(tracker, 100000, NULL));
    pretended_microseconds = 0;
    const int64_t *turn = (const int64_t *)(void *)cuts->data;
    g_assert_cmpint(turn[2] - turn[1], ==, 20); /* of 12 ms each, in a quarter of a second */
    g_assert_cmpint(turn[2] - turn[1], <=, turn[0] / 2);
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/bits/slow-stretches", slow_stretches_shorten);
    const struct {
        const char *name;
        GTestDataFunc test;
    } kinds[] = {{"cpu", on_the_cpu}, {"gpu", on_the_gpu}, {"compile", fused_kernels_compile}};
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++)
        for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
            g_autofree char *path =
                g_strdup_printf("/bits/%s/%s", scenarios[i].name, kinds[kind].name);
            /* Its kernels are slow to compile, and the small train's have the same sums. */
            if (g_str_equal(path, "/bits/coupled-bunches-large/compile"))
                continue;
            if (kinds[kind].test == on_the_gpu || !g_str_equal(scenarios[i].name, "cufft"))
                g_test_add_data_func(path, &scenarios[i], kinds[kind].test);
        }
    add_device_test("/bits/cancel", cancel_and_go_on);
    add_device_test("/bits/start-anywhere", start_anywhere);
}
