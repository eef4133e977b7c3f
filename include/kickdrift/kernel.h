/* The kernel dialect: what a plugin's kernel.h includes.
 *
 * A kernel file is written in what C and C++ share and includes no system header. The same text
 * becomes the vectorised CPU loops, the plugin's own CUDA kernels and the source that is fused
 * with other plugins. Before including this header it lists what it holds:
 *
 *   #define KD_COLUMNS(column) column(read, dt) column(write, dE)
 *   #define KD_BUFFERS(buffer) buffer(read, counts) buffer(write, table)      (optional)
 *   #define KD_STAGES(stage) stage(map, kick)
 *   #define KD_MOTION                                    (optional; gives p->motion)
 *
 * and after it, it defines the struct kd_constants (one turn's numbers, and a pointer for each
 * listed buffer) and a function for each stage. Besides `read` and `write`, a buffer may be
 * `input` or `scratch`, which are the same but for solves alone, so that no particle waits for
 * them; or `turn`, a table that is part of the constants and that the plugin's `turn` fills.
 *
 *   stage(map, f)        void f(kd_particle *p, const kd_constants *c)
 *   stage(lossy_map, f)  bool f(kd_particle *p, const kd_constants *c)
 *                        Returns false if the particle is lost; it stays as f left it.
 *   stage(tile_map, f)   A map that also brings its own loop for the CPU, with the same result:
 *                        void f_tile(kd_real *const *columns, int count, const kd_constants *c)
 *   stage(shared_map, f), stage(shared_lossy_map, f)
 *                        A map or lossy_map whose loop for the CPU is one that all such share, for
 *                        a kernel that is slow to compile. #define KD_SHARED_LOOP g, with
 *                        bool g(int stage, kd_real *const *columns, int count,
 *                               const kd_constants *c, kd_event event, const uint64_t *ids,
 *                               uint32_t *lost)
 *                        `stage` counts in KD_STAGES from 0, and particle i has the id event.id +
 *                        ids[i]. Unless `lost` is NULL, g sets each lost[i] to 0 or 1. It returns
 *                        whether any is 1. If g is a macro, it can use kd_vector_bytes, which on
 *                        x86-64 is 64 with AVX-512, 32 with AVX2, and else 16.
 *   stage(count, f)      int32_t f(const kd_particle *p, const kd_constants *c)
 *                        Returns the cell that counts the particle, or -1 for none. Any other
 *                        number that is no cell acts as -1, but fails check-plugin.
 *   stage(sum, f, N)     int32_t f(const kd_particle *p, const kd_constants *c, kd_term *terms)
 *                        As count, and sets N terms (at most 15) that the cell adds up. Read
 *                        the result with kd_deposit_count and kd_deposit_sum.
 *   stage(solve, f)      void f(int32_t item, const kd_constants *c)
 *                        Work on buffers. Items run in any order, or at once.
 */
#ifndef KICKDRIFT_KERNEL_H
#define KICKDRIFT_KERNEL_H

#include <kickdrift/kernel/math.h>
#include <kickdrift/kernel/motion.h>
#include <kickdrift/kernel/random.h>

#ifndef KD_COLUMNS
#define KD_COLUMNS(column)
#endif
#ifndef KD_BUFFERS
#define KD_BUFFERS(buffer)
#endif

#define KD_MEMBER(access, name) KD_MEMBER_##access name;
#define KD_MEMBER_read const kd_real
#define KD_MEMBER_write kd_real

/* One particle. It has only the listed columns, so using any other, or writing one that is
 * listed as read, does not compile. */
typedef struct {
    KD_COLUMNS(KD_MEMBER)
#ifdef KD_MOTION
    const kd_motion motion; /* of dE as it entered the stage; the core keeps it while dE stays */
#endif
    const kd_event event;
} kd_particle;

/* The product of two factors, which a sum stage adds without rounding it to a double. Sums are
 * fixed point: they resolve 2^-100, and a term must be below 2^100. Scale the factors by a power
 * of two so that terms are below 1; larger ones are added by a much slower route. */
typedef struct {
    double left, right;
} kd_term;

KD_FUNCTION kd_term kd_product(double left, double right)
{
    const kd_term term = {left, right};
    return term;
}

/* These read the buffer that a deposit of so many `cells` has filled, in a stage or on the host. It
 * holds blocks of `cells` doubles: the counts, and then two for each term, its sums and their
 * remainders. So term k starts at (1 + 2 k) cells. */
KD_FUNCTION double kd_deposit_count(const double *deposit, int64_t cell)
{
    return deposit[cell];
}

KD_FUNCTION double kd_deposit_sum(const double *deposit, int64_t cells, int64_t cell, int64_t term)
{
    return deposit[(1 + 2 * term) * cells + cell];
}

/* What rounding that sum to a double left out, for differences that all but cancel. */
KD_FUNCTION double kd_deposit_remainder(const double *deposit, int64_t cells, int64_t cell,
                                        int64_t term)
{
    return deposit[(2 + 2 * term) * cells + cell];
}

#if defined(KD_DEVICE) && !defined(KD_EMBEDDED)
#define KD_FUSED /* in the source for fusion, which kd_setup.add_source may extend */
#endif

#ifdef KD_EMBEDDED
/* Opens a CUDA kernel of the plugin's own, for kd_beam_view.launch. Put it under
 * #ifdef KD_EMBEDDED, which holds only while nvcc builds the plugin. */
#define KD_KERNEL(name) extern "C" __global__ void KD_FOR_PRECISION(name)
#endif

#endif
