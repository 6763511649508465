#include "core/protocol/message.h"

#include "tests/support/harness.h"

#define DEVICE "{`name`: `A`, `arch`: `x86_64`, `compiler`: `cc`, `driver`: `1`}"
#define DIGEST "`0123456789012345678901234567890123456789`"

// Each has only the members that it cannot do without.
static const struct {
    MessageType type;
    const char *body;
} least[] = {
    {MESSAGE_HELLO, "{`language`: `c`, `slots`: 1, `device`: " DEVICE "}"},
    {MESSAGE_FETCH, "{`digest`: " DIGEST ", `piece`: 0}"},
    {MESSAGE_READY, "{`assignment`: 1}"},
    {MESSAGE_DEPENDENCIES, "{`assignment`: 1, `record`: {}}"},
    {MESSAGE_RESULT, "{`results`: [{`id`: 1, `trials`: []}]}"},
    {MESSAGE_FAULT, "{`assignment`: 1, `message`: `why`}"},
    {MESSAGE_WELCOME, "{`beat`: 1, `patience`: 6}"},
    {MESSAGE_REFUSE, "{`message`: `why`}"},
    {MESSAGE_CAMPAIGN, "{`assignment`: 1, `name`: `c`, `package`: {}, `settings`: {`seed`: 0,"
                       " `max_error`: null, `timing`: `cold`, `timeout`: 1, `compile_timeout`: 2,"
                       " `reference_timeout`: 3}}"},
    {MESSAGE_PIECE, "{`digest`: " DIGEST ", `piece`: 0, `content`: ``}"},
    {MESSAGE_LEASE,
     "{`help`: 0, `jobs`: [{`id`: 1, `stage`: `check`, `shape`: {}, `configs`: [{}]}]}"},
    {MESSAGE_ACKNOWLEDGE, "{`ids`: [1], `stored`: true}"},
    {MESSAGE_BUILD, "{`key`: `k`}"},
    {MESSAGE_BUILT, "{`key`: `k`}"},
};

static bool decodes(MessageType type, json_t *body) {
    AUTO_MESSAGE Message message;
    Error error;
    return message_decode(&message, type, body, &error);
}

// Removes and then mistypes each member within `part`, which is within `body`.
static void spoil_each(MessageType type, json_t *body, json_t *part) {
    for (size_t i = 0; i < json_array_size(part); i++)
        spoil_each(type, body, json_array_get(part, i));
    const char *key;
    json_t *value, *members = json_is_object(part) ? keep_json(json_copy(part)) : NULL;
    json_object_foreach (members, key, value) {
        json_object_del(part, key);
        expect(!decodes(type, body), "%s does without \"%s\"", message_type_name(type), key);
        json_object_set_new(part, key, json_is_string(value) ? json_integer(1) : json_string("1"));
        expect(!decodes(type, body), "%s takes any \"%s\"", message_type_name(type), key);
        json_object_set(part, key, value);
        spoil_each(type, body, value);
    }
}

TEST(a_missing_or_mistyped_member_is_an_error) {
    for (size_t i = 0; i < COUNT_OF(least); i++) {
        json_t *body = parse(least[i].body);
        expect(decodes(least[i].type, body), "%s is refused", least[i].body);
        spoil_each(least[i].type, body, body);
    }
}

TEST(what_is_encoded_decodes_to_the_same) {
    for (size_t i = 0; i < COUNT_OF(least); i++) {
        Error error;
        AUTO_MESSAGE Message first;
        expect(message_decode(&first, least[i].type, parse(least[i].body), &error), "%s",
               error.message);
        json_t *body = keep_json(message_encode(&first));
        AUTO_MESSAGE Message second;
        expect(message_decode(&second, least[i].type, body, &error), "%s", error.message);
        assert_true(json_equal(body, keep_json(message_encode(&second))));
    }
}

TEST(a_relayed_build_keeps_its_outcome_and_binary) {
    json_t *body = parse("{`key`: `k`, `for`: 7, `by`: `helper`, `binary`: `AAEC`,"
                         " `dependencies`: {`files`: {}}, `outcome`: {`status`: `compile_error`,"
                         " `message`: `why`, `details`: {`compile_ms`: 2.5, `registers`: 40}}}");
    Error error;
    AUTO_MESSAGE Message sent;
    AUTO_MESSAGE Message relayed;
    expect_done(message_decode(&sent, MESSAGE_BUILT, body, &error));
    expect_done(message_decode(&relayed, MESSAGE_BUILT, keep_json(message_encode(&sent)), &error));
    const BuildResult *result = &relayed.built;
    assert_true(result->is_filled && result->requester == 7 && result->binary.length == 3);
    assert_memory_equal(result->binary.bytes, "\0\1\2", 3);
    assert_string_equal(result->helper, "helper");
    assert_int_equal(result->outcome.status, STATUS_COMPILE_ERROR);
    assert_string_equal(result->outcome.message, "why");
    assert_true(trial_metric(&result->outcome, METRIC_COMPILE_TIME) == 2.5);
    assert_int_equal(json_integer_at(result->outcome.details, "registers"), 40);
    assert_true(json_equal(result->dependencies, json_object_get(body, "dependencies")));
}

TEST(a_result_keeps_its_fields_metrics_and_details) {
    json_t *body = parse(
        "{`results`: [{`id`: 7, `trials`: [null, {`status`: `ok`, `ms`: 1.5, `error`: 0.0,"
        " `message`: ``, `device_was_shared`: true, `details`: {`program`: `p`, `cached`: true,"
        " `ranked_by`: `sustained`, `compile_ms`: 40.0, `busy_ms`: 2.5, `registers`: 64}}]}]}");
    Error error;
    AUTO_MESSAGE Message message;
    assert_true(message_decode(&message, MESSAGE_RESULT, body, &error));
    const TrialList *trials = &message.results.items[0].trials;
    const Trial *trial = trial_list_at(trials, 1);
    assert_null(trial_list_at(trials, 0));
    assert_string_equal(trial->program, "p");
    assert_true(trial->cached && trial->device_was_shared && !trial->killed);
    assert_int_equal(trial->ranked_by, RANKED_BY_SUSTAINED);
    assert_true(trial_metric(trial, METRIC_TIME) == 1.5 &&
                trial_metric(trial, METRIC_COMPILE_TIME) == 40);
    assert_true(json_equal(trial->details, parse("{`registers`: 64}")));
    assert_true(json_equal(keep_json(message_encode(&message)), body));
}

RUN_TESTS(T(a_missing_or_mistyped_member_is_an_error), T(what_is_encoded_decodes_to_the_same),
          T(a_relayed_build_keeps_its_outcome_and_binary),
          T(a_result_keeps_its_fields_metrics_and_details))
