/* Checks JSON against declared parameters, and stores the values where they are declared. */
#pragma once

#include "lattice.h"
#include "program.h"
#include "registry.h"

/* The most that GLib is asked for as one is read, or created, beside its lists and tables. */
enum { KD_INSTANCE_BYTES = 4096 };

/* A program, and the member of a plugin's `self` that follows it. */
typedef struct {
    const kd_program *program;
    double *target;
} kd_driven;

/* A parameter that may follow a program, and so may take any value in any turn. */
typedef struct {
    const json_t *owner; /* in the lattice that was read */
    const kd_parameter *parameter;
    double *target;
    int element; /* or -1 */
} kd_knob;

/* A plugin with its parameters. */
typedef struct {
    const kd_plugin *plugin;
    void *self;
    const kd_place *place;
} kd_instance;

typedef struct kd_variables kd_variables;

/* It owns all that is read, so it lives as long as the tracker. */
typedef struct {
    const kd_registry *registry;
    kd_precision precision;
    const json_t *defaults; /* the lattice's */
    const char *file;       /* that paths are relative to */
    GHashTable *homes;      /* NULL, or other such files, by the JSON text that holds the path */
    int element;            /* that is being read, or -1 */
    const kd_place *owner;  /* of that element */
    const char *owner_name;
    const void *self;  /* of that element or its wrapper, if `create` alone reads the number */
    double start_time; /* s; NaN until the ring has given it */
    kd_place root;
    kd_variables *variables;
    GPtrArray *uses; /* of kd_use, in the order read */
    GPtrArray *memory, *tables;
    GArray *driven;   /* of kd_driven */
    GArray *knobs;    /* of kd_knob */
    GArray *sources;  /* of kd_instance, in the order read */
    GQueue *warnings; /* its owner's */
    double bytes;     /* of the lists, tables and texts that it has read */
} kd_reader;

void kd_reader_init(kd_reader *reader, const kd_lattice *lattice, const kd_registry *registry,
                    kd_precision precision);
void kd_reader_clear(kd_reader *reader);

/* Hands memory from g_malloc to the reader, and returns it. */
void *kd_reader_keep(kd_reader *reader, void *memory);
const kd_place *kd_reader_keep_place(kd_reader *reader, const kd_place *place);
/* A path in the lattice, as it can be opened. */
const char *kd_reader_resolve(kd_reader *reader, const json_t *path);

/* Keys in `others` (which may be NULL) are allowed, and left to the caller. With no parameters it
 * needs no reader. */
bool kd_read_object(kd_reader *reader, json_t *object, const kd_parameter *parameters,
                    const char *const *others, void *target, const kd_place *place, GError **error);
bool kd_read_numbers(kd_reader *reader, const json_t *value, kd_range range, kd_numbers *target,
                     const kd_place *place, GError **error);
/* The same for those that cannot follow a program, even in an element. */
bool kd_read_fixed_numbers(kd_reader *reader, const json_t *value, kd_range range,
                           kd_numbers *target, const kd_place *place, GError **error);
const kd_program *kd_read_program(kd_reader *reader, json_t *value, kd_range range,
                                  const char *unit, const kd_place *place, GError **error);
/* The same, but any other key is allowed, and those of `host` (or NULL) count as not given. */
bool kd_read_parameters(kd_reader *reader, json_t *object, const kd_parameter *parameters,
                        const kd_plugin *host, void *target, const kd_place *place, GError **error);
/* The keys of `wrapper` (which may be NULL) are allowed too. */
bool kd_read_instance(kd_reader *reader, json_t *object, kd_kind kind, const kd_plugin *wrapper,
                      kd_instance *instance, const kd_place *place, GError **error);

/* As in "above 0". */
char *kd_describe_range(kd_range range);
bool kd_check_range(double number, kd_range range, const kd_place *place, GError **error);
/* A plugin that has one of a wrapper's keys as its own does that part of the work itself. */
bool kd_plugin_has_key(const kd_plugin *plugin, const char *name);
/* Fails with "expected ..., not ...". */
bool kd_fail_type(const json_t *value, const char *expected, const kd_place *place, GError **error);
