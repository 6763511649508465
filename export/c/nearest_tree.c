#include "export/c/nearest_tree.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"

// These bound the header's size. Where there are many axes, the leaves grow long instead.
enum { MOST_CELLS_A_POINT = 4, MOST_LEAVES_A_POINT = 3, FINEST_SCALE = 1 << 15 };
// A point that so many fail to beat is kept for now. Smaller boxes, with fewer points, ask again.
enum { MOST_RIVALS = 512 };

typedef struct {
    Position low, high; // both within it
} Box;

typedef struct {
    Forest *forest;
    const Position *positions;
    size_t axes;
    const tiletune_group *group;
} Builder;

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

static bool is_inside(const Builder *builder, const Box *box, int point) {
    const int *at = builder->positions[point].at;
    for (size_t axis = 0; axis < builder->axes; axis++)
        if (at[axis] < box->low.at[axis] || at[axis] > box->high.at[axis])
            return false;
    return true;
}

// `rival` is the point that beat an earlier one, and is likely to do so again. After it, neighbours
// in the list are asked first, since they are often neighbours in space.
static bool is_beaten(const Builder *builder, const Box *box, const int *points, size_t count,
                      size_t own, int *rival) {
    if (wins_throughout(builder, box, *rival, points[own]))
        return true;
    for (size_t step = 1; step < 2 * count && step < MOST_RIVALS; step++) {
        size_t other = step % 2 ? own - (step + 1) / 2 : own + step / 2; // below 0 it wraps around
        if (other < count && wins_throughout(builder, box, points[other], points[own])) {
            *rival = points[other];
            return true;
        }
    }
    return false;
}

