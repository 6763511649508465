// The search for a failed round's culprits, against rounds whose faults are known.
#include "tuner/coordinator/culprits.h"

#include "tests/support/harness.h"

// Each but KILLS_ALWAYS shows only beside another finalist.
typedef enum { CRASHES, KILLS_WORKER, KILLS_ALWAYS, SPOILS_ANOTHER, FAULT_KINDS } Fault;

static json_t *failed_trial(void) {
    return parse("{`status`: `crash`, `message`: `it fell`}");
}

static bool is_in(unsigned set, const json_t *config) {
    return set >> json_integer_at(config, "X") & 1;
}

static TrialList play_round(const json_t *configs, unsigned faulty, Fault fault) {
    size_t count = json_array_size(configs), culprit = 0;
    while (culprit < count && !is_in(faulty, json_array_get(configs, culprit)))
        culprit++;
    bool fails = culprit < count && (count > 1 || fault == KILLS_ALWAYS);
    size_t accused = fault == SPOILS_ANOTHER ? culprit == 0 : culprit;
    json_t *trials = keep_json(json_array());
    for (size_t i = 0; i < count; i++) {
        bool is_named = fault == KILLS_WORKER || fault == KILLS_ALWAYS || i == accused;
        json_array_append(trials, !fails     ? parse("{`status`: `ok`, `ms`: 1, `error`: 0}")
                                  : is_named ? failed_trial()
                                             : json_null());
    }
    return trial_list_from_json(trials, true);
}

// The set of those convicted. After the first round, the faulty are those of `later`.
static unsigned convicted(int count, unsigned faulty, unsigned later, Fault fault, int *rounds) {
    json_t *configs = keep_json(json_array());
    for (int i = 0; i < count; i++)
        json_array_append_new(configs, json_pack("{si}", "X", i));
    AUTO_TRIALS TrialList first = play_round(configs, faulty, fault);
    Culprits *culprits = culprits_new(configs, &first, parse("{`X`: 1}"));
    *rounds = 0;
    for (json_t *round; (round = culprits_next_round(culprits)); ++*rounds) {
        AUTO_TRIALS TrialList trials = play_round(keep_json(round), later, fault);
        culprits_take_round(culprits, &trials);
    }
    AUTO_TRIALS TrialList verdicts = culprits_take_verdicts(culprits);
    unsigned found = 0;
    for (int i = 0; i < count; i++)
        found |= (unsigned)(trial_list_at(&verdicts, i) != NULL) << i;
    culprits_free(culprits);
    return found;
}

TEST(exactly_the_faulty_are_found_if_two_are_not) {
    for (int count = 2, rounds; count <= 6; count++)
        for (unsigned faulty = 1; faulty < 1U << count; faulty++)
            for (Fault fault = 0; fault < FAULT_KINDS; fault++)
                if (fault == KILLS_ALWAYS || count - __builtin_popcount(faulty) >= 2)
                    assert_int_equal(convicted(count, faulty, faulty, fault, &rounds), faulty);
}

TEST(a_plain_crash_costs_one_round) {
    int rounds;
    assert_int_equal(convicted(6, 4, 4, CRASHES, &rounds), 4);
    assert_int_equal(rounds, 1);
}

TEST(a_rare_crash_stands_and_a_lost_worker_does_not) {
    int rounds;
    assert_int_equal(convicted(4, 2, 0, CRASHES, &rounds), 2);
    assert_int_equal(convicted(2, 2, 0, CRASHES, &rounds), 2);
    assert_int_equal(convicted(4, 2, 0, KILLS_WORKER, &rounds), 0);
    assert_int_equal(convicted(2, 2, 0, KILLS_WORKER, &rounds), 0);
}

TEST(of_two_that_fail_only_together_the_favoured_is_spared) {
    int rounds;
    assert_int_equal(convicted(2, 1, 1, KILLS_WORKER, &rounds), 1);
    assert_int_equal(convicted(2, 2, 2, CRASHES, &rounds), 2);
}

RUN_TESTS(T(exactly_the_faulty_are_found_if_two_are_not), T(a_plain_crash_costs_one_round),
          T(a_rare_crash_stands_and_a_lost_worker_does_not),
          T(of_two_that_fail_only_together_the_favoured_is_spared))
