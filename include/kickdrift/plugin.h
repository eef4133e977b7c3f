/* The element ABI: everything that the host part of a plugin needs.
 *
 * A plugin links against nothing of Kickdrift's. It exports one table, kd_plugin, and receives
 * services through kd_setup. Structs that open with their size only grow at their end, as do
 * kd_buffer, kd_transform and kd_rf, which the core owns. The others never change: what they lack
 * comes as a new service or trait.
 *
 * kickdrift-build-plugin compiles the plugin's C file once for each precision, so everything in
 * it but the table is static. Trackers may run in several threads: keep no global state.
 */
#ifndef KICKDRIFT_PLUGIN_H
#define KICKDRIFT_PLUGIN_H

#include <kickdrift/reference.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KD_ABI_VERSION 1

typedef struct kd_plugin kd_plugin;
typedef struct kd_setup kd_setup;
typedef struct kd_code kd_code;

/* ---- Parameters: the core checks them and stores them in the plugin's own struct, `self`. ---- */

typedef enum kd_type {
    KD_NUMBER,  /* double; NaN if optional and absent */
    KD_PROGRAM, /* double, which the core sets before each call of `turn`; read it there */
    KD_INTEGER, /* int64_t; or KD_WORD of an index into `words`, if it has any */
    KD_BOOLEAN, /* bool */
    KD_CHOICE,  /* int, an index into `words` */
    KD_TEXT,    /* const char *; NULL if optional and absent */
    KD_NUMBERS, /* kd_numbers; a lone number is a list of one */
    KD_OBJECT,  /* a struct described by `members` */
    KD_TABLE,   /* kd_table of the columns `words`, the first increasing: a file, or a list each */
    KD_SOURCES, /* kd_sources */
    KD_PROGRAMS /* kd_programs: an object of numbers or programs, under names of the user's choice
                 */
} kd_type;

/* The values that a number, or each number of a list or program, may take. */
typedef struct kd_range {
    enum { KD_RANGE_ANY, KD_RANGE_ABOVE, KD_RANGE_AT_LEAST, KD_RANGE_BETWEEN } kind;
    double low, high;
} kd_range;

/* clang-format off */
#define KD_ABOVE(low) {KD_RANGE_ABOVE, (low), 0}
#define KD_AT_LEAST(low) {KD_RANGE_AT_LEAST, (low), 0}
#define KD_BETWEEN(low, high) {KD_RANGE_BETWEEN, (low), (high)}
/* clang-format on */

typedef struct kd_parameter {
    const char *name; /* NULL ends a list of parameters */
    size_t offset;
    kd_type type;
    bool unordered; /* a table's rows are a list of things, in any order, and one is enough */
    bool sparse;    /* a table needs only its first column and one other; the rest are then NULL */
    const char *unit;
    const char *help;     /* one line */
    const char *fallback; /* the default, as JSON; with neither this nor `absent` it is required */
    const char *absent;   /* makes it optional, and says in words what leaving it out means */
    kd_range range;
    const char *const *words; /* ends with NULL */
    const struct kd_parameter *members;
    const void *reserved[3]; /* NULL */
} kd_parameter;

/* Opens a kd_parameter whose key is the name of a member of `self_type`. */
#define KD_PARAMETER(self_type, member, kind)                                                      \
    .name = #member, .offset = offsetof(self_type, member) + KD_FITS(self_type, member, kind),     \
    .type = (kind)

