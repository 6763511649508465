#include "tests/support/drafts.h"

#include "core/formats/spec/gaps.h"

static bool matches(const json_t *json, json_t *wanted) {
    if (json_is_string(wanted) && string_equal(json_string_value(wanted), "?"))
        return json_is_string(json) && string_starts_with(json_string_value(json), GAP_MARK);
    if (!json_is_array(wanted) && !json_is_object(wanted))
        return json_is_null(wanted) ? !json : json_equal(json, wanted);
    bool same = json && json_typeof(json) == json_typeof(wanted) &&
                json_array_size(json) == json_array_size(wanted);
    const char *key;
    size_t index;
    json_t *part;
    json_object_foreach (wanted, key, part)
        same = same && matches(json_object_get(json, key), part);
    json_array_foreach (wanted, index, part)
        same = same && matches(json_array_get(json, index), part);
    return same;
}

void expect_draft(const json_t *draft, const char *wanted) {
    expect(matches(draft, parse(wanted)), "the draft is not %s, but %s", wanted,
           keep(json_to_line(draft)));
}

void fill_in(const char *path, const char *changes) {
    json_t *spec = parse(read_file(path));
    merge_patch(spec, parse(changes));
    write_file(path, keep(json_to_line(spec)));
}
