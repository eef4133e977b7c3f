/* Convolutions on the card: by direct sums while those are cheap, then by the FFTs that laps can
 * run too, and the longest by cuFFT. */
#include "gpu.h"

#include "core/support/host.h"

enum { THREADS = 512 };

typedef struct {
    int64_t size;
    double *signal, *result;
    void *lines, *response;
    CUfunction copy, multiply;
} fft_route;

struct kd_gpu_convolver {
    kd_reach reach;
    fft_route route;
    int route_wanted, label; /* they differ if cuFFT is missing */
    double *response;        /* with its margins; or the spectrum and the room for fourier.cuh */
    CUfunction kernel;
    const kd_cufft *cufft;
    cufftHandle plans[2];
    int plan_count;
    CUgraphExec graph; /* the FFT route's copies and kernels, as one launch */
};

bool kd_gpu_check_cufft(const kd_gpu *gpu, cufftResult result, GError **error)
{
    return result == CUFFT_SUCCESS ||
           kd_fail(
               error, KD_ERROR_RUN, "%s: cuFFT failed with code %d%s", gpu->backend.name, result,
               result == CUFFT_ALLOC_FAILED ? " (out of memory); use fewer bins or particles" : "");
}

static bool enqueue_ffts(kd_gpu *gpu, const kd_gpu_convolver *convolver, const kd_stage *stage,
                         fft_route *route, GError **error)
{
    const kd_cufft *cufft = convolver->cufft;
    void *input = gpu->backend.memory.arena + stage->input->offset;
    void *output = gpu->backend.memory.arena + stage->output->offset;
    int64_t lines = route->size / 2 + 1, points = convolver->reach.points;
    const int64_t blocks = points / THREADS + 1;
    return kd_gpu_launch(gpu, route->copy, blocks, THREADS,
                         (void *[]){&route->signal, &input, &points}, error) &&
           kd_gpu_check_cufft(
               gpu, cufft->cufftExecD2Z(convolver->plans[0], route->signal, route->lines), error) &&
           kd_gpu_launch(gpu, route->multiply, lines / THREADS + 1, THREADS,
                         (void *[]){&route->lines, &route->response, &lines}, error) &&
           kd_gpu_check_cufft(
               gpu, cufft->cufftExecZ2D(convolver->plans[1], route->lines, route->result), error) &&
           kd_gpu_launch(gpu, route->copy, blocks, THREADS,
                         (void *[]){&output, &route->result, &points}, error);
}

static bool capture_ffts(kd_gpu *gpu, kd_gpu_convolver *convolver, const kd_stage *stage,
                         fft_route *route, GError **error)
{
    CUgraph graph = NULL;
    if (!KD_CUDA(gpu, error, cuStreamBeginCapture, gpu->stream, CU_STREAM_CAPTURE_MODE_RELAXED))
        return false;
    const bool enqueued = enqueue_ffts(gpu, convolver, stage, route, error);
    const bool built =
        KD_CUDA(gpu, error, cuStreamEndCapture, gpu->stream, &graph) && enqueued &&
        KD_CUDA(gpu, error, cuGraphInstantiateWithFlags, &convolver->graph, graph, 0);
    return (!graph || KD_CUDA(gpu, error, cuGraphDestroy, graph)) && built;
}

static bool prepare_ffts(kd_gpu *gpu, kd_gpu_convolver *convolver, const kd_stage *stage,
                         GError **error)
{
    static const cufftType directions[] = {CUFFT_D2Z, CUFFT_Z2D};
    fft_route *route = &convolver->route;
    route->size = kd_convolution_fft_size(&stage->convolution);
    const size_t bytes = (size_t)(route->size + 2) * sizeof(double);
    double *spectrum = kd_convolution_spectrum(&stage->convolution, 1, 0);
    bool ready =
        (spectrum || kd_fail_at(error, stage->element->instance.place,
                                "its convolution does not fit in memory; use fewer bins")) &&
        (route->response = kd_gpu_allocate(gpu, bytes, 0, error)) &&
        kd_gpu_upload(gpu, route->response, spectrum, bytes, error) &&
        (route->signal = kd_gpu_allocate(gpu, bytes, 0, error)) &&
        (route->result = kd_gpu_allocate(gpu, bytes, 0, error)) &&
        (route->lines = kd_gpu_allocate(gpu, bytes, 0, error)) &&
        kd_gpu_find(gpu, &route->copy, gpu->core, "copy", error) &&
        kd_gpu_find(gpu, &route->multiply, gpu->core, "multiply_spectra", error);
    kd_host_free(spectrum);
    for (size_t i = 0; ready && i < G_N_ELEMENTS(directions); i++) {
        cufftHandle *plan = &convolver->plans[i];
        ready = kd_gpu_check_cufft(
            gpu, convolver->cufft->cufftPlan1d(plan, (int)route->size, directions[i], 1), error);
        convolver->plan_count += ready;
        ready = ready && kd_gpu_check_cufft(
                             gpu, convolver->cufft->cufftSetStream(*plan, gpu->stream), error);
    }
    return ready && capture_ffts(gpu, convolver, stage, route, error);
}

/* With an `input` of NULL it makes the spectrum. */
static bool run_fourier(kd_gpu *gpu, kd_gpu_convolver *convolver, void *input, void *output,
                        GError **error)
{
    const int64_t tiles = ((int64_t)1 << kd_fourier_bits(convolver->reach)) / KD_FOURIER_TILE;
    for (int32_t phase = 0; phase < KD_FOURIER_PHASES - !input; phase++)
        if (!kd_gpu_launch(
                gpu, convolver->kernel, MIN(tiles, 2 * (int64_t)gpu->card.processors), THREADS,
                (void *[]){&phase, &convolver->reach, &convolver->response, &input, &output},
                error))
            return false;
    return true;
}