/* 0, if it compiles: the member has the C type that kd_type names for that kind. */
/* clang-format off */
#define KD_FITS(self_type, member, kind)                                                           \
    0 * sizeof(struct {                                                                            \
        _Static_assert((kind) == KD_OBJECT || _Generic(((self_type *)0)->member,                   \
            double: (kind) == KD_NUMBER || (kind) == KD_PROGRAM, int64_t: (kind) == KD_INTEGER,    \
            bool: (kind) == KD_BOOLEAN, int: (kind) == KD_CHOICE, unsigned: (kind) == KD_CHOICE,   \
            const char *: (kind) == KD_TEXT, kd_numbers: (kind) == KD_NUMBERS,                     \
            kd_table: (kind) == KD_TABLE, kd_sources: (kind) == KD_SOURCES,                        \
            kd_programs: (kind) == KD_PROGRAMS, default: 0),                                       \
            #member " has the wrong C type; a number or program is double, an integer int64_t");   \
        char unused;                                                                               \
    })
/* clang-format on */

#define KD_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define KD_WORD(index) (INT64_MIN + (index))

typedef struct kd_numbers {
    int64_t count;
    const double *values;
} kd_numbers;

typedef struct kd_programs {
    int64_t count;
    const char *const *names;
    const double *values; /* which the core sets before each turn */
} kd_programs;

/* Its parameter's `unit` has one for each column, as in "s, V/C". A table brings its columns'
 * names, "columns" and "scale" as keys into its object, so a second one needs a KD_OBJECT of its
 * own. */
typedef struct kd_table {
    int64_t rows; /* 0 if optional and absent */
    const double *const *columns;
} kd_table;

typedef struct kd_source {
    const kd_plugin *plugin;
    const void *self;
} kd_source;

typedef struct kd_sources {
    int64_t count;
    const kd_source *items;
} kd_sources;

/* A column of a table at `x` of its first column: linear between rows, 0 outside them. */
static inline double kd_table_at(const kd_table *table, int column, double x)
{
    const double *xs = table->columns[0], *ys = table->columns[column];
    int64_t low = 0, high = table->rows - 1;
    if (!(x >= xs[low] && x < xs[high]))
        return x == xs[high] ? ys[high] : 0;
    while (high - low > 1) {
        const int64_t middle = low + (high - low) / 2;
        if (xs[middle] <= x)
            low = middle;
        else
            high = middle;
    }
    return ys[low] + (ys[high] - ys[low]) / (xs[high] - xs[low]) * (x - xs[low]);
}

/* ---- What `create` works with ---- */

/* Equal bins of dt, in one window or in the same window of each filled bucket. */
typedef struct kd_windows {
    int64_t count;          /* 0 for a single window that stands still */
    const int64_t *buckets; /* increasing; window k starts at from + buckets[k] pitch */
    double pitch;           /* s, of a bucket */
    double period;          /* s; from, to and pitch stretch by the revolution period over this */
} kd_windows;

/* An array that the core keeps on the tracking device. Elements talk only through buffers. */
typedef struct kd_buffer {
    int64_t length;  /* items */
    void *initial;   /* its first contents: zeros, which `create` may change */
    double from, to; /* s; the span of dt that it covers, if its owner sets one */
    kd_windows windows;
    int64_t every;      /* turns between its refreshes, if its owner says so; otherwise 0 */
    const char *unused; /* if set, the user is warned in these words when no element uses it */

    /* Since 1.1 */
    bool shared;   /* its counts share each particle between the two nearest bins */
    bool constant; /* nothing writes it after `create`, so no checkpoint holds it */
} kd_buffer;

/* By how much a buffer's times have stretched since turn 0. */
static inline double kd_stretch(const kd_buffer *buffer, const kd_reference *reference)
{
    return buffer->windows.count > 0 ? reference->period / buffer->windows.period : 1;
}

/* A part of a monitor's record. */
typedef struct kd_field {
    const char *name; /* NULL ends a list of fields */
    const char *unit;
    int64_t length; /* of a list of values; 0 for a single one */
} kd_field;

/* Makes a record, its fields one after the other, from a copy of a buffer and the kd_constants of
 * that turn. It runs later and on the host, so it must not read programs. */
typedef void (*kd_record_function)(const void *self, const void *constants, const void *contents,
                                   double *values);

/* An inverse FFT with its own memory, for `create` or as scratch for `turn`. */
typedef struct kd_transform {
    int64_t size;
    double *values; /* size/2 + 1 pairs: the real and imaginary parts of a spectrum S */
    /* Replaces them by the real signal, (1/size) sum_l S[l] exp(2 pi i j l/size). */
    void (*run)(const struct kd_transform *transform);
} kd_transform;

/* The RF elements of one frequency: they add amplitude sin(2 pi frequency dt + phase) to dE. */
typedef struct kd_wave {
    double frequency; /* Hz */
    double amplitude; /* eV, at least 0 */
    double phase;     /* rad */
    double advance;   /* s a turn that it moves along dt */
} kd_wave;

/* All RF elements as they are in this turn, gathered phases included. For `turn`; and for
 * `review`, without those phases. */
typedef struct kd_rf {
    double (*gain)(const struct kd_rf *rf, double dt); /* eV a turn */
    double (*demand)(const struct kd_rf *rf);          /* eV a turn, of the ramp and radiation */
    double (*period)(const struct kd_rf *rf);          /* s after which the gain repeats */
    /* Within 0.1% of that frequency, or with NaN the strongest; all 0 if there is none. */
    kd_wave (*wave)(const struct kd_rf *rf, double frequency);
    /* The gain at dt = from + k step, many times faster than one by one. */
    void (*sample)(const struct kd_rf *rf, double from, double step, int64_t count, double *gain);
    /* Whether an RF element is within 0.1% of that frequency, whatever its voltage. */
    bool (*has)(const struct kd_rf *rf, double frequency);
} kd_rf;

/* A look ahead at one turn of the run. */
typedef struct kd_review {
    size_t size;
    const kd_reference *reference; /* at its start, with no weight */
    int64_t namesakes;             /* other elements of the lattice that have this type */
    /* As kd_setup.warn. The core adds the turn, and reviews the element no further. */
    void (*warn)(struct kd_review *review, const char *key, const char *format, ...)
        __attribute__((format(printf, 3, 4)));
} kd_review;

/* One bunch of the lattice's beam. The times are set for distributions only. */
typedef struct kd_bunch {
    int64_t bucket;
    int64_t turn; /* of its injection */
    int64_t first, particles;
    double place;  /* s from the first bucket in turn 0 to its own in its turn */
    double dt, dE; /* s, eV: `place` and its offsets, to add to a bunch in the first bucket */
} kd_bunch;

/* A line density, linear between its points and 0 outside them. */
typedef struct kd_line {
    double from, step; /* s */
    int64_t points;
    const double *density; /* macroparticles a second */
} kd_line;

/* A term Re((real + i imaginary) exp((i omega - decay) t)) of a wake, for t > 0. */
typedef struct kd_mode {
    double real, imaginary; /* V/C */
    double omega, decay;    /* 1/s */
} kd_mode;

/* The whole beam, for a stage that does its own looping. Valid during the call. */
typedef struct kd_beam_view {
    size_t size;
    int64_t count;
    int64_t turn;
    void *const *columns;  /* arrays of kd_real, in the order of KD_COLUMNS */
    void *const *buffers;  /* in the order of KD_BUFFERS */
    const int64_t *state;  /* NULL, or above 0 while a particle lives; a lost one must not move */
    const void *constants; /* this turn's kd_constants, on the host, without buffer pointers */
    void *stream;          /* the CUstream to work on, for `on_device` */
    /* Launches a KD_KERNEL of this plugin on `stream`, with arguments as for cuLaunchKernel. */
    bool (*launch)(const struct kd_beam_view *view, const char *kernel, unsigned blocks,
                   unsigned threads, void **arguments);
} kd_beam_view;

/* Returns false to fail the run. */
typedef bool (*kd_beam_function)(const void *self, const kd_beam_view *view);

/* A bucket, from the voltage of all RF elements. */
typedef struct kd_bucket {
    double center;      /* s, the stable dt */
    double rf_period;   /* s, of the strongest RF system */
    double advance;     /* s a turn that the bucket moves */
    double half_height; /* eV */
    double area;        /* eV s */
    double tune;        /* of small synchrotron oscillations */
    double detail;      /* s, the shortest period or finest feature of the RF */
    bool holds_ramp;    /* if not, the rest is for the same RF without acceleration */
} kd_bucket;

/* What one element does to a particle at a given dt, as far as its traits tell. */
typedef struct kd_effect {
    double energy_gain; /* eV added to dE, the reference's step taken off */
    double slip;        /* s added to dt for each eV of dE, at the energy of the first arc */
} kd_effect;

/* Small oscillations at the start of the lattice. The coordinates are x, px, y, py, dt and dE. */
typedef struct kd_oscillations {
    double orbit[6];
    double dispersion[4]; /* of the orbit, for 1 eV of dE */
    /* What mode k (horizontal, vertical, longitudinal) adds to a coordinate, at two phases a
     * quarter period apart, in columns 2k and 2k + 1. Times unit normal numbers, they make a beam
     * with an rms emittance of 1 m. */
    double modes[6][6];
    bool bunched; /* if not, there is no third mode, and the others leave dt and dE alone */
} kd_oscillations;

/* The parts of a wake between slices. The kick is along the first axis named, for an offset along
 * the last: the source's in a dipolar part, and the particle's own in a quadrupolar one. */
typedef enum kd_wake_part {
    KD_LONGITUDINAL,
    KD_CONSTANT_X,
    KD_CONSTANT_Y,
    KD_DIPOLE_X,
    KD_DIPOLE_Y,
    KD_DIPOLE_XY,
    KD_DIPOLE_YX,
    KD_QUADRUPOLE_X,
    KD_QUADRUPOLE_Y,
    KD_QUADRUPOLE_XY,
    KD_QUADRUPOLE_YX
} kd_wake_part;

/* The host's services, valid during `create`. A service that fails records the error and returns
 * false or NULL; so does every later one. Stages run in the order in which they are added, and
 * those with `every` run in the turns that it divides. */
struct kd_setup {
    size_t size;
    const kd_reference
        *reference; /* at the start of turn 0; only a distribution may read its weight */

    /* Messages, placed at the parameter `key` (or at the element if NULL). fail returns false. */
    bool (*fail)(kd_setup *setup, const char *key, const char *format, ...)
        __attribute__((format(printf, 3, 4)));
    void (*warn)(kd_setup *setup, const char *key, const char *format, ...)
        __attribute__((format(printf, 3, 4)));

    /* Zeroed host memory that lives as long as the element. */
    void *(*allocate)(kd_setup *setup, int64_t count, size_t item_size);

    /* `size` is even. It lives as long as the element. */
    const kd_transform *(*add_transform)(kd_setup *setup, int64_t size);

    /* A new buffer. If KD_BUFFERS lists `name`, that pointer of kd_constants points at it and
     * gives its item type; otherwise it holds doubles. Length 0 says that no stage uses it. */
    kd_buffer *(*add_buffer)(kd_setup *setup, const char *name, int64_t length);
    /* The buffer `name` of the element called `element`, which the parameter `key` gave. */
    const kd_buffer *(*use_buffer)(kd_setup *setup, const char *key, const char *element,
                                   const char *name);

    /* A map or lossy_map stage, by the name of its function. */
    bool (*add_map)(kd_setup *setup, const char *function);
    /* For an element in pieces: its kd_constants are an array, which `turn` fills, and this map
     * gets the one at `index`. It then has no tables of a turn. */
    bool (*add_map_with)(kd_setup *setup, const char *function, int64_t index);
    /* In a periodic ring each RF element and the arc add one more map. These run after the arc's
     * first, and act where dt < 0; docs/physics.md has the rule. */
    bool (*add_second_passage)(kd_setup *setup, const char *function);
    /* The map that undoes the one just added, from the same constants, for tracking backwards. It
     * may lose particles only if that one may. */
    bool (*add_inverse)(kd_setup *setup, const char *function);
    /* A count or sum stage, and the new buffer of doubles that it fills: the count of each cell,
     * then for each term the sum of each cell, then what rounding that sum to a double left out.
     * If `outside` is not NULL, the user is warned in those words when particles find no cell. */
    kd_buffer *(*add_deposit)(kd_setup *setup, const char *function, const char *buffer,
                              int64_t cells, int64_t every, const char *outside);
    bool (*add_solve)(kd_setup *setup, const char *function, int64_t items, int64_t every);
    /* output[k] = sum_j input[j] response[k - j + n - 1], for buffers of n doubles. `response`
     * has 2n - 1 values and comes from `allocate`. */
    bool (*add_convolution)(kd_setup *setup, const kd_buffer *input, const kd_buffer *output,
                            const double *response, int64_t every);
    /* Makes the element a monitor. `fields` is static or from `allocate`. It may also record in the
     * last turn of a run, for which `turn` sees `all_record` in the reference. */
    bool (*add_record)(kd_setup *setup, const kd_buffer *buffer, int64_t every,
                       const kd_field *fields, kd_record_function convert);
    /* A stage that takes the whole beam. `on_host` gets host arrays, which on a GPU costs a round
     * trip; `on_device`, if not NULL, is called there instead. */
    bool (*add_whole_beam)(kd_setup *setup, kd_beam_function on_host, kd_beam_function on_device,
                           int64_t every);

    /* Appends CUDA C++, with no macros, to this element's source for fusion, before any stage is
     * added. It defines what the kernel file declares under KD_FUSED. Generate it, and let no text
     * from the lattice into it. */
    bool (*add_source)(kd_setup *setup, const char *text);

    /* Lets `turn` look at the RF. It then runs after that of the other elements. */
    const kd_rf *(*watch_rf)(kd_setup *setup);
    /* As use_buffer, for the buffer that the RF elements use under that name. If they use none, it
     * adds one of no length. */
    const kd_buffer *(*use_rf_buffer)(kd_setup *setup, const char *name);

    bool simplify;  /* it may leave out stages that do nothing with the present parameters */
    bool companion; /* the core has added it to another element */
    bool noiseless; /* the core is looking for the closed orbit, so leave out random kicks */

    /* The beam that the lattice generates; none if it comes from elsewhere. */
    int64_t bunch_count;
    const kd_bunch *bunches;

    /* For distributions only. `visit_turn` makes `reference` and the other services speak of that
     * turn in the place of turn 0, and forgets what `induce` has set up. */
    bool (*visit_turn)(kd_setup *setup, int64_t turn);
    int64_t element_count;
    kd_effect (*effect)(kd_setup *setup, int64_t element, double dt);
    /* Finds the bucket that `dt` lies in, or the first if that is NaN, for a bunch of this rms
     * length, which passes over smaller ripples in the well. Returns false, with no error, if there
     * is none. */
    bool (*find_bucket)(kd_setup *setup, double dt, double sigma_dt, kd_bucket *bucket);
    /* At dt = from + k step: the energy (eV) gained in a turn, with the ramp, radiation
     * and what `induce` has set up; and, unless NULL, by how much dE at the start of the lattice
     * exceeds its mean over the turn. */
    bool (*sample_gain)(kd_setup *setup, double from, double step, int64_t count, double *gain,
                        double *lead);
    /* Whether the lattice has an impedance or the like, and the beam an intensity. */
    bool (*induces)(kd_setup *setup);
    /* Moves the profiles by `share` of the way to this beam, whose lines are in the order of dt,
     * and finds the voltage of its first passage. Returns how far they were from it, as a share of
     * its particles. */
    double (*induce)(kd_setup *setup, const kd_line *lines, int64_t count, double share);
    /* Finds them by tracking, in the bucket nearest to `dt` or with NaN in the first, for a bunch
     * of this rms length. Without a bucket, dE stays 0. */
    bool (*find_oscillations)(kd_setup *setup, double dt, double sigma_dt, kd_oscillations *found);

    /* Since 1.1 */
    /* The host's table of that name, from a header in kickdrift/ext, or NULL. This is the last
     * member for good: every new service is such a table. */
    const void *(*extension)(kd_setup *setup, const char *name);
};

/* ---- The plugin ---- */

typedef enum kd_kind { KD_ELEMENT, KD_SOURCE, KD_DISTRIBUTION } kd_kind;

struct kd_plugin {
    /* Set by KD_PLUGIN_HEADER. */
    uint32_t abi_version;
    uint32_t size;
    const kd_code *code;
    const kd_plugin *single;

    kd_kind kind;
    const char *type; /* its "type" in a lattice */
    const char *version;
    const char *help; /* one line */
    const kd_parameter *parameters;
    /* JSON of parameters with which `kickdrift check-plugin` tries it, on the SPS with a profile
     * called "profile", or with "slices" if it names those; NULL if the defaults will do. */
    const char *example;
    size_t self_size;
    size_t state_size; /* of plain data, zero at first, that `turn` carries from turn to turn */

    /* Checks the parameters together and adds buffers and stages. Optional for a source. */
    bool (*create)(void *self, kd_setup *setup);
    /* Fills the zeroed kd_constants for one turn. It runs ahead of the particles, and may run
     * again from an earlier state, so it has no other effect. */
    void (*turn)(const void *self, const kd_reference *reference, void *state, void *constants);
    /* In its place a distribution has this, which is called for each bunch. */
    void (*draw)(const void *self, const kd_bunch *bunch, int64_t index, void *constants);
    /* Optional: warns of what programs or the ramp may spoil after turn 0. It is called with the
     * programs' values in turn 0 and in some hundred later ones. */
    void (*review)(const void *self, kd_review *review);

    /* Traits of an element; 0 where it has none. */
    bool symplectic; /* its maps are, for given contents of the buffers */
    /* m of the ring that it stands for. It steps the reference, and slips dt, by that share. */
    double (*arc_length)(const void *self);
    /* m of the orbit along which its own maps move a particle. It is asked before `create`. */
    double (*length)(const void *self);
    /* Takes on the work of `next`, the following element with any stage, if it can. */
    bool (*merge)(void *self, const void *next);
    /* It takes the reference's step off dE, and rescales px and py. The core adds one where the
     * lattice has none: behind each arc, or else at the end. */
    bool steps_reference;
    /* Any element takes its parameters, and then stands between its two maps. */
    bool wraps;
    /* An RF system's frequency (Hz), and the energy (eV) that it gives at dt, less any phase that
     * it has gathered since turn 0. */
    double (*rf_frequency)(const void *self, const kd_reference *reference);
    double (*rf_gain)(const void *self, const kd_reference *reference, double dt);
    /* s by which its wave moves along dt from one turn to the next. */
    double (*rf_advance)(const void *self, const kd_reference *reference);
    /* s by which it has moved by now, beyond what rf_gain says; `state` is as `turn` left it. */
    double (*rf_delay)(const void *self, const kd_reference *reference, const void *state);
    double (*rf_detail)(const void *self); /* s, its finest feature if it is no sine */
    /* Its parameter "points", if it samples kd_rf.gain that often in a period. The user is warned
     * where that is too coarse. */
    int64_t (*rf_points)(const void *self);
    double (*energy_loss)(const void *self, const kd_reference *reference); /* eV a passage */
    bool induces;       /* its maps kick by a voltage that a profile induces */
    bool takes_windows; /* it can use a buffer that has kd_windows */

    /* A source has one of the first three or `wake_part`, and a KD_PROGRAM only for `z_over_n`.
     * Z(f) = integral of W(t) exp(-2 pi i f t) dt;
     * t > 0 is behind the exciting charge, and W > 0 takes energy away. */
    double (*wake)(const void *self, double time); /* V/C; at a step, the mean of both sides */
    void (*impedance)(const void *self, double frequency, double *real, double *imaginary);
    double (*z_over_n)(const void *self);  /* ohm, purely inductive; may follow a program */
    bool (*by_spectrum)(const void *self); /* chooses `impedance` where both it and `wake` are */
    double (*resonance)(const void *self); /* Hz that the bins must resolve */
    /* If `wake` is a sum of modes: their number, and unless NULL themselves. Otherwise 0. */
    int64_t (*modes)(const void *self, kd_mode *modes);
    /* V/C, or V/(C m) for an offset. A transverse part above 0 kicks along the offset. It is NaN
     * where it is not known, and 0 for a part that the source lacks. */
    double (*wake_part)(const void *self, kd_wake_part part, double time);

    /* Since 1.1 */
    /* The plugin's table of that name, from a header in kickdrift/ext, or NULL. This is the last
     * member for good: every new ability is such a table. */
    const void *(*extension)(const char *name);
};

static inline const void *kd_plugin_extension(const kd_plugin *plugin, const char *name)
{
    return plugin->extension ? plugin->extension(name) : NULL;
}

/* A plugin ends with:  const kd_plugin KD_PLUGIN = {KD_PLUGIN_HEADER, .kind = ..., ...}; */
#define KD_HIDDEN __attribute__((visibility("hidden")))
extern __attribute__((visibility("default"))) const kd_plugin kd_plugin_entry;
extern KD_HIDDEN const kd_plugin kd_plugin_single;
extern KD_HIDDEN const kd_code kd_code_double, kd_code_single;

#if !defined(KD_HAS_KERNEL)
#define KD_PLUGIN kd_plugin_entry
#define KD_PLUGIN_HEADER .abi_version = KD_ABI_VERSION, .size = sizeof(kd_plugin)
#elif KD_SINGLE
#define KD_PLUGIN kd_plugin_single
#define KD_PLUGIN_HEADER                                                                           \
    .abi_version = KD_ABI_VERSION, .size = sizeof(kd_plugin), .code = &kd_code_single
#else
#define KD_PLUGIN kd_plugin_entry
#define KD_PLUGIN_HEADER                                                                           \
    .abi_version = KD_ABI_VERSION, .size = sizeof(kd_plugin), .code = &kd_code_double,             \
    .single = &kd_plugin_single
#endif

#ifdef __cplusplus
}
#endif

#endif
