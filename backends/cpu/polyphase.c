/* A convolution by FFT that threads can share. The signal is dealt into phases, x_p[n] = x[R n +
 * p], whose FFTs are independent and fit the cache; then Y_q = sum_p H_(q-p) X_p, where H_d is the
 * spectrum of the response at the lags R n + d. R follows from the size alone, so the bits do not
 * depend on the threads, as they would with FFTW's own. */
#include "cpu.h"

#include "core/support/fft.h"
#include "core/support/host.h"

#include <kickdrift/kernel/math.h>

enum { MOST_PHASES = 8, LEAST_SPLIT_SIZE = 32768, LINES = 16 };
/* The points, and the blocks of lines, that a thread takes at a time. */
enum { SPAN = 2048, MIXED = 4 };

/* Neighbouring lines of one spectrum, laid out for vectors. */
typedef struct {
    double real[LINES], imaginary[LINES];
} line_block;

struct kd_polyphase {
    int64_t points;
    int phases;
    int64_t blocks; /* of lines in a phase's spectrum */
    int64_t pitch;  /* doubles from one phase's array to the next */
    double *signals, *spectra, *results;
    line_block *responses; /* for each block, H_d from d = 1 - R to R - 1 */
    kd_fft *forward[MOST_PHASES], *inverse[MOST_PHASES];
    void (*mix)(const kd_polyphase *self, int64_t block);
};

KD_FUNCTION void take_lines(line_block *block, const double *pairs)
{
#pragma omp simd
    for (int64_t k = 0; k < LINES; k++) {
        block->real[k] = pairs[2 * k];
        block->imaginary[k] = pairs[2 * k + 1];
    }
}

KD_FUNCTION void mix_phases(const kd_polyphase *self, int64_t block, int phases)
{
    const line_block *at_offset = self->responses + block * (2 * phases - 1) + phases - 1;
    double *pairs = self->spectra + block * 2 * LINES;
    line_block x[MOST_PHASES];
    for (int p = 0; p < phases; p++)
        take_lines(&x[p], pairs + p * self->pitch);
    for (int q = 0; q < phases; q++, pairs += self->pitch) {
#pragma omp simd
        for (int64_t k = 0; k < LINES; k++) {
            /* Four sums, so that they do not wait for each other. */
            double rr = 0, ii = 0, ri = 0, ir = 0;
            KD_UNROLL
            for (int p = 0; p < phases; p++) {
                const line_block *h = &at_offset[q - p];
                rr = kd_fma_double(h->real[k], x[p].real[k], rr);
                ii = kd_fma_double(h->imaginary[k], x[p].imaginary[k], ii);
                ri = kd_fma_double(h->real[k], x[p].imaginary[k], ri);
                ir = kd_fma_double(h->imaginary[k], x[p].real[k], ir);
            }
            pairs[2 * k] = rr - ii;
            pairs[2 * k + 1] = ri + ir;
        }
    }
}

/* A constant number of phases lets the sums unroll. */
KD_FUNCTION void mix(const kd_polyphase *self, int64_t block)
{
    if (self->phases == 1)
        mix_phases(self, block, 1);
    else
        mix_phases(self, block, MOST_PHASES);
}

static void mix_baseline(const kd_polyphase *self, int64_t block)
{
    mix(self, block);
}

KD_WITH_AVX2 static void mix_avx2(const kd_polyphase *self, int64_t block)
{
    mix(self, block);
}

static bool prepare_responses(kd_polyphase *self, const kd_convolution *convolution, int64_t size)
{
    const int offsets = 2 * self->phases - 1;
    self->responses = kd_host_allocate((double)self->blocks * offsets * sizeof(line_block));
    for (int i = 0; self->responses && i < offsets; i++) {
        double *pairs = kd_convolution_spectrum(convolution, self->phases, i + 1 - self->phases);
        if (!pairs)
            return false;
        for (int64_t line = 0; line <= size / 2; line++) {
            line_block *block = &self->responses[line / LINES * offsets + i];
            block->real[line % LINES] = pairs[2 * line];
            block->imaginary[line % LINES] = pairs[2 * line + 1];
        }
        kd_host_free(pairs);
    }
    return self->responses != NULL;
}

