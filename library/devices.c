/* Chooses and opens the back end. */
#include "devices.h"

#include "backends/cpu/cpu.h"
#include "backends/cuda/cuda_kind.h"
#include "core/support/host.h"
#include "core/tracker/tracker.h"

#include <math.h>
#include <string.h>

static const kd_device_kind *const accelerators[] = {
#ifdef HAVE_CUDA
    &kd_cuda_kind,
#endif
    NULL};

const kd_device_kind *kd_usual_accelerator(GError **error)
{
    if (!accelerators[0])
        kd_set_error(error, KD_ERROR_INPUT,
                     "no GPU can be used, since this Kickdrift was built without the CUDA Toolkit");
    return accelerators[0];
}

int kd_count_cards(const kd_device_kind *accelerator)
{
    return accelerator ? accelerator->count() : 0;
}

bool kd_parse_device(const char *text, const kd_device_kind **accelerator, int *device,
                     GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    const char *name = parts[0] ? parts[0] : "";
    const kd_device_kind *const *kind = accelerators;
    while (*kind && g_ascii_strcasecmp((*kind)->name, name) != 0)
        kind++;
    guint64 ordinal = 0;
    if (g_ascii_strcasecmp(text, "auto") == 0)
        *device = KD_DEVICE_AUTO;
    else if (g_ascii_strcasecmp(text, kd_cpu_kind.name) == 0)
        *device = KD_DEVICE_CPU;
    else if ((*kind || g_ascii_strcasecmp(name, "cuda") == 0) &&
             (!parts[1] || g_ascii_string_to_unsigned(parts[1], 10, 0, G_MAXINT, &ordinal, NULL)))
        *device = (int)ordinal;
    else
        return kd_fail(error, KD_ERROR_INPUT,
                       "unknown device \"%s\"; use auto, cpu, cuda or cuda:K", text);
    *accelerator = *kind ? *kind : accelerators[0];
    return true;
}

bool kd_tracker_set_device(kd_tracker *tracker, const char *device, kd_error **error)
{
    KD_ENTER(error, false, tracker, device);
    if (!kd_parse_device(device, &tracker->accelerator, &tracker->device, kd_gerror(error)))
        return false;
    tracker->any_gpu = tracker->device >= 0 && !strchr(device, ':');
    return true;
}

static int own_gpu(const kd_tracker *tracker)
{
    const int gpus = tracker->team ? kd_count_cards(tracker->accelerator) : 0;
    return gpus > 0 ? tracker->team->rank_on_host % gpus : 0;
}

/* Unless they are asked for, a rank takes no more threads than its share of the job's cores. */
static int threads_of(const kd_tracker *tracker)
{
    const int threads = kd_host_threads(tracker->threads);
    return tracker->team && tracker->threads <= 0 ? MIN(threads, tracker->own_cores) : threads;
}

/* It is a model and not a timing, so that one command always takes the same device. The figures are
 * seconds, from bench/ on a Xeon with AVX-512 and an H100. */
kd_run_times kd_guess_run_times(const kd_tracker *tracker, int64_t particles, int cpu_threads,
                                double slowdown)
{
    static const double cpu_slowdown[] = {[KD_BASELINE] = 4, [KD_AVX2] = 1.7, [KD_AVX512] = 1};
    const kd_model *model = tracker->model;
    double cpu_particle = 0, cpu_turn = 0, gpu_turn = 0;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        const double share = 1 / (double)stage->every;
        const kd_stage_cost cost = kd_cpu_cost_of(stage);
        cpu_particle += cost.particle;
        cpu_turn += cost.turn;
        if (kd_stage_takes_particles(stage))
            gpu_turn += share * (stage->kind == KD_STAGE_MAP ? 0.08e-6 : 2.5e-6);
        else if (stage->kind == KD_STAGE_GRID_CONVOLUTION)
            gpu_turn += 50e-6 + 0.1e-9 * (double)kd_grid_size(&stage->grid.shape);
        else if (stage->kind == KD_STAGE_CONVOLUTION)
            gpu_turn += share * (kd_convolution_is_small(&stage->convolution) ? 1e-6 : 12e-6);
    }
    const double count = (double)particles, turns = (double)MAX(model->turns, 1);
    /* Threads share cores and memory: 16 do the work of 8 or 9. */
    const double threads = pow(fmax(1, fmin(cpu_threads, count / 1024)), 0.78);
    cpu_turn += count * cpu_particle * cpu_slowdown[kd_host_instruction_set()] / threads *
                (model->real_size == sizeof(float) ? 0.6 : 1);
    return (kd_run_times){10e-9 * count / threads + turns * cpu_turn, turns * gpu_turn,
                          turns * count * cpu_particle * slowdown / 600};
}

