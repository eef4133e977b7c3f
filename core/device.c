/* Chooses and opens the back end. */
#include "tracker.h"

#include "host.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

bool kd_parse_device(const char *text, int *device, GError **error)
{
    guint64 ordinal = 0;
    if (g_ascii_strcasecmp(text, "auto") == 0)
        *device = KD_DEVICE_AUTO;
    else if (g_ascii_strcasecmp(text, "cpu") == 0)
        *device = KD_DEVICE_CPU;
    else if (g_ascii_strcasecmp(text, "cuda") == 0 ||
             (g_ascii_strncasecmp(text, "cuda:", strlen("cuda:")) == 0 &&
              g_ascii_string_to_unsigned(text + strlen("cuda:"), 10, 0, G_MAXINT, &ordinal, NULL)))
        *device = (int)ordinal;
    else
        return kd_fail(error, KD_ERROR_INPUT,
                       "unknown device \"%s\"; use auto, cpu, cuda or cuda:K", text);
    return true;
}

bool kd_tracker_set_device(kd_tracker *tracker, const char *device, kd_error **error)
{
    if (!kd_parse_device(device, &tracker->device, kd_gerror(error)))
        return false;
    tracker->any_gpu = g_ascii_strcasecmp(device, "cuda") == 0;
    return true;
}

static int own_gpu(const kd_tracker *tracker)
{
    const int gpus = tracker->team ? kd_cuda_count_gpus() : 0;
    return gpus > 0 ? tracker->team->rank_on_host % gpus : 0;
}

/* Unless they are asked for, the ranks on a host take no more threads than it has. */
static int own_threads(const kd_tracker *tracker)
{
    const int threads = kd_cpu_threads(tracker->threads);
    if (!tracker->team || tracker->threads > 0)
        return threads;
    return (int)CLAMP(sysconf(_SC_NPROCESSORS_ONLN) / tracker->team->ranks_on_host, 1, threads);
}

/* Whether a GPU would finish the lattice's turns first, its start-up included. It is a model and
 * not a timing, so that one command always takes the same device. The figures are seconds, from
 * bench/ on a Xeon with AVX-512 and an H100. */
static bool gpu_is_faster(const kd_tracker *tracker, int64_t particles, bool streamed)
{
    static const double cpu_slowdown[] = {[KD_BASELINE] = 4, [KD_AVX2] = 1.7, [KD_AVX512] = 1};
    const kd_model *model = tracker->model;
    double cpu_particle = 0, cpu_turn = 0, gpu_turn = 0;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        const double share = 1 / (double)stage->every;
        if (kd_stage_takes_particles(stage)) {
            const bool plain = stage->code->kind == KD_CODE_map && !stage->binding.has_buffers;
            cpu_particle += share * (plain ? 0.4e-9 : 1.4e-9);
            cpu_turn += share * 0.02e-6;
            gpu_turn += share * (stage->kind == KD_STAGE_MAP ? 0.08e-6 : 2.5e-6);
        } else if (stage->kind == KD_STAGE_CONVOLUTION) {
            cpu_turn += share * 15e-9 * stage->convolution.points;
            gpu_turn += share * (kd_convolution_is_small(&stage->convolution) ? 1e-6 : 30e-6);
        }
    }
    const double count = (double)particles, turns = (double)MAX(model->turns, 1);
    /* Threads share cores and memory: 16 do the work of 8 or 9. */
    const double threads = pow(fmax(1, fmin(own_threads(tracker), count / 1024)), 0.78);
    cpu_turn += count * cpu_particle * cpu_slowdown[kd_host_instruction_set()] / threads *
                (model->real_size == sizeof(float) ? 0.6 : 1);
    gpu_turn += count * cpu_particle / 600;
    const double cpu_start = 10e-9 * count / threads;
    const double gpu_start = 0.37 + (streamed ? 10e-9 * count : 0); /* to pin the memory */
    return gpu_start + turns * gpu_turn < cpu_start + turns * cpu_turn;
}

