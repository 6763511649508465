#include "tuner/service/wait_reason.h"

#include <ctype.h>

#include "core/spec/toolchain.h"

// The first thing that a worker lacks, in the order of the checks.
typedef enum { LACKS_BACKEND, LACKS_DEVICE, LACKS_ARCHITECTURE, LACKS_TOOLS, LACKS_NOTHING } Lack;

static Lack find_lack(const RemoteWorker *worker, const Campaign *campaign,
                      const SubmitOptions *submit_options, Error *cause) {
    const Spec *spec = campaign->package->spec;
    if (worker->toolchains || worker->traits != spec->traits)
        return LACKS_BACKEND;
    Device device = remote_worker_device_in(worker, campaign);
    return !submit_options_allow_device(submit_options, &device) ? LACKS_DEVICE
           : !spec_variant(spec, &device, cause)                 ? LACKS_ARCHITECTURE
           : !device_has_tools(&worker->device, spec, cause)     ? LACKS_TOOLS
                                                                 : LACKS_NOTHING;
}

static void describe_backend(Text *text, const BackendTraits *traits) {
    if (!traits->runs_kernels) {
        text_add(text, "no worker was started with --replay");
    } else if (traits->on_host) {
        text_add(text, "no worker offers its CPU, as with --device cpu");
    } else {
        text_add(text, "no worker has a ");
        for (const char *next = traits->name; *next; next++)
            text_printf(text, "%c", toupper((unsigned char)*next));
        text_add(text, " device");
    }
}

json_t *wait_reason(const Coordinator *coordinator, const Campaign *campaign,
                    const SubmitOptions *submit_options, bool is_full) {
    Lack least = LACKS_BACKEND;
    const RemoteWorker *nearest = NULL;
    Error cause;
    for (size_t i = 0; i < coordinator->worker_count && least != LACKS_NOTHING; i++) {
        Lack lack = find_lack(coordinator->workers[i], campaign, submit_options, &cause);
        if (lack > least) {
            least = lack;
            nearest = coordinator->workers[i];
        }
    }
    AUTO_TEXT Text text = {0};
    text_add(&text, least == LACKS_NOTHING ? "its turn" : "a worker: ");
    if (least == LACKS_BACKEND) {
        describe_backend(&text, campaign->package->spec->traits);
    } else if (least == LACKS_DEVICE) {
        text_add(&text, "no worker has a device that matches --device ");
        text_add_strings(&text, submit_options->devices, " or ");
    } else if (least != LACKS_NOTHING) {
        find_lack(nearest, campaign, submit_options, &cause);
        text_printf(&text, "%s cannot run it, since %s", nearest->name, cause.message);
    } else if (is_full) {
        text_add(&text, ": the server runs as many campaigns as it can at once");
    }
    return json_pack("{so si}", "text", json_printable(text.bytes), "nearness", (int)least);
}

json_t *wait_for_set(void) {
    return json_pack("{ss si}", "text", "the first passes of the other campaigns in its set",
                     "nearness", (int)LACKS_NOTHING);
}
