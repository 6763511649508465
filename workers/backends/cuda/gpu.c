#include "workers/backends/cuda/gpu.h"

#include "core/base/embed.h"
#include "workers/backends/cuda/nvrtc.h"
#include "workers/common/cache.h"

EMBED_TEXT(element_source, "core/device/element.h");
EMBED_TEXT(random_source, "core/device/random.h");
EMBED_TEXT(tally_source, "workers/backends/tally.h");
EMBED_TEXT(strided_source, "workers/backends/strided.h");
EMBED_TEXT(helper_source, "workers/backends/cuda/helpers.cu");

enum { THREADS = 256, BLOCKS = 1024 }; // THREADS as in helpers.cu
static const Bits GATE_PATIENCE_NS = 50000000, LISTEN_NS = 6000000, LONGEST_OWN_GAP_NS = 200000;

// What the helper kernels write.
typedef struct {
    Bits sums[MOST_REGIONS];
    Bits histogram[ROW_ERROR_BINS];
    Tally tallies[BLOCKS];
} Findings;

// Host memory that the GPU can reach at the same address.
typedef struct {
    volatile Bits gate;
    Bits longest_gap;
    Findings findings;
} Pinned;

Gpu gpu;

static struct {
    DriverHandle fill, convert, move, checksum, compare, gate, listen;
    DriverHandle start, stop; // events
    Findings *findings;       // on the device
    Pinned *pinned;
    void *sweep; // overwriting it empties the L2 cache
    size_t sweep_bytes;
} helpers;

static bool check(DriverResult result, const char *doing, Error *error) {
    return driver_check(result, ERROR_ENVIRONMENT, doing, error);
}

static bool wait_for_stream(const char *doing, Error *error) {
    return check(driver.stream_wait(gpu.stream), doing, error);
}

char *gpu_helper_source(void) {
    return string_printf("%s\n%s\n%s\n%s\n%s", element_source, random_source, tally_source,
                         strided_source, helper_source);
}

static bool load_helpers(Error *error) {
    AUTO_FREE char *source = gpu_helper_source();
    Device own = {0}; // the kernel's compiler may be another
    if (!cuda_describe_toolchain(&own, error))
        return false;
    json_auto_t *keyed = json_pack("[sss]", source, gpu.device.arch, own.compiler);
    AUTO_TEXT Text cubin = {0};
    AUTO_TEXT Text log = {0};
    json_auto_t *notes = cache_get(hash_json(keyed), &cubin);
    if (!notes) {
        notes = json_object();
        if (!nvrtc_compile(source, "helpers.cu", gpu.device.arch, NULL, NULL, &cubin, &log, error))
            return fail(error, ERROR_ENVIRONMENT, "could not compile for %s: %s\n%s",
                        gpu.device.arch, error->message, text_string(&log));
        cache_put(hash_json(keyed), &cubin, notes);
    }
    DriverHandle module;
    const char *doing = "could not load tiletune's own kernels; is the driver older than NVRTC?";
    return check(driver.module_load(&module, cubin.bytes), doing, error) &&
           check(driver.module_function(&helpers.fill, module, "tiletune_fill"), doing, error) &&
           check(driver.module_function(&helpers.move, module, "tiletune_move"), doing, error) &&
           check(driver.module_function(&helpers.convert, module, "tiletune_convert"), doing,
                 error) &&
           check(driver.module_function(&helpers.checksum, module, "tiletune_checksum"), doing,
                 error) &&
           check(driver.module_function(&helpers.compare, module, "tiletune_compare"), doing,
                 error) &&
           check(driver.module_function(&helpers.gate, module, "tiletune_gate"), doing, error) &&
           check(driver.module_function(&helpers.listen, module, "tiletune_listen"), doing, error);
}

