// The coordinator with two workers, played by the test over real ZeroMQ and PostgreSQL.
#include "tuner/coordinator/coordinator.h"

#include "core/base/clock.h"
#include "db/campaigns.h"
#include "tests/support/harness.h"

static Database *database;
static Campaign campaign;
static Coordinator *coordinator;
static CampaignRun *run;
static json_t *events;
static Link hub, workers[2];
static Error error;

static void note_event(void *context, LogLevel level, const char *event, json_t *fields) {
    (void)context, (void)level;
    json_object_set_new(events, event, fields);
}

// Steps the coordinator until the worker gets a message of this type.
static json_t *await(int worker, MessageType wanted) {
    for (double until = clock_now() + 30; clock_now() < until; link_wait(&hub, -1, -1, 5)) {
        coordinator_step(coordinator);
        expect(!run->failure.kind, "%s", run->failure.message);
        MessageType type;
        for (json_t *body; (body = link_receive(&workers[worker], NULL, &type));)
            if (keep_json(body) && type == wanted)
                return type == MESSAGE_LEASE ? json_array_get(json_object_get(body, "jobs"), 0)
                                             : body;
    }
    stop_test(__FILE__, __LINE__, "the message never came");
}

static void start(const char *name, const char *shapes, const char *strategy) {
    set_variable("TILETUNE_HOME",
                 sandbox(format("%s-home", name))); // or campaigns would steer each other
    int64_t epoch;
    const char *endpoint = format("ipc://%s", sandbox(name));
    database = database_open(NULL, &error);
    campaign = (Campaign){.name = string_copy(name),
                          .package = package_load("examples/saxpy/kernel.json", &error),
                          .shapes = json_incref(parse(shapes)),
                          .strategy = string_copy(strategy)};
    expect(database && campaigns_claim(database, &campaign, &epoch, &error) &&
               link_listen(&hub, endpoint, NULL, NULL, &error),
           "%s", error.message);
    events = keep_json(json_object());
    coordinator = coordinator_new(&hub, (FleetRules){0}, note_event, NULL);
    run = run_new(
        (RunSetup){database, &campaign, epoch, default_job_settings, .budget.deadline = INFINITY});
    coordinator_add_run(coordinator, run);
    run_add_device(run, &(Device){.name = "model"});
    for (int i = 0; i < 2; i++) {
        assert_true(link_connect(&workers[i], endpoint, NULL, &error));
        link_send(&workers[i], NULL, MESSAGE_HELLO,
                  json_pack("{ss so si}", "language", "c", "device",
                            device_to_json(&(Device){.name = "model", .ordinal = i}), "slots", 1));
        link_send(&workers[i], NULL, MESSAGE_READY,
                  json_pack("{sO}", "assignment",
                            json_object_get(await(i, MESSAGE_CAMPAIGN), "assignment")));
    }
}

static void stop(void) {
    coordinator_remove_run(coordinator, run);
    coordinator_free(coordinator);
    run_free(run);
    link_close(&workers[0], 0);
    link_close(&workers[1], 0);
    link_close(&hub, 0);
    campaign_free(&campaign);
    database_close(database);
}

static void answer(int worker, const json_t *lease, double ms) {
    link_send(&workers[worker], NULL, MESSAGE_RESULT,
              json_pack("{s[{sI s[{ss sf sf}]}]}", "results", "id", json_integer_at(lease, "id"),
                        "trials", "status", "ok", "ms", ms, "error", 0.0));
}

static bool is_stored(const json_t *receipt) {
    return json_is_true(json_object_get(receipt, "stored"));
}

TEST(a_result_is_stored_once_and_before_it_is_acknowledged) {
    start("acknowledged", "[{`n`: 9}]", "exhaustive");
    json_t *first = await(0, MESSAGE_LEASE), *second = await(1, MESSAGE_LEASE);
    assert_false(json_equal(json_object_get(first, "configs"), json_object_get(second, "configs")));
    answer(0, first, 1);
    assert_true(is_stored(await(0, MESSAGE_ACKNOWLEDGE)));
    assert_int_equal(json_array_size(results_of("acknowledged")), 1);
    answer(0, first, 2);
    assert_false(is_stored(await(0, MESSAGE_ACKNOWLEDGE)));
    answer(0, second, 3); // another worker's lease
    assert_false(is_stored(await(0, MESSAGE_ACKNOWLEDGE)));
    json_t *rows = results_of("acknowledged");
    assert_true(json_array_size(rows) == 1 && json_number_at(json_array_get(rows, 0), "ms") == 1);
    stop();
}

TEST(a_retired_device_leaves_its_work_to_its_like) {
    start("retiring", "[{`n`: 9}]", "exhaustive");
    json_t *orphan = await(0, MESSAGE_LEASE), *own = await(1, MESSAGE_LEASE);
    link_send(&workers[0], NULL, MESSAGE_RETIRED,
              json_pack("{ss si}", "message", "it fell off the bus", "assignment", 1));
    for (int step = 0; step < 3000 && !json_object_get(events, "device_failed"); step++) {
        link_wait(&hub, -1, -1, 10);
        coordinator_step(coordinator);
    }
    assert_string_equal(json_text_at(json_object_get(events, "device_failed"), "message"),
                        "it fell off the bus");
    answer(1, own, 1);
    assert_true(json_equal(json_object_get(await(1, MESSAGE_LEASE), "configs"),
                           json_object_get(orphan, "configs")));
    stop();
}

// With no compilers to keep busy, a shape that learns has one trial out at a time.
TEST(a_shape_tries_what_another_has_just_found) {
    start("siblings", "[{`n`: 9}, {`n`: 10}]", "model");
    json_t *slow = await(0, MESSAGE_LEASE), *quick = await(1, MESSAGE_LEASE), *best = NULL;
    for (int i = 0; i < 9; i++, quick = await(1, MESSAGE_LEASE)) {
        assert_false(json_equal(json_object_get(quick, "shape"), json_object_get(slow, "shape")));
        answer(1, quick, i == 6 ? 1 : 5);
        best = i == 6 ? quick : best;
    }
    answer(0, slow, 5);
    assert_true(json_equal(json_object_get(await(0, MESSAGE_LEASE), "configs"),
                           json_object_get(best, "configs")));
    assert_int_equal(json_array_size(results_of("siblings")), 10);
    stop();
}

RUN_TESTS(T(a_shape_tries_what_another_has_just_found),
          T(a_result_is_stored_once_and_before_it_is_acknowledged),
          T(a_retired_device_leaves_its_work_to_its_like))
