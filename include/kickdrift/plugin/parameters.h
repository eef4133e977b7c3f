/* Parameters: the core checks them and stores them in the plugin's own struct, `self`. */
#ifndef KICKDRIFT_PLUGIN_PARAMETERS_H
#define KICKDRIFT_PLUGIN_PARAMETERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kd_plugin kd_plugin;

typedef enum kd_type {
    KD_NUMBER,   /* double; NaN if optional and absent */
    KD_PROGRAM,  /* double, which the core sets before each call of `turn`; read it there */
    KD_INTEGER,  /* int64_t; or KD_WORD of an index into `words`, if it has any */
    KD_BOOLEAN,  /* bool */
    KD_CHOICE,   /* int, an index into `words` */
    KD_TEXT,     /* const char *; NULL if optional and absent */
    KD_NUMBERS,  /* kd_numbers; a lone number is a list of one */
    KD_OBJECT,   /* a struct described by `members` */
    KD_TABLE,    /* kd_table of the columns `words`, the first increasing: a file, or a list each */
    KD_SOURCES,  /* kd_sources */
    KD_PROGRAMS, /* kd_programs: an object of numbers or programs, named as the user likes */
    KD_NAMES     /* kd_names; a lone name is a list of one. Since 1.1 */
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
            kd_programs: (kind) == KD_PROGRAMS, kd_names: (kind) == KD_NAMES, default: 0),         \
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

typedef struct kd_names {
    int64_t count;
    const char *const *items;
} kd_names;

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

#ifdef __cplusplus
}
#endif

#endif
