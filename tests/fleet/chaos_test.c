// A hundred kills, of workers, the coordinator and the database, within one campaign.
// $TILETUNE_CHAOS_SEED chooses another sequence.
#include <signal.h>

#include "core/base/clock.h"
#include "core/device/random.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/home_database.h"

enum { KILLS = 100, MACHINES = 3, SPACE = 6000, BUDGET = 5000 };

typedef struct {
    Server server;
    Run machines[MACHINES];
    Run all[MACHINES + KILLS]; // every `worker` that ever ran
    size_t started;
} Fleet;

static const char *machine_name(size_t machine) {
    return format("m%zu", machine);
}

static void start_machine(Fleet *fleet, size_t machine) {
    fleet->all[fleet->started++] = fleet->machines[machine] =
        start_worker(fleet->server, machine_name(machine), "--replay", "2", "--verbose");
}

static void kill_worker(size_t machine, Bits choice) {
    const pid_t *workers = worker_processes(machine_name(machine), "internal");
    for (double until = clock_now() + 60; !workers[0];
         workers = worker_processes(machine_name(machine), "internal")) {
        expect(clock_now() < until, "machine %zu has no worker", machine);
        clock_sleep(0.05);
    }
    kill(workers[workers[1] && choice % 2], SIGKILL);
}

static void kill_machine(Fleet *fleet, size_t machine) {
    kill(fleet->machines[machine].process, SIGKILL);
    for (const pid_t *worker = worker_processes(machine_name(machine), "internal"); *worker;
         worker++)
        kill(*worker, SIGKILL);
    finish(fleet->machines[machine]);
    start_machine(fleet, machine);
}

static void kill_coordinator(Fleet *fleet) {
    kill(fleet->server.run.process, SIGKILL);
    finish(fleet->server.run);
    fleet->server = start_server("--listen", fleet->server.endpoint);
}

// The whole server, or only the process that holds the campaign's lock.
static void kill_database(const Fleet *fleet, bool whole) {
    size_t failures = json_array_size(events_of(fleet->server.run, "database_failed", "{}"));
    json_int_t owner = json_integer_value(
        query("SELECT to_json(pid) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1"));
    pid_t postmaster = database_process();
    assert_true(owner > 1 && postmaster > 1);
    kill((pid_t)(whole ? postmaster : owner), SIGKILL);
    wait_for_events(fleet->server.run, "database_failed", "{}", failures + 1);
}

TEST(nothing_is_lost_in_a_hundred_kills) {
    const char *chosen = getenv("TILETUNE_CHAOS_SEED");
    Bits seed = chosen ? strtoull(chosen, NULL, 10) : 1;
    Fleet fleet = {.server = start_server(NO_OPTIONS)};
    for (size_t machine = 0; machine < MACHINES; machine++)
        start_machine(&fleet, machine);
    const char *recording = made_recording(SPACE), *budget = format("%d", BUDGET);
    succeed("submit", recording, "--name", "chaos", "--strategy", "random", "--trials", budget,
            "--pace", "0.1");
    for (Bits turn = 0; turn < KILLS; turn++) {
        assert_in_range(wait_for_trials("chaos", wait_for_trials("chaos", 1) + 1), 2, BUDGET - 1);
        Bits kind = random_bits(seed, 3 * turn) % 100, choice = random_bits(seed, 3 * turn + 1);
        clock_sleep((double)(random_bits(seed, 3 * turn + 2) % 100) / 1e3);
        if (kind < 50)
            kill_worker(choice % MACHINES, choice / MACHINES);
        else if (kind < 65)
            kill_machine(&fleet, choice % MACHINES);
        else if (kind < 85)
            kill_coordinator(&fleet);
        else
            kill_database(&fleet, choice % 2);
    }
    wait_for_trials("chaos", wait_for_trials("chaos", 1) + 1);
    succeed("submit", recording, "--name", "chaos", "--trials",
            budget); // the rest, without the pace
    wait_for_end("chaos", 0);
    assert_in_range(expect_nothing_lost("chaos", BUDGET, fleet.all, fleet.started), BUDGET * 9 / 10,
                    BUDGET);
    // Chance may hit one configuration three times; every other has its recorded time.
    assert_int_equal(json_integer_value(query("SELECT to_json(count(*)) FROM measurements WHERE ms "
                                              "IS DISTINCT FROM (config ->> 'X')::integer + 1"
                                              " AND message NOT LIKE 'its worker died 3 times%'")),
                     0);
    assert_in_range(json_integer_at(campaign_status("chaos"), "failed"), 0, 10);
    stop_server(fleet.server);
}

RUN_TESTS(T(nothing_is_lost_in_a_hundred_kills))
