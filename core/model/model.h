/* A lattice brought to life: its plugins created, and what they asked for laid out.
 * model.c reads the document, creation.c runs the plugins' `create`, lengths.c shares out the ring,
 * companions.c adds what the core implies, and stages.c lists the result.
 */
#pragma once

#include "bunch_pattern.h"
#include "core/lattice/ring.h"
#include "core/lattice/sequence.h"
#include "core/lattice/uses.h"
#include "core/support/convolution.h"
#include "core/support/grid.h"
#include "runaways.h"

#include <kickdrift/glue/accumulator.h>

/* A lost particle's state has 39 bits for the turn. */
#define KD_MAX_TURNS 5e11

typedef struct kd_element kd_element;
typedef struct kd_watch kd_watch;
typedef struct kd_physics kd_physics;
typedef struct kd_envelopes kd_envelopes;

typedef struct {
    kd_buffer buffer; /* first, so that the plugin's pointer leads back here */
    const char *name;
    size_t item_size;
    uint64_t offset; /* in the arena */
    bool doubles;
    bool borrowed;       /* by another element */
    bool refilled;       /* `initial` follows a program, and no stage writes it */
    const void *charged; /* unless NULL, its first contents under the distribution's own beam */
    const kd_plugin
        *sharers; /* unless NULL, it belongs to all such elements, and is in no one's list */
} kd_store;

typedef enum {
    KD_STAGE_MAP,
    KD_STAGE_DEPOSIT,
    KD_STAGE_SOLVE,
    KD_STAGE_CONVOLUTION,
    KD_STAGE_GRID_DEPOSIT,
    KD_STAGE_GRID_CONVOLUTION,
    KD_STAGE_RECORD,
    KD_STAGE_WHOLE_BEAM
} kd_stage_kind;

typedef struct {
    kd_stage_kind kind;
    const kd_element *element; /* whose code it runs: its own, or a guest */
    int64_t every;
    int index; /* in the model's list */
    bool second_passage;
    uint32_t own_constants; /* bytes into those of its element */
    bool uses_motion, changes_energy;
    const kd_stage_code *code;    /* map, deposit, solve */
    const kd_stage_code *inverse; /* map: or NULL */
    kd_binding binding;
    const kd_store *input, *output;
    int serial; /* among the deposits, convolutions or records */

    const char *outside;        /* deposit */
    const kd_store *lent;       /* deposit: what other elements take of its result, or NULL */
    kd_convolution convolution; /* convolution */
    const kd_field *fields;     /* record */
    kd_record_function convert;
    kd_beam_function on_host, on_device; /* whole beam */
    struct {
        kd_grid shape;
        int columns[3];           /* of a deposit, in KD_COLUMNS; its input is the box */
        const kd_store *response; /* of a convolution */
    } grid;
} kd_stage;

struct kd_element {
    kd_instance instance;
    const kd_code *extended_code; /* NULL unless it has added source */
    const char *name;             /* as given, or its type, numbered if need be */
    kd_element *first_copy;       /* itself, unless it is written once and repeats */
    bool repeats, stop;           /* the second keeps the place before it out of any merged run */
    enum { KD_UNCREATED, KD_CREATING, KD_CREATED } progress;
    guint first_source, end_source; /* in the reader's list */
    guint first_knob, end_knob;     /* likewise */
    guint first_use, end_use;       /* likewise */
    bool has_programs;
    bool has_variables, follows; /* whether `create` reads formulas of variables; of programs */
    GArray *values;              /* NULL, or what its `self` lives in since it was renewed */
    kd_binding binding;          /* what its stages share */
    const kd_store *bound[KD_MAX_PLUGIN_BUFFERS];
    uint32_t declared;     /* of KD_BUFFERS, a bit each: added or used, if only with no length */
    size_t constants_size; /* with the tables of a turn, which follow kd_constants */
    kd_watch *watch;       /* or NULL */
    const int *chosen_rf;  /* the only RF elements that it sees, up to a -1; or NULL */
    const struct kd_station *station; /* or NULL; the physics keeps these two */
    struct kd_premises *premises;
    GPtrArray *stores;
    GArray *stages;
    int first_stage;           /* in the model's list */
    size_t state;              /* bytes into the schedule's state */
    double length, arc_length; /* m; the second is 0 unless it is an arc */
    double step_length;        /* m whose share of the ramp the reference takes in it */
    double taper;              /* in turn 0, if the ring tapers itself */
    bool untapered;            /* for the time being, whatever the ring or its parameters say */
    bool last_arc, last_step;
    bool warned;                   /* in an inspection */
    bool has_turn, opens_frame;    /* whether `turn` runs; whether its kd_frame is a new one */
    kd_element *wrapper, *stepper; /* its companions, or NULL */
    const kd_element *merged_into; /* set if the place before it lies within that element's map */
};

