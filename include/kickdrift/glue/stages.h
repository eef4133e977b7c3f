/* Follows a plugin's kernel file, and gives all its stages one signature, which the CPU loops,
 * the plugin's own kernels and the fused kernels all call:
 *
 *   int32_t kd_call_NAME(kd_real *values, kd_event event, const kd_constants *c, double *factors)
 *
 * A map returns whether the particle lives, and a deposit its cell. A solve's item is event.id. */
#ifndef KICKDRIFT_GLUE_STAGES_H
#define KICKDRIFT_GLUE_STAGES_H

#define KD_IS_WRITTEN_read 0
#define KD_IS_WRITTEN_write 1
#define KD_IS_WRITTEN_input 0
#define KD_IS_WRITTEN_scratch 1
#define KD_IS_WRITTEN_turn 0
enum { kd_role_read, kd_role_write, kd_role_input, kd_role_scratch, kd_role_turn };
#define KD_COLUMN_INDEX(access, name) kd_index_of_column_##name,
#define KD_BUFFER_INDEX(access, name) kd_index_of_buffer_##name,
#define KD_WRITTEN_BIT(access, name) | (KD_IS_WRITTEN_##access << kd_index_of_column_##name)

enum { KD_COLUMNS(KD_COLUMN_INDEX) kd_column_count };
enum { KD_BUFFERS(KD_BUFFER_INDEX) kd_buffer_count };
enum { kd_written_columns = 0 KD_COLUMNS(KD_WRITTEN_BIT) };

/* In `values` a particle's motion follows its columns. */
#ifdef KD_MOTION
enum { kd_motion_values = 3, kd_motion_source = kd_index_of_column_dE };
#define KD_LOAD_MOTION                                                                             \
    {values[kd_column_count], values[kd_column_count + 1], values[kd_column_count + 2]},
#else
enum { kd_motion_values = 0, kd_motion_source = 0 };
#define KD_LOAD_MOTION
#endif

/* The core keeps a kd_frame in doubles, whatever the precision. */
KD_FUNCTION void kd_find_motion(kd_real dE, const double *frame, kd_real *values)
{
    const kd_frame own = {(kd_real)frame[0], (kd_real)frame[1], (kd_real)frame[2],
                          (kd_real)frame[3], (kd_real)frame[4]};
    const kd_motion motion = kd_motion_of(dE, &own);
    values[0] = motion.delta;
    values[1] = motion.over_momentum;
    values[2] = motion.lag;
}

#define KD_ADDRESS(access, name)                                                                   \
    ((kd_role_##access == kd_role_turn ? (char *)bytes : arena) +                                  \
     offsets[kd_index_of_buffer_##name])
#ifdef KD_DEVICE
#define KD_POINT_AT(access, name) c.name = (decltype(c.name))KD_ADDRESS(access, name);
#else
#define KD_POINT_AT(access, name) c.name = (void *)KD_ADDRESS(access, name);
#endif

/* NOLINTNEXTLINE(readability-non-const-parameter): buffers may be written */
KD_FUNCTION kd_constants kd_load_constants(const char *bytes, char *arena, const uint64_t *offsets)
{
    kd_constants c = *(const kd_constants *)bytes;
    (void)arena, (void)offsets;
    KD_BUFFERS(KD_POINT_AT)
    return c;
}

#define KD_LOAD(access, name) values[kd_index_of_column_##name],
#define KD_STORE(access, name) KD_STORE_##access(name)
#define KD_STORE_read(name)
#define KD_STORE_write(name) values[kd_index_of_column_##name] = p.name;

/* The core knows these as any other map. */
#define KD_CODE_shared_map KD_CODE_map
#define KD_CODE_shared_lossy_map KD_CODE_lossy_map

#define KD_BODY_map(name, terms) name(&p, c);
#define KD_BODY_tile_map KD_BODY_map
#define KD_BODY_shared_map KD_BODY_map
#define KD_BODY_shared_lossy_map KD_BODY_lossy_map
#define KD_BODY_lossy_map(name, terms) result = name(&p, c);
#define KD_BODY_count(name, terms) result = name(&p, c);
#define KD_BODY_solve(name, terms) name((int32_t)p.event.id, c);
#define KD_BODY_sum(name, terms)                                                                   \
    kd_term products[terms] = {{0, 0}};                                                            \
    result = name(&p, c, products);                                                                \
    KD_UNROLL                                                                                      \
    for (int64_t k = 0; k < (terms); k++) {                                                        \
        factors[2 * k] = products[k].left;                                                         \
        factors[2 * k + 1] = products[k].right;                                                    \
    }

/* Only a sum gives its number of terms; KD_EACH_STAGE(f) calls f(kind, name, terms, ...). */
#define KD_WITH_TERMS(...) KD_STAGE_ACTION(__VA_ARGS__, 0, 0)
#define KD_EACH_STAGE KD_STAGES(KD_WITH_TERMS)

#define KD_STAGE_ACTION(kind, name, terms, ...)                                                    \
    KD_FUNCTION int32_t kd_call_##name(kd_real *values, kd_event event, const kd_constants *c,     \
                                       double *factors)                                            \
    {                                                                                              \
        kd_particle p = { KD_COLUMNS(KD_LOAD) KD_LOAD_MOTION event };                              \
        int32_t result = 1;                                                                        \
        (void)values, (void)factors;                                                               \
        KD_BODY_##kind(name, terms) KD_COLUMNS(KD_STORE)                                           \
        return result;                                                                             \
    }
KD_EACH_STAGE
#undef KD_STAGE_ACTION

#ifdef KD_DEVICE
/* The same as a type, for the templates of glue/device.cuh. */
#define KD_STAGE_ACTION(stage_kind, name, stage_terms, ...)                                        \
    struct kd_stage_##name {                                                                       \
        typedef kd_real real;                                                                      \
        typedef kd_constants constants;                                                            \
        static const int kind = KD_CODE_##stage_kind, terms = stage_terms;                         \
        static const int columns = kd_column_count, buffers = kd_buffer_count;                     \
        static const unsigned written = kd_written_columns;                                        \
        static const int motion = kd_motion_values, motion_source = kd_motion_source;              \
        static KD_FUNCTION void find_motion(real dE, const double *frame, real *values)            \
        {                                                                                          \
            kd_find_motion(dE, frame, values);                                                     \
        }                                                                                          \
        static KD_FUNCTION constants load(const char *bytes, char *arena, const uint64_t *offsets) \
        {                                                                                          \
            return kd_load_constants(bytes, arena, offsets);                                       \
        }                                                                                          \
        static KD_FUNCTION int32_t call(real *values, uint64_t id, int64_t turn, uint32_t element, \
                                        const constants *c, double *factors)                       \
        {                                                                                          \
            const kd_event event = {id, turn, element};                                            \
            return kd_call_##name(values, event, c, factors);                                      \
        }                                                                                          \
    };
KD_EACH_STAGE
#undef KD_STAGE_ACTION
#endif

#ifdef KD_EMBEDDED
#define KD_STAGE_ACTION(kind, name, ...)                                                           \
    KD_KERNEL(kd_kernel_##name)(const kd_binding binding, const kd_work work)                      \
    {                                                                                              \
        kd_run_alone<kd_stage_##name>(binding, work);                                              \
    }
KD_EACH_STAGE
#undef KD_STAGE_ACTION
#endif

#endif
