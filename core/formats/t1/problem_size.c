// What else changes with a T1 file's ProblemSize. The format gives scalars as plain numbers, so a
// shape that changed only the grid would measure another problem than it names.
#include "core/formats/source_scan.h"
#include "core/formats/t1/parts.h"

// Some vector must grow with the problem size, and no vector as large may have a fixed size.
static bool vectors_follow(const Translation *t1, const char *key, json_int_t size) {
    json_auto_t *used = json_object();
    const char *name;
    json_t *tensor;
    json_object_foreach (t1->tensors, name, tensor) {
        const json_t *length = json_array_get(json_object_get(tensor, "shape"), 0);
        if (json_is_string(length))
            source_scan(json_string_value(length), NULL, used);
        else if (json_number_value(length) >= (double)size)
            return false;
    }
    return json_object_get(used, key);
}

static size_t count_sizes(const json_t *shape, json_int_t size) {
    size_t count = 0;
    const char *key;
    json_t *other;
    json_object_foreach ((json_t *)shape, key, other)
        count += json_integer_value(other) == size;
    return count;
}

// The launch's integer scalars that have this value.
static json_t *scalars_of(const Translation *t1, json_int_t size) {
    json_t *found = json_array(), *argument;
    size_t index;
    json_array_foreach (json_object_get(t1->launch, "arguments"), index, argument) {
        void *member = json_object_iter(argument);
        int type = member ? names_find(type_names, json_object_iter_key(member)) : -1;
        if (type >= 0 && !type_is_float((ElementType)type) &&
            json_number_value(json_object_iter_value(member)) == (double)size)
            json_array_append(found, argument);
    }
    return found;
}

void t1_follow_problem_size(Translation *t1, const json_t *shape, json_t *native) {
    const char *key;
    json_t *given;
    json_object_foreach ((json_t *)shape, key, given) {
        json_int_t size = json_integer_value(given);
        json_auto_t *scalars = scalars_of(t1, size);
        size_t count = json_array_size(scalars);
        if (!vectors_follow(t1, key, size) || count > 1 ||
            (count && count_sizes(shape, size) > 1)) {
            json_array_append_new(json_member_made(native, "constraints", json_array),
                                  json_sprintf("%s == %lld", key, size));
            json_add_note(t1->advice.notes,
                          "%s stays %lld, since the file does not show which arguments follow it.",
                          key, size);
        } else if (count) {
            json_t *scalar = json_array_get(scalars, 0);
            json_object_iter_set_new(scalar, json_object_iter(scalar), json_string(key));
            json_add_note(t1->advice.notes, "The scalar argument of %lld is taken for %s.", size,
                          key);
        }
    }
}