// No two points share a position, so one inside the box wins at its own.
static size_t keep_contenders(const Builder *builder, const Box *box, const int *points,
                              size_t count, int *kept) {
    size_t kept_count = 0;
    int rival = count ? points[0] : 0;
    for (size_t i = 0; i < count; i++)
        if (is_inside(builder, box, points[i]) ||
            !is_beaten(builder, box, points, count, i, &rival))
            kept[kept_count++] = points[i];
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
// -1 if there is nothing to split.
static tiletune_node choose_cut(const Builder *builder, const Box *box, const int *points,
                                size_t count) {
    Box around = box_around(builder, points, count);
    tiletune_node fork = {.key = -1};
    int longest = 0;
    for (size_t axis = 0; axis < builder->axes; axis++) {
        int low = box->low.at[axis] > around.low.at[axis] ? box->low.at[axis] : around.low.at[axis];
        int high =
            box->high.at[axis] < around.high.at[axis] ? box->high.at[axis] : around.high.at[axis];
        if (high - low > longest) {
            longest = high - low;
            fork = (tiletune_node){(short)axis, (short)(low + (longest + 1) / 2), 0};
        }
    }
    return fork;
}

// Neighbouring leaves often list the same points, and then share their blocks.
static tiletune_node add_leaf(Forest *forest, const int *points, size_t count) {
    enum { RECENT_BLOCKS = 256 };
    size_t blocks = (count + TILETUNE_BLOCK - 1) / TILETUNE_BLOCK, size = blocks * TILETUNE_BLOCK;
    size_t own = forest->leaf_count / TILETUNE_BLOCK,
           block = own > RECENT_BLOCKS ? own - RECENT_BLOCKS : 0;
    for (size_t i = 0; i < size; i++)
        *APPEND(forest->leaves, forest->leaf_count) = points[i % count];
    while (block + blocks <= own &&
           memcmp(forest->leaves + block * TILETUNE_BLOCK, forest->leaves + own * TILETUNE_BLOCK,
                  size * sizeof(int)) != 0)
        block++;
    bool shared = block + blocks <= own;
    forest->leaf_count -= shared ? size : 0;
    return (tiletune_node){0, (short)blocks, ~(int)(shared ? block : own)};
}

static void grow(const Builder *builder, size_t node, const Box *box, const int *points,
                 size_t count, size_t most_leaves) {
    Forest *forest = builder->forest;
    tiletune_node fork = choose_cut(builder, box, points, count);
    if (count <= TILETUNE_BLOCK || most_leaves < 2 || fork.key < 0) {
        forest->nodes[node] = add_leaf(forest, points, count);
        return;
    }
    fork.next = (int)forest->node_count;
    forest->nodes[node] = fork;
    Box halves[2] = {*box, *box};
    halves[0].high.at[fork.key] = fork.cut - 1;
    halves[1].low.at[fork.key] = fork.cut;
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
        grow(builder, (size_t)fork.next + side, &halves[side], kept + side * count, counts[side],
             side ? most_leaves - share : share);
}

static size_t count_inside(const Builder *builder, const Box *box, const int *points,
                           size_t count) {
    size_t inside = 0;
    for (size_t i = 0; i < count; i++)
        inside += is_inside(builder, box, points[i]);
    return inside;
}

// Halves a box of whole cells down to single ones, dropping the points that cannot win on the way.
static void fill_cells(const Builder *builder, const Box *box, const int *points, size_t count) {
    const tiletune_axis *axes = builder->forest->axes + builder->group->axes;
    int node = builder->group->nodes, most = 0;
    size_t widest = 0;
    for (size_t axis = 0; axis < builder->axes; axis++) {
        int first = tiletune_cell(&axes[axis], box->low.at[axis]);
        int more = tiletune_cell(&axes[axis], box->high.at[axis]) - first;
        node += first * axes[axis].stride;
        widest = more > most ? axis : widest;
        most = more > most ? more : most;
    }
    if (!most) {
        grow(builder, (size_t)node, box, points, count,
             1 + MOST_LEAVES_A_POINT * count_inside(builder, box, points, count));
        return;
    }
    const tiletune_axis *axis = &axes[widest];
    int middle = tiletune_cell(axis, box->low.at[widest]) + (most + 1) / 2;
    Box halves[2] = {*box, *box};
    halves[1].low.at[widest] = axis->low + (middle * FINEST_SCALE + axis->scale - 1) / axis->scale;
    halves[0].high.at[widest] = halves[1].low.at[widest] - 1;
    AUTO_FREE int *kept = allocate(count, sizeof *kept);
    for (size_t side = 0; side < 2; side++)
        fill_cells(builder, &halves[side], kept,
                   keep_contenders(builder, &halves[side], points, count, kept));
}

// Returns the number of cells, or some number over `most`.
static size_t lay_grid(const Box *box, size_t axis_count, int scale, size_t most,
                       tiletune_axis *axes) {
    size_t cells = 1;
    for (size_t i = 0; i < axis_count && cells <= most; i++) {
        axes[i] =
            (tiletune_axis){box->low.at[i], box->high.at[i] - box->low.at[i], scale, (int)cells};
        cells *= (size_t)tiletune_cell(&axes[i], box->high.at[i]) + 1;
    }
    return cells;
}

// Of the group's points at one position, only the first can win. Returns how many are left.
static size_t list_distinct(const Builder *builder, int *points) {
    const tiletune_group *group = builder->group;
    json_auto_t *seen = json_object();
    size_t count = 0, bytes = builder->axes * sizeof(int);
    for (int point = group->first; point < group->first + group->count; point++) {
        const char *position = (const char *)builder->positions[point].at;
        if (json_object_getn(seen, position, bytes))
            continue;
        json_object_setn_new_nocheck(seen, position, bytes, json_true());
        points[count++] = point;
    }
    return count;
}

void forest_add_group(Forest *forest, tiletune_group *group, const Position *positions,
                      size_t axes) {
    Builder builder = {forest, positions, axes, group};
    size_t count = (size_t)group->count;
    AUTO_FREE int *points = allocate(count, sizeof *points);
    size_t distinct = list_distinct(&builder, points);
    Box box = box_around(&builder, points, distinct);
    group->axes = (int)forest->axis_count;
    group->nodes = (int)forest->node_count;
    for (size_t i = 0; i < axes; i++)
        (void)APPEND(forest->axes, forest->axis_count);
    size_t most = count > TILETUNE_BLOCK ? MOST_CELLS_A_POINT * count : 1, cells = SIZE_MAX;
    for (int scale = FINEST_SCALE; cells > most; scale -= scale / 64 + 1)
        cells = lay_grid(&box, axes, scale, most, forest->axes + group->axes);
    while (cells--)
        (void)APPEND(forest->nodes, forest->node_count);
    fill_cells(&builder, &box, points, distinct);
}
