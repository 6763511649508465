// The functions of templates/shared.h run here too, so the index agrees with the lookup.
#include "export/c/index.h"

#include <stdlib.h>

#include "export/c/nearest_tree.h"
#include "export/table/device_variants.h"
#include "export/text/template.h"

typedef struct {
    const Listing *listing;
    bool exact[MOST_SHAPE_KEYS];
    size_t near_count;
    tiletune_group *groups;
    size_t group_count;
    const Entry **targets; // group by group
} Index;

static long long as_whole(Value number) {
    return number.kind == VALUE_REAL ? tiletune_fixed(number.real) : number.integer;
}

static void fill_keys(Index *index, json_t *holes) {
    Text same[2] = {0}, magnitudes = {0};
    for (size_t i = 0; i < index->listing->shape.count; i++) {
        const CField *field = &index->listing->shape.items[i];
        bool exact = index->exact[i] = spec_key_is_exact(index->listing->spec, i);
        AUTO_FREE char *a = string_printf("a->%s", field->spelling);
        AUTO_FREE char *b = string_printf("b->%s", field->spelling);
        AUTO_FREE char *whole = string_printf(
            field->type == C_DOUBLE ? "tiletune_fixed(shape->%s)" : "shape->%s", field->spelling);
        text_separate(&same[exact], " &&\n           ");
        c_add_equality(&same[exact], field, a, b);
        template_add(holes, exact ? "exact_hash" : "near_hash",
                     "    hash = tiletune_mix%s(hash, %s);\n",
                     field->type == C_STRING ? "_text" : "", whole);
        if (exact)
            continue;
        text_separate(&magnitudes, ", ");
        text_printf(&magnitudes, "tiletune_magnitude(%s)", whole);
        index->near_count++;
    }
    // With no near keys, one axis on which all is zero saves a special case.
    index->near_count += !index->near_count;
    for (size_t axis = 0; axis < index->near_count; axis++) {
        template_add(holes, "distance", "%stiletune_gap(at[%zu], other[%zu])",
                     axis ? " +\n           " : "", axis, axis);
        template_add(holes, "cell",
                     " +\n        tiletune_cell(&axes[%zu], at[%zu]) * axes[%zu].stride", axis,
                     axis, axis);
    }
    for (int exact = 0; exact < 2; exact++) {
        text_add(&same[exact], same[exact].length ? "" : "1");
        template_take(holes, exact ? "same_exact" : "same_near", &same[exact]);
    }
    text_add(&magnitudes, magnitudes.length ? "" : "0");
    template_take(holes, "magnitudes", &magnitudes);
    template_add(holes, "near_count", "%zu", index->near_count);
}

// Equal for the entries of one group.
static json_t *group_key(const Index *index, const Entry *entry) {
    const CFields *keys = &index->listing->shape;
    json_t *key =
        json_pack("[I]", (json_int_t)listing_device(index->listing, &entry->target.device));
    for (size_t i = 0; i < keys->count; i++) {
        Value value = c_field_value(&keys->items[i], entry->target.shape);
        int64_t whole;
        if (index->exact[i])
            json_array_append_new(key, value_as_integer(value, &whole) ? json_integer(whole)
                                                                       : value_to_json(value));
    }
    return key;
}

static Position position_of(const Index *index, const Entry *entry) {
    const CFields *keys = &index->listing->shape;
    Position position = {0};
    for (size_t i = 0, axis = 0; i < keys->count; i++)
        if (!index->exact[i])
            position.at[axis++] =
                tiletune_magnitude(as_whole(c_field_value(&keys->items[i], entry->target.shape)));
    return position;
}

static void fill_forest(Forest *forest, json_t *holes) {
    Text axes = {0}, nodes = {0}, leaves = {0};
    for (const tiletune_axis *axis = forest->axes; axis < forest->axes + forest->axis_count; axis++)
        c_add_item(&axes, "{%d, %d, %d, %d}", axis->low, axis->span, axis->scale, axis->stride);
    for (size_t i = 0; i < forest->node_count; i++)
        c_add_item(&nodes, "{%d, %d, %d}", forest->nodes[i].key, forest->nodes[i].cut,
                   forest->nodes[i].next);
    for (size_t i = 0; i < forest->leaf_count; i++)
        c_add_item(&leaves, "%d", forest->leaves[i]);
    template_take(holes, "nodes", &nodes);
    template_take(holes, "leaves", &leaves);
    template_take(holes, "axes", &axes);
    free(forest->axes);
    free(forest->nodes);
    free(forest->leaves);
}

static void group_entries(Index *index) {
    const Entry *entries = index->listing->selection->entries;
    size_t count = index->listing->selection->entry_count;
    AUTO_JSON_SET JsonSet keys = {0};
    AUTO_FREE size_t *group_of = allocate(count, sizeof *group_of);
    for (size_t i = 0; i < count; i++) {
        group_of[i] = json_set_add(&keys, group_key(index, &entries[i]));
        index->groups[group_of[i]].count++;
    }
    index->group_count = json_array_size(keys.items);
    for (size_t i = 1; i < index->group_count; i++)
        index->groups[i].first = index->groups[i - 1].first + index->groups[i - 1].count;
    AUTO_FREE int *placed = allocate(index->group_count, sizeof *placed);
    for (size_t i = 0; i < count; i++)
        index->targets[index->groups[group_of[i]].first + placed[group_of[i]]++] = &entries[i];
}

