// The messages between a supervisor and its runner.
#include "tests/support/harness.h"
#include "workers/common/runner_messages.h"

static RunnerMessage sent(RunnerMessage message) {
    json_auto_t *encoded = runner_message_encode(&message);
    RunnerMessage received;
    assert_true(runner_message_decode(encoded, false, &received));
    assert_int_equal(received.kind, message.kind);
    return received;
}

TEST(a_message_arrives_as_it_was_sent) {
    sent((RunnerMessage){.kind = RUNNER_SAYS_READY});
    assert_int_equal(sent((RunnerMessage){RUNNER_SAYS_CANDIDATE, .candidate = 3}).candidate, 3);
    assert_int_equal(sent((RunnerMessage){RUNNER_SAYS_PROGRAM, .program = PROGRAM_FILL}).program,
                     PROGRAM_FILL);

    Error fault;
    error_set(&fault, ERROR_INPUT, "the reference failed");
    RunnerMessage received = sent((RunnerMessage){RUNNER_SAYS_FAULT, .fault = &fault});
    assert_int_equal(received.fault->kind, ERROR_INPUT);
    assert_string_equal(received.fault->message, fault.message);
    runner_message_free(&received);

    Trial crashed = trial_make();
    trial_fail(&crashed, STATUS_CRASH, "it crashed");
    TrialList trials = trial_list_make(2);
    trial_list_set(&trials, 1, crashed);
    received = sent((RunnerMessage){RUNNER_SAYS_TRIALS, .trials = trials, .tainted = true});
    assert_true(received.tainted && received.trials.count == 2 && !received.trials.items[0]);
    assert_int_equal(received.trials.items[1]->status, STATUS_CRASH);
    runner_message_free(&received);
    trial_list_free(&trials);
}

TEST(other_json_is_no_message) {
    for (const char *const *text =
             NAMES("{}", "[]", "[`ready`]", "[`done`, null]", "[`candidate`, `0`]",
                   "[`program`, 9]", "[`program`, `main`]", "[`trials`, {}]",
                   "[`passed`, {`trials`: [null], `shape`: {}}]");
         *text; text++) {
        RunnerMessage message;
        assert_false(runner_message_decode(parse(*text), true, &message));
    }
}

RUN_TESTS(T(a_message_arrives_as_it_was_sent), T(other_json_is_no_message))