bool gpu_open(const Device *device, size_t *memory, Error *error) {
    gpu.device = *device;
    if (!driver_load(error))
        return false;
    helpers.sweep_bytes =
        2 * (size_t)driver_device_attribute(device->ordinal, DRIVER_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    const char *doing = "could not open the GPU";
    int handle;
    DriverHandle context;
    return check(driver.device_get(&handle, device->ordinal), doing, error) &&
           check(driver.context_retain(&context, handle), doing, error) &&
           check(driver.context_set(context), doing, error) &&
           check(driver.stream_create(&gpu.stream, 0), doing, error) &&
           check(driver.event_create(&helpers.start, 0), doing, error) &&
           check(driver.event_create(&helpers.stop, 0), doing, error) &&
           check(driver.allocate((void **)&helpers.findings, sizeof(Findings)), doing, error) &&
           check(driver.allocate(&helpers.sweep, helpers.sweep_bytes), doing, error) &&
           check(driver.allocate_host((void **)&helpers.pinned, sizeof(Pinned),
                                      DRIVER_MEMHOSTALLOC_DEVICEMAP),
                 doing, error) &&
           load_helpers(error) &&
           check(driver.memory_info(memory, &gpu.total_memory), doing, error);
}

size_t gpu_cache_bytes(void) {
    return helpers.sweep_bytes / 2;
}

void *gpu_allocate(size_t bytes, Error *error) {
    void *memory = NULL;
    bytes += !bytes; // the driver refuses 0, and under a sanitizer an empty tensor has no guards
    // The driver takes long to refuse what could never fit.
    DriverResult result =
        bytes > gpu.total_memory ? DRIVER_ERROR_OUT_OF_MEMORY : driver.allocate(&memory, bytes);
    AUTO_FREE char *doing = string_printf("could not allocate %zu MiB", bytes >> 20);
    ErrorKind kind = result == DRIVER_ERROR_OUT_OF_MEMORY ? ERROR_INPUT : ERROR_ENVIRONMENT;
    return driver_check(result, kind, doing, error) ? memory : NULL;
}

void gpu_release(void *memory, size_t bytes) {
    (void)bytes;
    driver.release(memory);
}

bool gpu_set(void *memory, int byte, size_t bytes, Error *error) {
    return !bytes || check(driver.set(memory, (unsigned char)byte, bytes, gpu.stream),
                           "could not set memory", error);
}

bool gpu_copy(void *to, const void *from, size_t bytes, Error *error) {
    return (!bytes || check(driver.copy(to, from, bytes, gpu.stream), "could not copy", error)) &&
           wait_for_stream("could not copy", error);
}

static bool launch_helper(DriverHandle helper, unsigned columns, unsigned rows, unsigned threads,
                          void **arguments, Error *error) {
    DriverLaunch launch = {
        .grid = {columns, rows, 1}, .block = {threads, 1, 1}, .stream = gpu.stream};
    return check(driver.launch(&launch, helper, arguments, NULL), "could not launch a helper",
                 error);
}

static unsigned blocks_for(Bits threads) {
    return threads < (Bits)BLOCKS * THREADS ? (unsigned)(threads / THREADS) + 1 : BLOCKS;
}

bool gpu_fill(void *tensor, ElementType type, size_t count, const Distribution *from, Bits seed,
              Error *error) {
    return launch_helper(helpers.fill, blocks_for(count), 1, THREADS,
                         (void *[]){&tensor, &type, &count, (void *)from, &seed}, error);
}

bool gpu_move(const Move *move, Error *error) {
    return launch_helper(helpers.move, blocks_for(move->words), 1, THREADS,
                         (void *[]){(void *)move}, error);
}

bool gpu_convert(void *to, ElementType to_type, const void *from, ElementType from_type,
                 size_t count, Error *error) {
    return launch_helper(helpers.convert, blocks_for(count), 1, THREADS,
                         (void *[]){&to, &to_type, (void *)&from, &from_type, &count}, error);
}

bool gpu_checksum(const Region *regions, size_t count, Bits *sums, Error *error) {
    Region all[MOST_REGIONS] = {0};
    Bits longest = 0;
    for (size_t i = 0; i < count; i++) {
        all[i] = regions[i];
        longest = regions[i].bytes > longest ? regions[i].bytes : longest;
    }
    Bits *on_device = helpers.findings->sums, *on_host = helpers.pinned->findings.sums;
    if (!gpu_set(on_device, 0, count * sizeof *sums, error) ||
        !launch_helper(helpers.checksum, blocks_for(longest / 64), (unsigned)count, THREADS,
                       (void *[]){all, &on_device}, error) ||
        !gpu_copy(on_host, on_device, count * sizeof *sums, error))
        return false;
    memcpy(sums, on_host, count * sizeof *sums);
    return true;
}

bool gpu_compare(const Comparison *comparison, Tally *tally, Bits histogram[ROW_ERROR_BINS],
                 Error *error) {
    Tally *tallies = helpers.findings->tallies;
    Bits *bins = helpers.findings->histogram;
    const Findings *found = &helpers.pinned->findings;
    unsigned blocks = blocks_for(32 * (comparison->elements / comparison->row_length));
    if (!gpu_set(bins, 0, sizeof found->histogram, error) ||
        !launch_helper(helpers.compare, blocks, 1, THREADS,
                       (void *[]){(void *)comparison, &tallies, &bins}, error) ||
        !gpu_copy(&helpers.pinned->findings, helpers.findings,
                  offsetof(Findings, tallies) + blocks * sizeof(Tally), error))
        return false;
    for (unsigned block = 0; block < blocks; block++)
        tally_merge(tally, &found->tallies[block]);
    memcpy(histogram, found->histogram, sizeof found->histogram);
    return true;
}

// A fault in an earlier launch outranks the refusal of a later one, so these wait in any case.
bool gpu_run(bool (*enqueue)(void *context, Error *error), void *context, Error *error) {
    bool queued = enqueue(context, error);
    return wait_for_stream("the kernel failed", error) && queued;
}

bool gpu_time(bool (*enqueue)(void *context, Error *error), void *context, bool flush_cache,
              double *ms, Error *error) {
    const char *doing = "the kernel failed";
    volatile Bits *gate = &helpers.pinned->gate;
    Bits ticket = *gate + 1, patience = GATE_PATIENCE_NS;
    bool queued =
        (!flush_cache || gpu_set(helpers.sweep, 0, helpers.sweep_bytes, error)) &&
        launch_helper(helpers.gate, 1, 1, 1, (void *[]){&gate, &ticket, &patience}, error) &&
        check(driver.event_record(helpers.start, gpu.stream), doing, error) &&
        enqueue(context, error) &&
        check(driver.event_record(helpers.stop, gpu.stream), doing, error);
    *gate = ticket;
    float elapsed = 0;
    bool timed = wait_for_stream(doing, error) && queued &&
                 check(driver.event_elapsed(&elapsed, helpers.start, helpers.stop), doing, error);
    *ms = elapsed;
    return timed;
}

bool gpu_is_shared(void) {
    Bits duration = LISTEN_NS, *gap = &helpers.pinned->longest_gap;
    Error ignored; // the next use of the GPU meets the same fault
    return launch_helper(helpers.listen, 1, 1, 1, (void *[]){&duration, &gap}, &ignored) &&
           wait_for_stream("", &ignored) && *gap > LONGEST_OWN_GAP_NS;
}