/* Whether a GPU would finish the lattice's turns first, its start-up included. */
static bool gpu_is_faster(const kd_tracker *tracker, int64_t particles, double slowdown,
                          bool streamed)
{
    const kd_run_times times =
        kd_guess_run_times(tracker, particles, threads_of(tracker), slowdown);
    const double pinning = streamed ? 10e-9 * (double)particles : 0;
    return KD_GPU_START + pinning + times.gpu_latency + times.gpu_work < times.cpu;
}

static kd_backend *open_site(kd_tracker *tracker, kd_site site, GError **error)
{
    if (site.streamed && tracker->team) {
        kd_set_error(error, KD_ERROR_INPUT,
                     "in a team, a rank's particles cannot pass through its GPU in batches; keep "
                     "them on the GPU, with more ranks if need be, or track on the CPU");
        return NULL;
    }
    if (!kd_model_check_room(tracker->model, error) ||
        (site.streamed && !kd_model_check_independent(tracker->model, error)))
        return NULL;
    const kd_device_kind *kind = site.device == KD_DEVICE_CPU ? &kd_cpu_kind
                                 : tracker->accelerator       ? tracker->accelerator
                                                              : kd_usual_accelerator(error);
    const kd_backend_options options = {threads_of(tracker), tracker->widest, tracker->fusion,
                                        tracker->company};
    kd_backend *backend = kind ? kind->open(tracker->model, site, options, error) : NULL;
    if (backend)
        backend->team = tracker->team;
    return backend;
}

/* A beam too large for a GPU stays on the host and passes through it, if the lattice allows. */
static kd_backend *open_with_room(kd_tracker *tracker, int device, int64_t particles, double bytes,
                                  GError **error)
{
    g_autoptr(kd_backend) backend = open_site(tracker, (kd_site){.device = device}, error);
    const double room = backend ? backend->class->free_memory(backend) : 0;
    if (!backend || bytes <= room)
        return g_steal_pointer(&backend);
    const char *remark = "";
    if (device != KD_DEVICE_CPU && !kd_model_check_independent(tracker->model, NULL))
        remark = ", and a collective lattice cannot take them in batches";
    else if (device != KD_DEVICE_CPU && bytes > kd_host_free_memory())
        remark = ", and the host cannot hold them either";
    else if (device != KD_DEVICE_CPU)
        return open_site(tracker, (kd_site){.device = device, .streamed = true}, error);
    kd_set_error_at(error, KD_AT_KEY(KD_AT_KEY(&tracker->model->reader.root, "beam"), "particles"),
                    "%" G_GINT64_FORMAT " particles need %.3g GB of memory, but %s has %.3g GB "
                    "free%s; use at most about %.2g",
                    particles, bytes / 1e9, backend->name, room / 1e9, remark,
                    0.9 * (double)particles * room / bytes);
    return NULL;
}

void kd_tracker_give_up_gpu(kd_tracker *tracker, guint warnings_before, const GError *obstacle)
{
    GQueue *warnings = &tracker->model->warnings;
    while (warnings->length > warnings_before)
        g_free(g_queue_pop_tail(warnings));
    g_queue_push_tail(
        warnings,
        g_strdelimit(g_strdup_printf("using the CPU, because %s", obstacle->message), "\n", ' '));
    tracker->shuns_gpu = true;
}

