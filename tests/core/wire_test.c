#include <math.h>

#include "core/protocol/wire.h"
#include "core/trial/trial.h"
#include "tests/support/harness.h"

TEST(only_well_formed_messages_of_this_protocol_are_read) {
    Error error;
    MessageType type;
    const char *frame = keep(wire_encode(MESSAGE_LEASE, json_pack("{si}", "id", 7)));
    assert_int_equal(
        json_integer_at(keep_json(wire_decode(frame, strlen(frame), &type, &error)), "id"), 7);
    assert_int_equal(type, MESSAGE_LEASE);
    assert_null(wire_decode(frame, strlen(frame) - 1, &type, &error));
    frame = "{\"protocol\": 2, \"type\": \"lease\", \"body\": {}}";
    json_t *foreign = keep_json(wire_decode(frame, strlen(frame), &type, &error));
    assert_int_equal(type, MESSAGE_FOREIGN);
    assert_true(json_equal(foreign, parse("{`protocol`: 2}")));
}

static bool decodes_at_depth(int depth) {
    const char *value = "\"]]\\\"[[\"";
    for (int i = 2; i < depth; i++)
        value = format("[%s]", value);
    const char *frame =
        format("{\"protocol\": 1, \"type\": \"result\", \"body\": {\"a\": %s}}", value);
    Error error;
    MessageType type;
    return keep_json(wire_decode(frame, strlen(frame), &type, &error));
}

TEST(a_message_may_nest_only_so_deep) {
    assert_true(decodes_at_depth(DEEPEST_MESSAGE));
    assert_false(decodes_at_depth(DEEPEST_MESSAGE + 1));
}

TEST(a_result_without_a_real_time_or_error_is_never_sound) {
    for (const char *const *numbers =
             NAMES("`ms`: 0, `error`: 0", "`ms`: -1, `error`: 0", "`ms`: null, `error`: 0",
                   "`ms`: 1, `error`: null", "`ms`: 1, `error`: -1");
         *numbers; numbers++) {
        Trial trial = trial_from_json(parse(format("{`status`: `ok`, %s}", *numbers)), true);
        assert_false(status_is_sound(trial.status));
        assert_true(isnan(trial.ms));
        trial_free(&trial);
    }
}

TEST(any_log_becomes_text_that_json_and_a_terminal_accept) {
    Trial trial = trial_make();
    trial_fail(&trial, STATUS_COMPILE_ERROR,
               "note\r\nk.c:1: error: \xff\x1b[2J \xed\xa0\x80 \xc3\xa9\n");
    assert_string_equal(keep(trial_headline(&trial)), "k.c:1: error: ??[2J ??? \xc3\xa9");
    trial_free(&trial);
    assert_string_equal(keep(string_printable("a\xc3\xa9", 2)), "a");
}

RUN_TESTS(T(only_well_formed_messages_of_this_protocol_are_read),
          T(a_message_may_nest_only_so_deep),
          T(a_result_without_a_real_time_or_error_is_never_sound),
          T(any_log_becomes_text_that_json_and_a_terminal_accept))