static bool prepare_own(kd_gpu *gpu, kd_gpu_convolver *convolver, const kd_convolution *c,
                        GError **error)
{
    static const char *const names[] = {[KD_LAP_SMALL_CONVOLUTION] = "convolve_small",
                                        [KD_LAP_WIDE_CONVOLUTION] = "convolve_wide",
                                        [KD_LAP_FOURIER_CONVOLUTION] = "convolve_by_fourier"};
    double *lags = convolver->response =
        kd_gpu_allocate(gpu, (size_t)kd_response_length(c->points) * sizeof(double), 0, error);
    if (!lags ||
        !kd_gpu_upload(gpu, lags + kd_response_middle(c->points) + 1 - c->points,
                       c->at_lag + 1 - c->points, (2 * (size_t)c->points - 1) * sizeof(double),
                       error) ||
        !kd_gpu_find(gpu, &convolver->kernel, gpu->core, names[convolver->label], error))
        return false;
    if (convolver->label != KD_LAP_FOURIER_CONVOLUTION)
        return true;
    const size_t size = (size_t)1 << kd_fourier_bits(convolver->reach);
    double *middle = lags + kd_response_middle(c->points);
    CUfunction lay_out = NULL;
    convolver->response =
        kd_gpu_allocate(gpu, 2 * sizeof(double) * (3 * size + KD_FOURIER_TILE), 0, error);
    const bool made =
        convolver->response && kd_gpu_find(gpu, &lay_out, gpu->core, "lay_out_fourier", error) &&
        kd_gpu_launch(gpu, lay_out, (int64_t)size / THREADS, THREADS,
                      (void *[]){&convolver->reach, &convolver->response, &middle}, error) &&
        run_fourier(gpu, convolver, NULL, NULL, error);
    kd_gpu_release(gpu, lags);
    return made;
}

static bool prepare_one(kd_gpu *gpu, const kd_stage *stage, GError **error)
{
    kd_gpu_convolver *convolver = g_new0(kd_gpu_convolver, 1);
    g_ptr_array_add(gpu->convolvers, convolver);
    convolver->reach = kd_reach_of(&stage->convolution);
    convolver->label = convolver->route_wanted = kd_route_of(&stage->convolution);
    if (convolver->label == KD_BY_CUFFT) {
        g_autoptr(GError) cause = NULL;
        if ((convolver->cufft = kd_load_cufft(&cause)))
            return prepare_ffts(gpu, convolver, stage, error);
        kd_warn_at(&gpu->backend.model->warnings, stage->element->instance.place,
                   "summing its convolution directly, which is slow, because %s", cause->message);
        convolver->label = KD_LAP_WIDE_CONVOLUTION;
    }
    return prepare_own(gpu, convolver, &stage->convolution, error);
}

bool kd_gpu_prepare_convolvers(kd_gpu *gpu, GError **error)
{
    const kd_model *model = gpu->backend.model;
    kd_gpu_free_convolvers(gpu);
    for (guint i = 0; i < model->convolutions->len; i++)
        if (!prepare_one(gpu, model->convolutions->pdata[i], error))
            return false;
    return kd_gpu_prepare_grids(gpu, error);
}

char *kd_gpu_list_routes(const kd_gpu *gpu)
{
    char *letters = g_malloc0(gpu->convolvers->len + 1);
    for (guint i = 0; i < gpu->convolvers->len; i++) {
        const kd_gpu_convolver *convolver = gpu->convolvers->pdata[i];
        letters[i] = (char)('b' + convolver->route_wanted);
    }
    return letters;
}

double *kd_gpu_response(const kd_gpu *gpu, const kd_stage *convolution)
{
    return ((kd_gpu_convolver *)gpu->convolvers->pdata[convolution->serial])->response;
}

bool kd_gpu_convolve(kd_gpu *gpu, const kd_stage *stage, GError **error)
{
    kd_gpu_convolver *convolver = gpu->convolvers->pdata[stage->serial];
    if (convolver->graph)
        return KD_CUDA(gpu, error, cuGraphLaunch, convolver->graph, gpu->stream);
    void *input = gpu->backend.memory.arena + stage->input->offset;
    void *output = gpu->backend.memory.arena + stage->output->offset;
    if (convolver->label == KD_LAP_FOURIER_CONVOLUTION)
        return run_fourier(gpu, convolver, input, output, error);
    const int64_t blocks = convolver->label == KD_LAP_SMALL_CONVOLUTION
                               ? 1
                               : (convolver->reach.points + KD_WIDE_TILE - 1) / KD_WIDE_TILE;
    return kd_gpu_launch(gpu, convolver->kernel, blocks, THREADS,
                         (void *[]){&convolver->reach, &convolver->response, &input, &output},
                         error);
}

void kd_gpu_free_convolvers(kd_gpu *gpu)
{
    for (guint i = 0; i < gpu->convolvers->len; i++) {
        kd_gpu_convolver *convolver = gpu->convolvers->pdata[i];
        if (convolver->graph)
            (void)gpu->context.driver->cuGraphExecDestroy(convolver->graph);
        for (int plan = 0; plan < convolver->plan_count; plan++)
            (void)convolver->cufft->cufftDestroy(convolver->plans[plan]);
        void *const arrays[] = {convolver->route.signal, convolver->route.result,
                                convolver->route.lines, convolver->route.response,
                                convolver->response};
        for (size_t k = 0; k < G_N_ELEMENTS(arrays); k++)
            kd_gpu_release(gpu, arrays[k]);
        g_free(convolver);
    }
    g_ptr_array_set_size(gpu->convolvers, 0);
}
