// The gaps of a spec that `tiletune init` began: what only the kernel's author can say.
#include "core/formats/spec/gaps.h"

#include <string.h>

enum { MOST_LISTED = 12 };

static size_t list_gaps(Node node, size_t count, Text *list) {
    const char *string = json_string_value(node.json);
    if (string && string_starts_with(string, GAP_MARK) && count++ < MOST_LISTED) {
        AUTO_FREE char *wanted = string_printable(string + strlen(GAP_MARK), 200);
        text_printf(list, "\n  %s: %s", node_place(node), wanted);
    }
    for (size_t i = 0; i < json_array_size(node.json); i++)
        count = list_gaps(node_item(node, i), count, list);
    for (size_t i = 0; i < json_object_size(node.json); i++)
        count = list_gaps(node_member_at(node, i), count, list);
    return count;
}

bool spec_has_no_gaps(Node root, const char *text) {
    AUTO_TEXT Text list = {0};
    size_t count = strstr(text, GAP_MARK) ? list_gaps(root, 0, &list) : 0;
    if (count > MOST_LISTED)
        text_printf(&list, "\n  and %zu more", count - MOST_LISTED);
    return !count || fail(root.document->error, ERROR_INPUT, "%s has %zu %s left to fill in:%s",
                          root.document->name, count, count == 1 ? "place" : "places", list.bytes);
}
