// Named lists of arguments. A group is read again wherever it is used, under the rules of the
// program that uses it, so nothing after the reader knows of groups.
#include "core/formats/spec/reader.h"

// Every use parses the group's expressions again, so their total length needs a limit of its own.
enum { MOST_EXPANDED_TEXT = 1 << 20 };

static Node groups_of(Document *document) {
    return node_member(document_root(document), "argument_groups");
}

// A group may use only those before it, which rules out cycles.
static bool find_group(Node use, size_t visible, size_t *index) {
    Node name = node_member(use, "group");
    AUTO_FREE const char **names = json_names(groups_of(use.document).json);
    int choice;
    if (!names[0])
        return node_fail(name, "the spec has no \"argument_groups\"");
    if (!node_choice(name, "argument group", names, &choice))
        return false;
    *index = (size_t)choice;
    return *index < visible ||
           node_fail(name, "a group can use only the groups before it, and \"%s\" is not one",
                     names[choice]);
}

static bool add_items(Reader *reader, Node list, size_t visible, ArgumentNodes *nodes);

static bool add_group(Reader *reader, Node use, size_t visible, ArgumentNodes *nodes) {
    size_t index;
    if (!find_group(use, visible, &index))
        return false;
    Node group = node_member_at(groups_of(use.document), index);
    AUTO_FREE char *text = json_to_dense_line(group.json);
    reader->used_groups |= UINT64_C(1) << index;
    reader->expanded_text += strlen(text);
    if (reader->expanded_text > MOST_EXPANDED_TEXT)
        return node_fail(use, "written out at each use, the groups would be longer than %d MiB",
                         MOST_EXPANDED_TEXT >> 20);
    return add_items(reader, group, index, nodes);
}

static bool add_items(Reader *reader, Node list, size_t visible, ArgumentNodes *nodes) {
    for (size_t i = 0; i < json_array_size(list.json); i++) {
        Node item = node_item(list, i);
        if (json_object_size(item.json) == 1 && json_object_get(item.json, "group")) {
            if (!add_group(reader, item, visible, nodes))
                return false;
        } else if (nodes->count == MOST_ARGUMENTS) {
            return fail_too_many_arguments(item);
        } else {
            nodes->items[nodes->count++] = (ArgumentNode){item, visible};
        }
    }
    return true;
}

bool expand_argument_groups(Reader *reader, ArgumentNode list, ArgumentNodes *nodes) {
    nodes->count = 0;
    return add_items(reader, list.node, list.visible_groups, nodes);
}

bool check_argument_groups(Node root) {
    Node groups = groups_of(root.document);
    if (groups.json && !node_is_object(groups, NULL))
        return false;
    for (size_t i = 0; i < json_object_size(groups.json); i++) {
        Node group = node_member_at(groups, i);
        if (!read_identifier(group, group.key) || !node_is_array(group))
            return false;
        if (!json_array_size(group.json))
            return node_fail(group, "a group needs an argument");
    }
    return true;
}

// Only the fill program sees the seed, and only the kernel the parameters, so either may suit.
bool check_unused_argument_groups(Reader *reader, Node root) {
    Node groups = groups_of(root.document);
    for (size_t i = 0; i < json_object_size(groups.json); i++) {
        ArgumentNode group = {node_member_at(groups, i), i};
        if (!(reader->used_groups >> i & 1) &&
            !read_operands(reader, group, PROGRAM_FILL, &(Launch){0}) &&
            !read_operands(reader, group, PROGRAM_KERNEL, &(Launch){0}))
            return false;
    }
    return true;
}