static void fill_targets(const Index *index, json_t *holes) {
    const Selection *selection = index->listing->selection;
    AUTO_FREE size_t *first_rows = allocate(selection->entry_count + 1, sizeof *first_rows);
    for (size_t i = 0; i < selection->entry_count; i++)
        first_rows[i + 1] = first_rows[i] + selection->entries[i].target.row_count;
    Text text = {0};
    for (size_t i = 0; i < selection->entry_count; i++) {
        const Target *target = &index->targets[i]->target;
        text_printf(&text, "    {%zu, %zu, %zu, ", listing_device(index->listing, &target->device),
                    first_rows[index->targets[i] - selection->entries], target->row_count);
        listing_add_struct(&text, &index->listing->shape, target->shape, "");
        text_add(&text, "},\n");
    }
    template_take(holes, "targets", &text);
    template_add(holes, "index_type", "%s",
                 selection->entry_count < UINT16_MAX ? "unsigned short" : "int");
}

static void fill_trees(Index *index, json_t *holes) {
    size_t count = index->listing->selection->entry_count;
    AUTO_FREE Position *positions = allocate(count, sizeof *positions);
    Text text = {0};
    for (size_t i = 0; i < count; i++) {
        positions[i] = position_of(index, index->targets[i]);
        AUTO_TEXT Text list = {0};
        for (size_t axis = 0; axis < index->near_count; axis++)
            text_printf(&list, "%s%d", axis ? ", " : "", positions[i].at[axis]);
        c_add_item(&text, "{%s}", list.bytes);
    }
    template_take(holes, "positions", &text);
    Forest forest = {0};
    for (size_t i = 0; i < index->group_count; i++)
        forest_add_group(&forest, &index->groups[i], positions, index->near_count);
    fill_forest(&forest, holes);
}

static size_t hash_of(const Index *index, const Entry *entry, bool with_near_keys) {
    const CFields *keys = &index->listing->shape;
    unsigned long long hash =
        tiletune_mix(0, (long long)listing_device(index->listing, &entry->target.device));
    for (int near = 0; near <= with_near_keys; near++) {
        for (size_t i = 0; i < keys->count; i++) {
            Value value = c_field_value(&keys->items[i], entry->target.shape);
            if (index->exact[i] != near)
                hash = value.kind == VALUE_STRING ? tiletune_mix_text(hash, value.string)
                                                  : tiletune_mix(hash, as_whole(value));
        }
    }
    return (size_t)(hash >> 40);
}

// The hash slots of the groups, or of the targets: each holds an index plus one, or zero. Most are
// empty, so that the lookup of an untuned shape seldom finds one taken. The caller frees them.
static size_t *hash_slots(const Index *index, bool of_targets, size_t *size) {
    size_t count = of_targets ? index->listing->selection->entry_count : index->group_count;
    for (*size = 1; *size < (of_targets ? 8 : 2) * count;)
        *size *= 2;
    size_t *slots = allocate(*size, sizeof *slots);
    for (size_t i = 0; i < count; i++) {
        const Entry *entry = index->targets[of_targets ? i : (size_t)index->groups[i].first];
        size_t slot = hash_of(index, entry, of_targets) % *size;
        while (slots[slot])
            slot = (slot + 1) % *size;
        slots[slot] = i + 1;
    }
    return slots;
}

static void fill_hash_slots(const Index *index, json_t *holes) {
    size_t size;
    Text text = {0};
    AUTO_FREE size_t *groups = hash_slots(index, false, &size);
    for (size_t i = 0; i < size; i++) {
        tiletune_group group = groups[i] ? index->groups[groups[i] - 1] : (tiletune_group){0};
        c_add_item(&text, "{%d, %d, %d, %d}", group.first, group.count, group.axes, group.nodes);
    }
    template_take(holes, "groups", &text);
    template_add(holes, "group_count", "%zu", size);
    AUTO_FREE size_t *targets = hash_slots(index, true, &size);
    for (size_t i = 0; i < size; i++)
        c_add_item(&text, "%zu", targets[i]);
    template_take(holes, "slots", &text);
    template_add(holes, "slot_count", "%zu", size);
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
    const BackendTraits *traits = listing->spec->traits;
    Text limits = {0};
    size_t count = listing->device_count;
    for (size_t i = 0; i < listing->device_count; i++) {
        const Device *device = listing->devices[i];
        c_add_item(&limits, "{%d, %lld, %d}", device->sm_count, (long long)device->max_shared,
                   traits->runs_kernels ? device->capability : -1);
    }
    for (const char *const *arch = known_architectures; traits->has_architectures && *arch;
         arch++) {
        Device typical;
        Error ignored;
        device_for_arch(*arch, &typical, &ignored);
        c_add_item(&limits, "{-1, %lld, %d}", (long long)typical.max_shared, typical.capability);
        count++;
    }
    template_take(holes, "limits", &limits);
    template_add(holes, "limit_count", "%zu", count);
    template_add(holes, "unknown_arch", "%d", traits->on_host ? 0 : -1);
}

void index_fill(const Listing *listing, json_t *holes) {
    AUTO_FREE const Entry **targets = allocate(listing->selection->entry_count, sizeof *targets);
    AUTO_FREE tiletune_group *groups = allocate(listing->selection->entry_count, sizeof *groups);
    Index index = {listing, .groups = groups, .targets = targets};
    fill_keys(&index, holes);
    group_entries(&index);
    fill_targets(&index, holes);
    fill_trees(&index, holes);
    fill_hash_slots(&index, holes);
    fill_names(listing, holes);
    fill_limits(listing, holes);
}
