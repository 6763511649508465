#include "workers/runner/runner.h"

void runner_send(Runner *runner, RunnerMessage message) {
    channel_send(&runner->channel, runner_message_encode(&message));
}

void runner_enter_candidate(Runner *runner, size_t index) {
    runner_send(runner, (RunnerMessage){RUNNER_SAYS_CANDIDATE, .candidate = index});
}

void runner_enter_program(Runner *runner, ProgramKind kind) {
    runner_send(runner, (RunnerMessage){RUNNER_SAYS_PROGRAM, .program = kind});
}

void runner_report_pass(Runner *runner, const Trial *trial, const json_t *ragged_shape) {
    runner->has_reported_pass = true;
    Trial *borrowed = (Trial *)trial;
    runner_send(runner, (RunnerMessage){RUNNER_SAYS_PASSED, .trials = {&borrowed, 1},
                                        .ragged_shape = (json_t *)ragged_shape});
}
