// The numbers that `model` has learned from other kernels. bench/search_constants.py chooses them,
// and scores each kernel with a choice that was made without it.
#pragma once

// What tends to make a configuration slow, in any kernel.
typedef enum {
    DRAWBACK_ODD_SIZES,    // sizes that are not powers of two, among those with many values
    DRAWBACK_PARTIAL_WARP, // a block's last warp is not full
    DRAWBACK_UNEVEN_WARPS, // its warps do not divide among a multiprocessor's four schedulers
    DRAWBACK_NARROW_BLOCK, // a warp spans several rows of the block
    DRAWBACK_MANY_WAVES,   // many blocks, each with little work
    DRAWBACK_SPILLS,
    DRAWBACKS,
} Drawback;

typedef struct {
    // What a difference in each kind of feature adds to the distance. A choice has two
    // values, or values without an order. All products share one weight.
    double choice_weight, order_weight, identity_weight, power_weight, alignment_weight,
        products_weight;
    double threads_weight, work_weight, shared_weight, occupancy_weight, waves_weight,
        registers_weight;
    double noise, short_share; // of the covariance
    double order_bend;         // see Covariance
    double freedom;            // of the weights, when they are fitted; see covariance_fit
    double tail_weight;        // the share of a score that is its rank's logarithm
    double speed_weight;       // the share of a score that is the speed itself, and not its rank
    double drawback_slopes[DRAWBACKS]; // the score that each drawback is expected to add
    double drawback_firmness; // how many results the slopes count for, when they are refitted
    double opening_trials;    // the fewest trials before the model is used
    double opening_draws;  // each of those is the best of so many random points, by its drawbacks
    double novelty_weight; // taken off those for each value that differs from an earlier trial's
    double exploration;    // multiplies the predictions' deviation
    double second_exploration; // in its place, for every second trial
} SearchConstants;

extern const SearchConstants search_constants;
