#include "web/analysis/importance.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/device/random.h"

enum { FEWEST_TREES = 16, MOST_TREES = 256, DRAWS = 48000, SMALLEST_SPLIT = 4, DEEPEST = 24 };

// A leaf has no children, since the root is nobody's child.
typedef struct {
    double mean;
    size_t parameter;
    uint32_t highest_left;
    size_t left, right;
} Node;

typedef struct {
    double count, sum;
} Bin;

typedef struct {
    const Observations *seen;
    Node *nodes;
    size_t node_count;
    Bin *bins; // one for each position; all empty between uses
} Tree;

static const uint32_t *positions_of(const Observations *seen, size_t trial) {
    return &seen->positions[trial * seen->parameter_count];
}

// Makes it the node's split if it leaves less squared error than `best_gain` did.
static void try_parameter(Tree *tree, size_t parameter, const size_t *trials, Bin all, Node *node,
                          double *best_gain) {
    uint32_t lowest = UINT32_MAX, highest = 0;
    for (size_t i = 0; i < (size_t)all.count; i++) {
        uint32_t position = positions_of(tree->seen, trials[i])[parameter];
        tree->bins[position].count++;
        tree->bins[position].sum += tree->seen->responses[trials[i]];
        lowest = position < lowest ? position : lowest;
        highest = position > highest ? position : highest;
    }
    Bin left = {0};
    for (uint32_t position = lowest; position < highest; position++) {
        left.count += tree->bins[position].count;
        left.sum += tree->bins[position].sum;
        double excess = left.sum - left.count * node->mean;
        double gain = excess * excess / (left.count * (all.count - left.count));
        if (gain > *best_gain) {
            *best_gain = gain;
            node->parameter = parameter;
            node->highest_left = position;
        }
    }
    memset(&tree->bins[lowest], 0, (highest - lowest + 1) * sizeof(Bin));
}

// Gives the node's place. It reorders `trials`.
static size_t grow(Tree *tree, size_t *trials, size_t count, int depth, uint64_t seed) {
    const Observations *seen = tree->seen;
    Bin all = {.count = (double)count};
    for (size_t i = 0; i < count; i++)
        all.sum += seen->responses[trials[i]];
    size_t place = tree->node_count++;
    Node *node = &tree->nodes[place];
    *node = (Node){.mean = all.sum / all.count};
    const double rounding = 1e-20;
    double gain = rounding;
    size_t first = random_bits(seed, place); // so that a tie favours no parameter
    for (size_t i = 0; count >= SMALLEST_SPLIT && depth < DEEPEST && i < seen->parameter_count; i++)
        try_parameter(tree, (first / 2 + i) % seen->parameter_count, trials, all, node, &gain);
    if (gain == rounding)
        return place;
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        size_t trial = trials[i];
        if (positions_of(seen, trial)[node->parameter] <= node->highest_left) {
            trials[i] = trials[left];
            trials[left++] = trial;
        }
    }
    node->left = grow(tree, trials, left, depth + 1, seed);
    node->right = grow(tree, trials + left, count - left, depth + 1, seed);
    return place;
}

// For `own` with the value of `donor` for one parameter.
static double predict(const Tree *tree, const uint32_t *own, const uint32_t *donor,
                      size_t parameter) {
    const Node *node = tree->nodes;
    while (node->left) {
        uint32_t position = (node->parameter == parameter ? donor : own)[node->parameter];
        node = &tree->nodes[position <= node->highest_left ? node->left : node->right];
    }
    return node->mean;
}

static void add_tree(Tree *tree, uint64_t seed, Bin *predictions, double *losses) {
    const Observations *seen = tree->seen;
    AUTO_FREE size_t *trials = allocate(seen->count, sizeof *trials);
    AUTO_FREE char *is_drawn = allocate(seen->count, 1);
    for (size_t i = 0; i < seen->count; i++)
        is_drawn[trials[i] = random_bits(3 * seed, i) % seen->count] = 1;
    tree->node_count = 0;
    grow(tree, trials, seen->count, 0, 3 * seed + 1);
    for (size_t i = 0; i < seen->count; i++) {
        if (is_drawn[i])
            continue;
        const uint32_t *own = positions_of(seen, i),
                       *donor = positions_of(seen, random_bits(3 * seed + 2, i) % seen->count);
        double predicted = predict(tree, own, own, 0), miss = predicted - seen->responses[i];
        predictions[i].count++;
        predictions[i].sum += predicted;
        for (size_t j = 0; j < seen->parameter_count; j++) {
            if (own[j] == donor[j])
                continue;
            double worse = predict(tree, own, donor, j) - seen->responses[i];
            losses[j] += worse * worse - miss * miss;
        }
    }
}

static double explained_by(const Observations *seen, const Bin *predictions) {
    double mean = 0, total = 0, left = 0;
    for (size_t i = 0; i < seen->count; i++)
        mean += (seen->responses[i] - mean) / (double)(i + 1);
    for (size_t i = 0; i < seen->count; i++) {
        if (predictions[i].count > 0) {
            total += pow(seen->responses[i] - mean, 2);
            left += pow(seen->responses[i] - predictions[i].sum / predictions[i].count, 2);
        }
    }
    return total > 0 ? 1 - left / total : NAN;
}

double importance_estimate(const Observations *observations, double *shares) {
    size_t count = observations->count, parameters = observations->parameter_count;
    memset(shares, 0, parameters * sizeof *shares);
    if (!count)
        return NAN;
    uint32_t highest = 0;
    for (size_t i = 0; i < count * parameters; i++)
        highest = observations->positions[i] > highest ? observations->positions[i] : highest;
    AUTO_FREE Node *nodes = allocate(2 * count, sizeof *nodes);
    AUTO_FREE Bin *bins = allocate((size_t)highest + 1, sizeof *bins);
    AUTO_FREE Bin *predictions = allocate(count, sizeof *predictions);
    Tree tree = {observations, nodes, 0, bins};
    for (size_t i = 0; i < FEWEST_TREES || (i < MOST_TREES && i * count < DRAWS); i++)
        add_tree(&tree, i, predictions, shares);
    double sum = 0;
    for (size_t i = 0; i < parameters; i++)
        sum += shares[i] = fmax(shares[i], 0);
    for (size_t i = 0; sum > 0 && i < parameters; i++)
        shares[i] /= sum;
    return explained_by(observations, predictions);
}
