#include "core/trial/launch_facts.h"

#include <math.h>

// Some GPUs hold fewer threads or blocks, but none holds more.
enum { WARP = 32, SM_THREADS = 2048, SM_BLOCKS = 32, SM_REGISTERS = 65536 };

static float positive_at(const json_t *json, const char *key) {
    return (float)fmin(fmax(json_number_value(json_object_get(json, key)), 0), 1e18);
}

LaunchFacts launch_facts_from_json(const json_t *json) {
    return (LaunchFacts){positive_at(json, "threads"),       positive_at(json, "width"),
                         positive_at(json, "blocks_per_sm"), positive_at(json, "shared_share"),
                         positive_at(json, "registers"),     positive_at(json, "spill_bytes")};
}

static json_t *known(float number) {
    return number > 0 ? json_real(number) : NULL;
}

json_t *launch_facts_to_json(LaunchFacts facts) {
    if (facts.threads == 0 && facts.registers == 0)
        return NULL;
    return json_pack("{so* so* so* so* so* so*}", "threads", known(facts.threads), "width",
                     known(facts.width), "blocks_per_sm", known(facts.blocks_per_sm),
                     "shared_share", known(facts.shared_share), "registers", known(facts.registers),
                     "spill_bytes", known(facts.spill_bytes));
}

static double threads_in_whole_warps(LaunchFacts facts) {
    return WARP * fmax(ceilf(facts.threads / WARP), 1);
}

double launch_resident_blocks(LaunchFacts facts) {
    double threads = threads_in_whole_warps(facts), blocks = fmin(SM_BLOCKS, SM_THREADS / threads);
    if (facts.shared_share > 0)
        blocks = fmin(blocks, 1 / facts.shared_share);
    if (facts.registers > 0)
        blocks = fmin(blocks, SM_REGISTERS / (threads * facts.registers));
    return threads > MOST_BLOCK_THREADS ? 0 : floor(blocks);
}

double launch_occupancy(LaunchFacts facts) {
    double blocks = launch_resident_blocks(facts);
    blocks = facts.blocks_per_sm > 0 ? fmin(blocks, facts.blocks_per_sm) : blocks;
    return blocks * threads_in_whole_warps(facts) / SM_THREADS;
}

double launch_waves(LaunchFacts facts) {
    return facts.blocks_per_sm / fmax(launch_resident_blocks(facts), 1);
}