typedef struct {
    const kd_lattice *lattice; /* which outlasts it */
    const kd_physics *physics;
    kd_reader reader;
    bool starved;   /* some turn's constants are wrong, for lack of memory */
    int64_t margin; /* bytes that it has set aside */
    GQueue warnings;
    kd_sequence *sequence;
    GArray *owned; /* what `create` has taken */
    kd_ring ring;
    kd_clock start; /* with a weight of NaN */
    kd_beam_request beam;
    int64_t turns; /* -1 if not given */

    kd_element *elements;
    int element_count;
    int first_step;           /* the first element in which the reference steps */
    kd_element *distribution; /* or NULL */
    GPtrArray *companions;    /* of kd_element */
    GPtrArray *guests;        /* of kd_element: one for each plugin that lends maps to others */
    GPtrArray *followers;     /* see followers.c */
    GPtrArray *refilling;     /* of kd_use: those at whose changes a stretch of turns must end */

    kd_stage **stages; /* of the elements, in order */
    int stage_count;
    GPtrArray *deposits, *convolutions, *monitors; /* of kd_stage */
    GPtrArray *columns;                            /* names */
    GPtrArray *stores, *plugins;
    uint32_t written_columns; /* by the elements, a bit each */
    double induced_peak;      /* eV a turn, the most that the distribution was matched to */
    kd_bucket loaded_bucket;  /* the first bunch's in that voltage; else its rf_period is 0 */
    double measured_slip;     /* what its magnets make in turn 0; 0 until that is needed */
    kd_envelopes *envelopes;  /* or NULL; the physics keeps them here for its elements */
    kd_bunch *copies;         /* likewise: the bunches that a transfer makes */
    kd_bounds bounds;
    bool can_lose, watches, for_probes, built, lends_optics;
    size_t real_size, row_size, state_size, arena_size, accumulator_words;
} kd_model;

/* A model that takes over the beam of `predecessor` draws none, so its distribution is left out. */
kd_model *kd_model_new(const kd_lattice *lattice, const kd_registry *registry,
                       const kd_physics *physics, kd_precision precision,
                       const kd_model *predecessor, GError **error);
/* In double precision, with nothing simplified, and with no beam. */
kd_model *kd_model_new_for_probes(const kd_lattice *lattice, const kd_registry *registry,
                                  const kd_physics *physics, GError **error);
/* Fails if what the model has set aside is no longer there. */
bool kd_model_check_room(const kd_model *model, GError **error);
void kd_model_free(kd_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_model, kd_model_free)

/* followers.c: sets the parameters that follow programs to their values in the clock's turn. If a
 * formula fails there, its number is that of another turn. The second is for looking ahead. */
bool kd_model_follow(const kd_model *model, const kd_clock *clock, GError **error);
static inline void kd_model_follow_programs(const kd_model *model, const kd_clock *clock)
{
    (void)kd_model_follow(model, clock, NULL);
}
/* Before an element is created; and after all are, to try them with their formulas' extremes. */
void kd_element_note_variables(kd_model *model, kd_element *element);
bool kd_model_rehearse(kd_model *model, GError **error);

/* Runs the `create` of an element or the distribution, and of its sources, once. */
bool kd_element_create(kd_model *model, kd_element *element, GError **error);

void kd_element_init(kd_element *element, uint32_t index);
void kd_element_clear(kd_element *element);
/* Reads the sequence's entry into the element of that index. */
bool kd_model_read_element(kd_model *model, int index, GError **error);

/* values.c: takes in a change of one element's entry, or returns false and changes nothing. */
bool kd_model_renew_element(kd_model *model, int index);
/* The model as a trial sees it: what `create` adds goes to lists of the trial's own, in `owned`. */
kd_model kd_trial_of(const kd_model *model);
/* Moves those that are new to the model, or with NULL drops all. */
void kd_take_warnings(kd_model *model, kd_model *trial);
bool kd_have_same_stages(const kd_element *old, const kd_element *made);
/* A list of things, which are released from the last to the first. */
GArray *kd_owned_new(void);
void *kd_own(GArray *owned, void *item, GDestroyNotify release);
void kd_owned_free(GArray *owned);

/* Whether its constants are the same in all turns with the same reference. */
bool kd_element_is_steady(const kd_element *element);

/* The first finds a circumference that is not given; the second checks the created elements'
 * lengths against it, and says where the reference steps. */