kd_polyphase *kd_polyphase_new(const kd_convolution *convolution, kd_instruction_set set)
{
    kd_polyphase *self = g_new0(kd_polyphase, 1);
    const int64_t whole_size = kd_convolution_fft_size(convolution);
    self->points = convolution->points;
    self->phases = whole_size >= LEAST_SPLIT_SIZE ? MOST_PHASES : 1;
    self->mix = set == KD_BASELINE ? mix_baseline : mix_avx2;
    const int64_t size = whole_size / self->phases;
    self->blocks = size / 2 / LINES + 1;
    self->pitch = self->blocks * 2 * LINES;
    const double bytes = (double)(self->phases * self->pitch) * sizeof(double);
    bool ready =
        (self->signals = kd_host_allocate(bytes)) && (self->spectra = kd_host_allocate(bytes)) &&
        (self->results = kd_host_allocate(bytes)) && prepare_responses(self, convolution, size);
    for (int p = 0; ready && p < self->phases; p++) {
        const int64_t at = p * self->pitch;
        ready =
            (self->forward[p] = kd_fft_new(size, self->signals + at, self->spectra + at, false)) &&
            (self->inverse[p] = kd_fft_new(size, self->results + at, self->spectra + at, true));
    }
    if (!ready)
        g_clear_pointer(&self, kd_polyphase_free);
    return self;
}

typedef struct {
    const kd_polyphase *self;
    const double *input;
    double *output;
} passage;

static void deal(void *user, int64_t span, int seat)
{
    const passage *way = user;
    const int phases = way->self->phases, shift = __builtin_ctz((unsigned)phases);
    const int64_t pitch = way->self->pitch, end = MIN((span + 1) * SPAN, way->self->points);
    double *signals = way->self->signals;
    (void)seat;
    for (int64_t i = span * SPAN; i < end; i++)
        signals[(i & (phases - 1)) * pitch + (i >> shift)] = way->input[i];
}

static void transform(void *user, int64_t phase, int seat)
{
    (void)seat;
    kd_fft_run(((const passage *)user)->self->forward[phase]);
}

static void mix_span(void *user, int64_t span, int seat)
{
    const kd_polyphase *self = ((const passage *)user)->self;
    (void)seat;
    for (int64_t block = span * MIXED; block < MIN((span + 1) * MIXED, self->blocks); block++)
        self->mix(self, block);
}

static void transform_back(void *user, int64_t phase, int seat)
{
    (void)seat;
    kd_fft_run(((const passage *)user)->self->inverse[phase]);
}

static void gather(void *user, int64_t span, int seat)
{
    const passage *way = user;
    const int phases = way->self->phases, shift = __builtin_ctz((unsigned)phases);
    const int64_t pitch = way->self->pitch, end = MIN((span + 1) * SPAN, way->self->points);
    const double *results = way->self->results;
    (void)seat;
    for (int64_t i = span * SPAN; i < end; i++)
        way->output[i] = results[(i & (phases - 1)) * pitch + (i >> shift)];
}

void kd_polyphase_run(const kd_polyphase *self, const double *input, double *output, int threads)
{
    passage way = {self, input, output};
    const int64_t spans = (self->points + SPAN - 1) / SPAN;
    threads = self->phases > 1 ? threads : 1;
    kd_share_items(threads, spans, deal, &way);
    kd_share_items(threads, self->phases, transform, &way);
    kd_share_items(threads, (self->blocks + MIXED - 1) / MIXED, mix_span, &way);
    kd_share_items(threads, self->phases, transform_back, &way);
    kd_share_items(threads, spans, gather, &way);
}

void kd_polyphase_free(kd_polyphase *self)
{
    if (!self)
        return;
    for (int p = 0; p < self->phases; p++) {
        kd_fft_free(self->forward[p]);
        kd_fft_free(self->inverse[p]);
    }
    kd_host_free(self->signals);
    kd_host_free(self->spectra);
    kd_host_free(self->results);
    kd_host_free(self->responses);
    g_free(self);
}