kd_backend *kd_tracker_open_site(kd_tracker *tracker, kd_site site, GError **error)
{
    if (site.streamed && tracker->team) {
        kd_set_error(error, KD_ERROR_INPUT,
                     "in a team, a rank's particles cannot pass through its GPU in batches; keep "
                     "them on the GPU, with more ranks if need be, or track on the CPU");
        return NULL;
    }
    if (site.streamed && !kd_model_check_independent(tracker->model, error))
        return NULL;
    kd_backend *backend =
        site.device == KD_DEVICE_CPU
            ? kd_cpu_backend_new(tracker->model, own_threads(tracker), tracker->widest)
            : kd_cuda_backend_new(tracker->model, site, tracker->fusion, error);
    if (backend)
        backend->team = tracker->team;
    return backend;
}

/* A beam too large for a GPU stays on the host and passes through it, if the lattice allows. */
static kd_backend *open_with_room(kd_tracker *tracker, int device, int64_t particles, double bytes,
                                  GError **error)
{
    g_autoptr(kd_backend) backend =
        kd_tracker_open_site(tracker, (kd_site){.device = device}, error);
    const double room = backend ? backend->class->free_memory(backend) : 0;
    if (!backend || bytes <= room)
        return g_steal_pointer(&backend);
    const char *remark = "";
    if (device != KD_DEVICE_CPU && !kd_model_check_independent(tracker->model, NULL))
        remark = ", and a collective lattice cannot take them in batches";
    else if (device != KD_DEVICE_CPU && bytes > kd_host_free_memory())
        remark = ", and the host cannot hold them either";
    else if (device != KD_DEVICE_CPU)
        return kd_tracker_open_site(tracker, (kd_site){.device = device, .streamed = true}, error);
    kd_set_error_at(error, KD_AT_KEY(KD_AT_KEY(&tracker->model->reader.root, "beam"), "particles"),
                    "%" G_GINT64_FORMAT " particles need %.3g GB of memory, but %s has %.3g GB "
                    "free%s; use at most about %.2g",
                    particles, bytes / 1e9, backend->name, room / 1e9, remark,
                    0.9 * (double)particles * room / bytes);
    return NULL;
}

static kd_backend *open_best(kd_tracker *tracker, int64_t particles, double bytes, char **reason,
                             GError **error)
{
    g_autoptr(GError) obstacle = NULL;
    g_autoptr(kd_backend) gpu = NULL;
    const bool fits_host = bytes < 1e8 || bytes <= kd_host_free_memory();
    if (!fits_host || gpu_is_faster(tracker, particles, false))
        gpu = open_with_room(tracker, own_gpu(tracker), particles, bytes, &obstacle);
    if (gpu && (!gpu->site.streamed || gpu_is_faster(tracker, particles, true))) {
        *reason = g_strdup(fits_host ? "faster than the CPU for this run"
                                     : "the host's memory is too small");
        return g_steal_pointer(&gpu);
    }
    *reason = g_strdup(obstacle ? obstacle->message : "a run this small gains nothing from a GPU");
    return open_with_room(tracker, KD_DEVICE_CPU, particles, bytes, error);
}

kd_backend *kd_tracker_open_for(kd_tracker *tracker, int64_t particles, size_t bytes_each,
                                char **reason, GError **error)
{
    const double bytes =
        (double)particles * (double)bytes_each + (double)tracker->model->arena_size;
    if (tracker->device == KD_DEVICE_AUTO)
        return open_best(tracker, particles, bytes, reason, error);
    *reason = g_strdup("as asked");
    return open_with_room(tracker, tracker->any_gpu ? own_gpu(tracker) : tracker->device, particles,
                          bytes, error);
}

const char *kd_tracker_get_device(const kd_tracker *tracker)
{
    return tracker->backend ? tracker->backend->name : NULL;
}

const char *kd_tracker_get_device_description(const kd_tracker *tracker)
{
    return tracker->backend ? tracker->backend->description : NULL;
}