bool kd_model_find_circumference(kd_model *model, const kd_place *ring, GError **error);
bool kd_model_share_ring(kd_model *model, const kd_place *ring, const kd_place *elements,
                         GError **error);

/* Reads an element, with the parameters of a plugin that wraps it. */
bool kd_read_wrapped(kd_model *model, json_t *object, kd_element *element, const kd_place *place,
                     GError **error);
/* Gives an element a companion that steps the reference. */
bool kd_element_add_stepper(kd_model *model, kd_element *element, GError **error);

/* Puts the created elements' stages in the order in which they run. */
bool kd_model_list_stages(kd_model *model, GError **error);

/* Or NULL. */
static inline kd_element *kd_model_find_element(const kd_model *model, const char *name)
{
    const kd_entry *entry = g_hash_table_lookup(model->sequence->names, name);
    return entry ? &model->elements[entry - kd_sequence_at(model->sequence, 0)] : NULL;
}

static inline bool kd_is_chosen(const int *chosen, int index)
{
    while (chosen && *chosen >= 0 && *chosen != index)
        chosen++;
    return !chosen || *chosen == index;
}

/* The buffer of that name that an element owns, or NULL. */
kd_store *kd_element_find_store(const kd_element *element, const char *name);
/* The same for one that it shares with another element. */
const kd_store *kd_element_find_borrowed(const kd_element *element, const char *name);

/* Sets the pointers in an element's constants to the tables that follow them, or back to NULL. */
void kd_element_point_at_tables(const kd_element *element, char *constants, bool set);

/* Whether deposits must leave out a particle that is not finite in a column which they may not
 * read. A beam of dt and dE is spared that cost: there the next drift spoils dt too. */
static inline bool kd_model_screens_deposits(const kd_model *model)
{
    return model->columns->len > 2;
}

/* Rows that are not worth copying whole in every turn: as many bytes cross to a GPU in the time
 * that starting a copy takes. */
enum { KD_LONG_ROW = 1 << 15 };
static inline bool kd_model_has_long_rows(const kd_model *model)
{
    return model->row_size >= KD_LONG_ROW;
}

/* runaways.c: once the columns are known. */
kd_bounds kd_model_bounds(const kd_model *model, const kd_reference *start);

static inline bool kd_stage_loses_runaways(const kd_stage *stage, int64_t turn)
{
    return stage->kind == KD_STAGE_DEPOSIT && stage->code->kind == KD_CODE_sum &&
           kd_looks_for_runaways(turn, stage->every);
}

static inline size_t kd_record_length(const kd_stage *record)
{
    size_t count = 0;
    for (const kd_field *field = record->fields; field->name; field++)
        count += (size_t)MAX(field->length, 1);
    return count;
}

static inline bool kd_store_has_bins(const kd_store *store)
{
    return store->buffer.to > store->buffer.from;
}

/* The bins of one window, and the dt (s) at which a window starts in turn 0. */
static inline int64_t kd_store_bins(const kd_store *store)
{
    return store->buffer.length / MAX(store->buffer.windows.count, 1);
}

static inline double kd_store_window_start(const kd_store *store, int64_t window)
{
    const kd_windows *windows = &store->buffer.windows;
    return store->buffer.from +
           (windows->count ? (double)windows->buckets[window] * windows->pitch : 0);
}

/* Whether the reference steps behind the element, and not before its maps. */
static inline bool kd_element_steps_last(const kd_element *element)
{
    return element->stepper && element->arc_length == 0;
}

static inline const kd_code *kd_element_code(const kd_element *element)
{
    return element->extended_code ? element->extended_code : element->instance.plugin->code;
}

static inline bool kd_stage_takes_particles(const kd_stage *stage)
{
    return stage->kind == KD_STAGE_MAP || stage->kind == KD_STAGE_DEPOSIT;
}

/* Whether it goes over the beam by itself, after the pass. */
static inline bool kd_stage_takes_beam(const kd_stage *stage)
{
    return stage->kind == KD_STAGE_WHOLE_BEAM || stage->kind == KD_STAGE_GRID_DEPOSIT;
}

static inline bool kd_stage_has_grid(const kd_stage *stage)
{
    return stage->kind == KD_STAGE_GRID_DEPOSIT || stage->kind == KD_STAGE_GRID_CONVOLUTION;
}

/* In the beam. */
static inline int kd_grid_column(const kd_stage *deposit, int axis)
{
    return deposit->binding.column[deposit->grid.columns[axis]];
}

static inline size_t kd_store_size(const kd_store *store)
{
    return (size_t)store->buffer.length * store->item_size;
}

static inline size_t kd_round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}
