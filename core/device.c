/* Chooses and opens the back end. */
#include "tracker.h"

#include "host.h"

#include <math.h>
#include <string.h>

bool kd_tracker_set_device(kd_tracker *tracker, const char *device, kd_error **error)
{
    guint64 ordinal = 0;
    if (strcmp(device, "auto") == 0)
        tracker->device = KD_DEVICE_AUTO;
    else if (strcmp(device, "cpu") == 0)
        tracker->device = KD_DEVICE_CPU;
    else if (strcmp(device, "cuda") == 0 ||
             (g_str_has_prefix(device, "cuda:") &&
              g_ascii_string_to_unsigned(device + strlen("cuda:"), 10, 0, G_MAXINT, &ordinal,
                                         NULL)))
        tracker->device = (int)ordinal;
    else
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "unknown device \"%s\"; use auto, cpu, cuda or cuda:K", device);
    return true;
}

/* Whether a GPU would finish the lattice's turns first, its start-up included. It is a model and
 * not a timing, so that one command always takes the same device. The figures are seconds, from
 * bench/ on a Xeon with AVX-512 and an H100. */
static bool gpu_is_faster(const kd_tracker *tracker, int64_t particles)
{
    static const double cpu_slowdown[] = {[KD_BASELINE] = 4, [KD_AVX2] = 1.7, [KD_AVX512] = 1};
    const kd_model *model = tracker->model;
    double cpu_particle = 0, cpu_turn = 0, gpu_turn = 0;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        const double share = 1 / (double)stage->every;
        if (kd_stage_takes_particles(stage)) {
            const bool plain = stage->code->kind == KD_CODE_map && !stage->element->bound[0];
            cpu_particle += share * (plain ? 0.35e-9 : 0.9e-9);
            cpu_turn += share * 0.02e-6;
            gpu_turn += share * (stage->kind == KD_STAGE_MAP ? 0.08e-6 : 2.5e-6);
        } else if (stage->kind == KD_STAGE_CONVOLUTION) {
            cpu_turn += share * 15e-9 * stage->convolution.points;
            gpu_turn += share * (kd_convolution_is_small(&stage->convolution) ? 1e-6 : 30e-6);
        }
    }
    const double count = (double)particles, turns = (double)MAX(model->turns, 1);
    const double threads = fmax(1, fmin(kd_cpu_threads(tracker->threads), count / 1024));
    cpu_turn += count * cpu_particle * cpu_slowdown[kd_host_instruction_set()] / threads *
                (model->real_size == sizeof(float) ? 0.6 : 1);
    gpu_turn += count * cpu_particle / 500;
    const double cpu_start = 10e-9 * count / threads, gpu_start = 0.45;
    return gpu_start + turns * gpu_turn < cpu_start + turns * cpu_turn;
}

static bool check_room(kd_backend *backend, int64_t particles, double bytes, GError **error)
{
    const double room = backend->class->free_memory(backend);
    if (bytes <= room)
        return true;
    const kd_place *root = &backend->model->reader.root;
    return kd_fail_at(error, KD_AT_KEY(KD_AT_KEY(root, "beam"), "particles"),
                      "%" G_GINT64_FORMAT " particles need %.3g GB of memory, but %s has %.3g GB "
                      "free; use at most about %.2g",
                      particles, bytes / 1e9, backend->name, room / 1e9,
                      0.9 * (double)particles * room / bytes);
}

static kd_backend *open_backend(kd_tracker *tracker, int device, int64_t particles, double bytes,
                                GError **error)
{
    kd_backend *backend = device == KD_DEVICE_CPU
                              ? kd_cpu_backend_new(tracker->model, tracker->threads)
                              : kd_cuda_backend_new(tracker->model, device, tracker->fusion, error);
    if (!backend || check_room(backend, particles, bytes, error))
        return backend;
    backend->class->free(backend);
    return NULL;
}

static char *open_best(kd_tracker *tracker, int64_t particles, double bytes, GError **error)
{
    g_autoptr(GError) obstacle = NULL;
    const bool fits_host = bytes < 1e8 || bytes <= kd_host_free_memory();
    if (!fits_host || gpu_is_faster(tracker, particles))
        tracker->backend = open_backend(tracker, 0, particles, bytes, &obstacle);
    if (tracker->backend)
        return g_strdup(fits_host ? "faster than the CPU for this run"
                                  : "the host's memory is too small");
    tracker->backend = open_backend(tracker, KD_DEVICE_CPU, particles, bytes, error);
    return g_strdup(obstacle ? obstacle->message : "a run this small gains nothing from a GPU");
}

bool kd_tracker_open_device(kd_tracker *tracker, int64_t particles, double bytes, GError **error)
{
    g_autofree char *reason = NULL;
    if (tracker->device == KD_DEVICE_AUTO)
        reason = open_best(tracker, particles, bytes, error);
    else
        tracker->backend = open_backend(tracker, tracker->device, particles, bytes, error);
    tracker->device_reason = reason ? g_steal_pointer(&reason) : g_strdup("as asked");
    return tracker->backend != NULL;
}

bool kd_tracker_prepare_device(kd_tracker *tracker, GError **error)
{
    kd_backend *backend = tracker->backend;
    if (!backend->class->prepare(backend, error))
        return false;
    g_autofree char *hardware = backend->description;
    backend->description = g_strdup_printf("%s; %s", hardware, tracker->device_reason);
    return true;
}

const char *kd_tracker_get_device(const kd_tracker *tracker)
{
    return tracker->backend ? tracker->backend->name : NULL;
}

const char *kd_tracker_get_device_description(const kd_tracker *tracker)
{
    return tracker->backend ? tracker->backend->description : NULL;
}