/* Takes the back end, and returns it if all went well. */
static kd_backend *furnish(kd_tracker *tracker, kd_backend *opened, const kd_beam_order *order,
                           const char *reason, GError **error)
{
    g_autoptr(kd_backend) backend = opened;
    return backend && kd_backend_allocate_beam(backend, order->own, order->losses, error) &&
                   kd_tracker_equip(tracker, backend, reason, error)
               ? g_steal_pointer(&backend)
               : NULL;
}

/* NULL leaves the run to the CPU, for that reason. */
static kd_backend *try_gpu(kd_tracker *tracker, const kd_beam_order *order, double bytes,
                           char **reason)
{
    const int64_t particles = order->largest_share;
    const bool fits_host = bytes < 1e8 || bytes <= kd_host_free_memory();
    /* A run that an H100 would not win does not wake the driver. */
    if (fits_host && !gpu_is_faster(tracker, particles, 1, false)) {
        *reason = g_strdup("a run this small gains nothing from a GPU");
        return NULL;
    }
    const int device = own_gpu(tracker);
    const double slowdown = tracker->accelerator
                                ? tracker->accelerator->slowdown(device, tracker->model->real_size)
                                : 1;
    const guint warnings = tracker->model->warnings.length;
    g_autoptr(GError) obstacle = NULL;
    kd_backend *gpu = NULL;
    if (!fits_host || gpu_is_faster(tracker, particles, slowdown, false))
        gpu = open_with_room(tracker, device, particles, bytes, &obstacle);
    if (gpu && gpu->site.streamed && !gpu_is_faster(tracker, particles, slowdown, true))
        g_clear_pointer(&gpu, kd_backend_free);
    gpu = furnish(tracker, gpu, order,
                  fits_host ? "faster than the CPU for this run" : "the host's memory is too small",
                  &obstacle);
    if (obstacle && kd_count_cards(tracker->accelerator) > 0) {
        kd_tracker_give_up_gpu(tracker, warnings, obstacle);
        *reason = g_strdup("the GPU cannot take this run");
    } else if (!gpu) {
        *reason = g_strdup(obstacle ? obstacle->message : "faster than this GPU for this run");
    }
    return gpu;
}

static kd_backend *open_for(kd_tracker *tracker, const kd_beam_order *order, GError **error)
{
    const kd_model *model = tracker->model;
    const size_t each =
        model->columns->len * model->real_size + (order->losses ? sizeof(int64_t) : 0);
    const double bytes = (double)order->largest_share * (double)each + (double)model->arena_size;
    g_autofree char *reason = NULL;
    kd_backend *gpu =
        tracker->device == KD_DEVICE_AUTO ? try_gpu(tracker, order, bytes, &reason) : NULL;
    if (gpu)
        return gpu;
    const int device = tracker->any_gpu ? own_gpu(tracker) : MAX(tracker->device, KD_DEVICE_CPU);
    return furnish(tracker, open_with_room(tracker, device, order->largest_share, bytes, error),
                   order, reason ? reason : "as asked", error);
}

static void convert_on_host(const kd_tracker *tracker, const kd_conversion *conversion)
{
    kd_convert_on_host(tracker->backend, conversion, kd_host_instruction_set(),
                       kd_host_threads(tracker->threads));
}

void kd_tracker_offer_devices(kd_tracker *tracker)
{
    static const kd_devices devices = {open_site, open_for, convert_on_host};
    tracker->devices = &devices;
    tracker->accelerator = accelerators[0];
    tracker->device = KD_DEVICE_AUTO;
}

const char *kd_tracker_get_device(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return tracker->backend ? tracker->backend->name : NULL;
}

const char *kd_tracker_get_device_description(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return tracker->backend ? tracker->backend->description : NULL;
}
