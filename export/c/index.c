// The functions of templates/shared.h run here too, so the index agrees with the lookup.
#include "export/c/index.h"

#include <stdlib.h>

#include "export/c/nearest_tree.h"
#include "export/template.h"

typedef struct {
    tiletune_group listed;
    const Entry *sample;
} Group;

typedef struct {
    const Listing *listing;
    bool exact[MOST_SHAPE_KEYS];
    size_t near_count;
    Group *groups;
    size_t group_count;
} Index;

static long long as_whole(Value number) {
    return number.kind == VALUE_REAL ? tiletune_fixed(number.real) : number.integer;
}

static void fill_keys(Index *index, json_t *holes) {
    Text same[2] = {0}, magnitudes = {0};
    for (size_t i = 0; i < index->listing->shape.count; i++) {
        const Member *member = &index->listing->shape.items[i];
        bool exact = index->exact[i] = spec_key_is_exact(index->listing->spec, i);
        AUTO_FREE char *a = string_printf("a->%s", member->spelling);
        AUTO_FREE char *b = string_printf("b->%s", member->spelling);
        AUTO_FREE char *whole = string_printf(
            member->type == C_DOUBLE ? "tiletune_fixed(shape->%s)" : "shape->%s", member->spelling);
        text_separate(&same[exact], " &&\n           ");
        listing_add_equality(&same[exact], member, a, b);
        if (exact) {
            template_add(holes, "hash", "    hash = tiletune_mix%s(hash, %s);\n",
                         member->type == C_STRING ? "_text" : "", whole);
        } else {
            text_separate(&magnitudes, ", ");
            text_printf(&magnitudes, "tiletune_magnitude(%s)", whole);
            index->near_count++;
        }
    }
    for (int exact = 0; exact < 2; exact++) {
        text_add(&same[exact], same[exact].length ? "" : "1");
        template_take(holes, exact ? "same_exact" : "same_near", &same[exact]);
    }
    text_add(&magnitudes, magnitudes.length ? "" : "0");
    template_take(holes, "magnitudes", &magnitudes);
    template_add(holes, "near_count", "%zu", index->near_count ? index->near_count : 1);
}

static bool in_one_group(const Index *index, const Entry *a, const Entry *b) {
    const Members *keys = &index->listing->shape;
    for (size_t i = 0; i < keys->count; i++)
        if (index->exact[i] && !value_equal(member_value(&keys->items[i], a->target.shape),
                                            member_value(&keys->items[i], b->target.shape)))
            return false;
    return devices_are_alike(&a->target.device, &b->target.device);
}

static void add_target(const Index *index, const Entry *entry, size_t first_row, Position *position,
                       Text *text) {
    const Members *keys = &index->listing->shape;
    size_t axis = 0;
    text_add(text, "    {{");
    for (size_t i = 0; i < keys->count; i++) {
        if (index->exact[i])
            continue;
        position->at[axis] =
            tiletune_magnitude(as_whole(member_value(&keys->items[i], entry->target.shape)));
        text_printf(text, "%s%d", axis ? ", " : "", position->at[axis]);
        axis++;
    }
    text_printf(text, "%s}, %zu, %zu, ", axis ? "" : "0", first_row, entry->target.row_count);
    listing_add_struct(text, keys, entry->target.shape, "");
    text_add(text, "},\n");
}

static void fill_forest(Forest *forest, json_t *holes) {
    Text nodes = {0}, leaves = {0};
    for (size_t i = 0; i < forest->node_count; i++)
        c_add_item(&nodes, "{%d, %d, %d}", forest->nodes[i].key, forest->nodes[i].value,
                   forest->nodes[i].first);
    for (size_t i = 0; i < forest->leaf_count; i++)
        c_add_item(&leaves, "%d", forest->leaves[i]);
    template_take(holes, "nodes", &nodes);
    template_take(holes, "leaves", &leaves);
    free(forest->nodes);
    free(forest->leaves);
}

