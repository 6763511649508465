#include "workers/backends/cuda/work.h"

#include "workers/backends/cuda/gpu.h"

void *cuda_stream(void) {
    return gpu.stream;
}

static bool enqueue_graph(void *graph, Error *error) {
    return driver_check(driver.graph_launch(graph, gpu.stream), ERROR_INPUT,
                        "could not launch the graph", error);
}

static bool capture_graph(Work *work, Error *error) {
    const char *doing = "could not capture a graph";
    if (!driver_check(driver.capture_begin(gpu.stream, DRIVER_STREAM_CAPTURE_MODE_RELAXED),
                      ERROR_INPUT, doing, error))
        return false;
    DriverHandle graph = NULL;
    bool queued = work->loader->enqueue(work->executable, error);
    DriverResult ended = driver.capture_end(gpu.stream, &graph);
    bool captured =
        queued && driver_check(ended, ERROR_INPUT, doing, error) &&
        driver_check(driver.graph_instantiate(&work->graph, graph, 0), ERROR_INPUT, doing, error);
    if (graph)
        driver.graph_destroy(graph);
    return captured;
}

bool cuda_run(Work *work, TimingMode mode, double *ms, Error *error) {
    if (!ms)
        return gpu_run(work->loader->enqueue, work->executable, error);
    if (!mode.graph)
        return gpu_time(work->loader->enqueue, work->executable, mode.cold, ms, error);
    return (work->graph || capture_graph(work, error)) &&
           gpu_time(enqueue_graph, work->graph, mode.cold, ms, error);
}

void cuda_forget(Work *work) {
    if (work->graph)
        driver.graph_instance_destroy(work->graph);
}
