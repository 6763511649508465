#include "export/c/nearest_tree.h"

#include <stdlib.h>

// The second bounds the header's size where there are many axes, and leaves stay long.
enum { SHORT_LEAF = 8, MOST_LEAVES_A_POINT = 3 };

typedef struct {
    Position low, high; // both within it
} Box;

typedef struct {
    Forest *forest;
    const Position *positions;
    size_t axes;
} Builder;

static bool lies_in(const Builder *builder, const Box *box, int point) {
    for (size_t axis = 0; axis < builder->axes; axis++) {
        int at = builder->positions[point].at[axis];
        if (at < box->low.at[axis] || at > box->high.at[axis])
            return false;
    }
    return true;
}

// Along one axis the difference of two distances is monotone, so it is greatest at an end. Beyond
// all the points it is constant, which is why the tree also serves places outside its box.
static bool wins_throughout(const Builder *builder, const Box *box, int point, int rival) {
    int worst = 0;
    for (size_t axis = 0; axis < builder->axes; axis++) {
        int own = builder->positions[point].at[axis], other = builder->positions[rival].at[axis];
        int end = own > other ? box->low.at[axis] : box->high.at[axis];
        worst += abs(end - own) - abs(end - other);
    }
    return worst < 0 || (worst == 0 && point < rival);
}

static size_t keep_contenders(const Builder *builder, const Box *box, const int *points,
                              size_t count, int *kept) {
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        bool inside = lies_in(builder, box, points[i]), beaten = false;
        for (size_t j = 0; j < count && !inside && !beaten; j++)
            beaten = wins_throughout(builder, box, points[j], points[i]);
        if (!beaten)
            kept[kept_count++] = points[i];
    }
    return kept_count;
}

static Box box_around(const Builder *builder, const int *points, size_t count) {
    Box box = {builder->positions[points[0]], builder->positions[points[0]]};
    for (size_t i = 1; i < count; i++) {
        for (size_t axis = 0; axis < builder->axes; axis++) {
            int at = builder->positions[points[i]].at[axis];
            box.low.at[axis] = at < box.low.at[axis] ? at : box.low.at[axis];
            box.high.at[axis] = at > box.high.at[axis] ? at : box.high.at[axis];
        }
    }
    return box;
}

// The middle of the longest side, counting only the stretch over which the points lie. The key is
// -1 if there is nothing to part.
static tiletune_node choose_cut(const Builder *builder, const Box *box, const int *points,
                                size_t count) {
    Box around = box_around(builder, points, count);
    tiletune_node cut = {.key = -1};
    int longest = 0;
    for (size_t axis = 0; axis < builder->axes; axis++) {
        int low = box->low.at[axis] > around.low.at[axis] ? box->low.at[axis] : around.low.at[axis];
        int high =
            box->high.at[axis] < around.high.at[axis] ? box->high.at[axis] : around.high.at[axis];
        if (high - low > longest) {
            longest = high - low;
            cut = (tiletune_node){(int)axis, low + (longest + 1) / 2, 0};
        }
    }
    return cut;
}

static void grow(const Builder *builder, size_t node, const Box *box, const int *points,
                 size_t count, size_t most_leaves) {
    Forest *forest = builder->forest;
    tiletune_node cut = choose_cut(builder, box, points, count);
    if (count <= SHORT_LEAF || most_leaves < 2 || cut.key < 0) {
        forest->nodes[node] = (tiletune_node){-1, (int)count, (int)forest->leaf_count};
        for (size_t i = 0; i < count; i++)
            *APPEND(forest->leaves, forest->leaf_count) = points[i];
        return;
    }
    cut.first = (int)forest->node_count;
    forest->nodes[node] = cut;
    Box halves[2] = {*box, *box};
    halves[0].high.at[cut.key] = cut.value - 1;
    halves[1].low.at[cut.key] = cut.value;
    AUTO_FREE int *kept = allocate(2 * count, sizeof *kept);
    size_t counts[2];
    for (size_t side = 0; side < 2; side++) {
        (void)APPEND(forest->nodes, forest->node_count);
        counts[side] = keep_contenders(builder, &halves[side], points, count, kept + side * count);
    }
    size_t share = 1 + (size_t)((double)(most_leaves - 2) * (double)counts[0] /
                                    (double)(counts[0] + counts[1]) +
                                0.5);
    for (size_t side = 0; side < 2; side++)
        grow(builder, (size_t)cut.first + side, &halves[side], kept + side * count, counts[side],
             side ? most_leaves - share : share);
}

int forest_add_tree(Forest *forest, const Position *positions, int first, int count, size_t axes) {
    Builder builder = {forest, positions, axes};
    AUTO_FREE int *points = allocate((size_t)count, sizeof *points);
    for (int i = 0; i < count; i++)
        points[i] = first + i;
    Box box = box_around(&builder, points, (size_t)count);
    size_t root = forest->node_count;
    (void)APPEND(forest->nodes, forest->node_count);
    grow(&builder, root, &box, points, (size_t)count, MOST_LEAVES_A_POINT * (size_t)count);
    return (int)root;
}
