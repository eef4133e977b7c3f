/* The kinds of device that were built, and the choice among them. */
#pragma once

#include "backends/common/kind.h"

/* The kind whose cards "auto" takes, or NULL with an error if none was built. */
const kd_device_kind *kd_usual_accelerator(GError **error);
/* Of a kind that may be NULL. */
int kd_count_cards(const kd_device_kind *accelerator);

/* `*accelerator` is NULL in a build without any. */
bool kd_parse_device(const char *text, const kd_device_kind **accelerator, int *device,
                     GError **error);

/* Seconds for the lattice's turns, on a card that is `slowdown` times slower than an H100; and for
 * a GPU to start. */
typedef struct {
    double cpu;
    double gpu_latency, gpu_work; /* other runs can use the card during the first */
} kd_run_times;
#define KD_GPU_START 0.37
kd_run_times kd_guess_run_times(const kd_tracker *tracker, int64_t particles, int cpu_threads,
                                double slowdown);

/* For "auto": one warning, in the place of those that the attempt on the GPU gave. */
void kd_tracker_give_up_gpu(kd_tracker *tracker, guint warnings_before, const GError *obstacle);
/* Tells a new tracker of the devices. */
void kd_tracker_offer_devices(kd_tracker *tracker);