static void fill_targets(Index *index, json_t *holes) {
    const Entry *entries = index->listing->selection->entries;
    size_t count = index->listing->selection->entry_count;
    AUTO_FREE Position *positions = allocate(count, sizeof *positions);
    AUTO_FREE bool *listed = allocate(count, sizeof *listed);
    Forest forest = {0};
    Text targets = {0};
    int next = 0;
    for (size_t i = 0; i < count; i++) {
        if (listed[i])
            continue;
        int first = next;
        for (size_t j = 0, first_row = 0; j < count; first_row += entries[j++].target.row_count) {
            if (!listed[j] && in_one_group(index, &entries[i], &entries[j])) {
                listed[j] = true;
                add_target(index, &entries[j], first_row, &positions[next++], &targets);
            }
        }
        *APPEND(index->groups, index->group_count) = (Group){
            {(int)listing_device(index->listing, &entries[i].target.device), first, next - first,
             forest_add_tree(&forest, positions, first, next - first, index->near_count)},
            &entries[i]};
    }
    template_take(holes, "targets", &targets);
    fill_forest(&forest, holes);
}

static size_t hash_of(const Index *index, const Group *group) {
    const Members *keys = &index->listing->shape;
    unsigned long long hash = tiletune_mix(0, group->listed.device);
    for (size_t i = 0; i < keys->count; i++) {
        Value value = member_value(&keys->items[i], group->sample->target.shape);
        if (index->exact[i])
            hash = value.kind == VALUE_STRING ? tiletune_mix_text(hash, value.string)
                                              : tiletune_mix(hash, as_whole(value));
    }
    return (size_t)(hash >> 40);
}

static void fill_groups(const Index *index, json_t *holes) {
    size_t size = 2;
    while (size < 2 * index->group_count)
        size *= 2;
    AUTO_FREE tiletune_group *slots = allocate(size, sizeof *slots);
    for (size_t i = 0; i < index->group_count; i++) {
        size_t slot = hash_of(index, &index->groups[i]) % size;
        while (slots[slot].count)
            slot = (slot + 1) % size;
        slots[slot] = index->groups[i].listed;
    }
    Text groups = {0};
    for (size_t i = 0; i < size; i++)
        c_add_item(&groups, "{%d, %d, %d, %d}", slots[i].device, slots[i].first, slots[i].count,
                   slots[i].root);
    template_take(holes, "groups", &groups);
    template_add(holes, "group_count", "%zu", size);
}

static void add_name(Text *names, const char *name, size_t device, bool is_alias) {
    text_add(names, "    {");
    c_add_string(names, name);
    text_printf(names, ", %zu, %d},\n", device, is_alias);
}

static void fill_names(const Listing *listing, json_t *holes) {
    Text names = {0};
    size_t count = listing->device_count;
    for (size_t i = 0; i < listing->device_count; i++)
        add_name(&names, listing->devices[i]->name, i, false);
    const char *alias;
    json_t *meaning;
    json_object_foreach (json_object_get(listing->selection->about, "aliases"), alias, meaning) {
        for (size_t i = 0; i < listing->device_count; i++) {
            if (string_equal(listing->devices[i]->name, json_string_value(meaning))) {
                add_name(&names, alias, i, true);
                count++;
            }
        }
    }
    template_take(holes, "names", &names);
    template_add(holes, "name_count", "%zu", count);
}

// The table's devices come first. Typical GPUs follow, for the shared memory of the others.
static void fill_limits(const Listing *listing, json_t *holes) {
    Language language = listing->spec->language;
    Text limits = {0};
    size_t count = listing->device_count;
    for (size_t i = 0; i < listing->device_count; i++) {
        const Device *device = listing->devices[i];
        c_add_item(&limits, "{%d, %lld, %d}", device->sm_count, (long long)device->max_shared,
                   language == LANGUAGE_REPLAY ? -1 : device->capability);
    }
    for (const char *const *arch = known_architectures; language == LANGUAGE_CUDA && *arch;
         arch++) {
        Device typical;
        Error ignored;
        device_for_arch(*arch, &typical, &ignored);
        c_add_item(&limits, "{-1, %lld, %d}", (long long)typical.max_shared, typical.capability);
        count++;
    }
    template_take(holes, "limits", &limits);
    template_add(holes, "limit_count", "%zu", count);
    template_add(holes, "unknown_arch", "%d", language == LANGUAGE_C ? 0 : -1);
}

void index_fill(const Listing *listing, json_t *holes) {
    Index index = {.listing = listing};
    fill_keys(&index, holes);
    fill_targets(&index, holes);
    fill_groups(&index, holes);
    fill_names(listing, holes);
    fill_limits(listing, holes);
    free(index.groups);
}
