#include "tuner/sets/turns.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/process.h"
#include "core/plan/plan.h"
#include "tuner/common/console.h"
#include "tuner/sets/shares.h"

// A Python kernel's turn is mostly compiling, and any first pass has much waiting for processes to
// start. The GPU can serve another kernel meanwhile.
enum { MOST_PYTHON_AT_ONCE = 8, MOST_FIRST_PASSES_AT_ONCE = 2, JOBS_FOR_EACH = 2 };
// A runner may fill half of the GPU's memory with sets of inputs, so two large kernels might not
// fit.
enum { LARGE_BYTES = 256 << 20 };

typedef enum { TURN_NONE, TURN_WAITING, TURN_RUNNING } TurnState;

typedef struct {
    TurnState state;
    double weight;
    bool goes_alone; // it failed beside others, perhaps for lack of the GPU's memory
    bool had_company;
    bool is_large; // two such turns never run at once
    LocalRun run;
    double *shares;
} Turn;

typedef struct {
    CampaignSet *set;
    const LocalRun *whole; // for each member
    int asked_at_once, at_once;
    Turn *turns; // likewise
    LocalRuns runs;
    const char *slots_path;
    bool is_first_pass, has_started_any;
} Turns;

bool member_load(SetMember *member, Database *database, Error *error) {
    Results *results = member->results;
    while (results->target_count)
        target_free(&results->targets[--results->target_count]);
    return measurements_load_targets(database, results, true, error);
}

static const Spec *spec_of(const Turns *turns, size_t index) {
    return turns->set->members[index].results->campaign.package->spec;
}

static bool is_all_python(const Turns *turns) {
    for (size_t i = 0; i < turns->set->count; i++)
        if (!spec_of(turns, i)->arrays)
            return false;
    return true;
}

static int usual_at_once(const Turns *turns) {
    for (size_t i = 0; i < turns->set->count; i++)
        if (spec_of(turns, i)->traits->on_host)
            return 1;
    double most = is_all_python(turns)   ? MOST_PYTHON_AT_ONCE
                  : turns->is_first_pass ? MOST_FIRST_PASSES_AT_ONCE
                                         : 1;
    return (int)fmax(1, fmin(most, floor(turns->whole->limits.jobs / (double)JOBS_FOR_EACH)));
}

static bool has_large_tensors(const LocalRun *run) {
    const Spec *spec = run->campaign->package->spec;
    Device device = device_from_json(json_array_get(run->devices, 0));
    double bytes = 0;
    for (size_t i = 0; i < json_array_size(run->campaign->shapes) && bytes < LARGE_BYTES; i++) {
        Variables variables =
            variables_make(spec, NULL, json_array_get(run->campaign->shapes, i), &device);
        Plan plan;
        Error ignored; // its turn will report it
        if (!plan_make(spec, PROGRAM_REFERENCE, &variables, &plan, &ignored))
            return true;
        for (size_t j = 0; j < spec->tensor_count; j++)
            bytes += (double)plan.tensors[j].bytes;
    }
    return bytes >= LARGE_BYTES;
}

static double weight_in(const Turns *turns, TurnState state) {
    double weight = 0;
    for (size_t i = 0; i < turns->set->count; i++)
        weight += turns->turns[i].state == state ? turns->turns[i].weight : 0;
    return weight;
}

static bool may_start(const Turns *turns, const Turn *turn) {
    for (const Turn *other = turns->turns; other < turns->turns + turns->set->count; other++)
        if (other->state == TURN_RUNNING &&
            (turn->goes_alone || other->goes_alone || (turn->is_large && other->is_large)))
            return false;
    return true;
}

// The heaviest that waits, or NULL if none may start now.
static Turn *next_turn(const Turns *turns) {
    Turn *next = NULL;
    for (Turn *turn = turns->turns; turn < turns->turns + turns->set->count; turn++)
        if (turn->state == TURN_WAITING && (!next || turn->weight > next->weight) &&
            may_start(turns, turn))
            next = turn;
    return turns->runs.count < (size_t)turns->at_once ? next : NULL;
}

// All turns draw on one limit of compilers. Each is sure of an equal part, and may use what the
// others leave.
static void share_compilers(const Turns *turns, Turn *turn) {
    LocalRun *run = &turn->run;
    int each = (run->limits.jobs + turns->at_once - 1) / turns->at_once;
    int devices = (int)json_array_size(run->devices);
    if (turns->at_once > 1)
        run->limits.slots = (SharedSlots){turns->slots_path, run->limits.jobs * devices, each};
    if (!turn->goes_alone)
        run->budget.most_compilers = 2 * (size_t)each * (size_t)devices;
}

// Its part of the time that no running turn has. What it leaves unused goes to the later ones.
static double seconds_for(const Turns *turns, const Turn *turn, double left) {
    double unclaimed = left * turns->at_once;
    for (size_t i = 0; isfinite(left) && i < turns->set->count; i++)
        if (turns->turns[i].state == TURN_RUNNING)
            unclaimed -= fmax(0, turns->turns[i].run.budget.deadline - clock_now());
    return fmin(left, unclaimed * turn->weight / weight_in(turns, TURN_WAITING));
}

static json_t *list_costs(const CampaignSet *set) {
    json_t *costs = json_array();
    for (size_t i = 0; i < set->count; i++)
        json_array_append_new(costs, set->members[i].failure.kind
                                         ? json_array()
                                         : shape_costs(set->members[i].results));
    if (set->weigh_costs)
        set->weigh_costs(set->model, costs);
    return costs;
}

static bool plan_search(const Turns *turns, Turn *turn, size_t index) {
    const Spec *spec = spec_of(turns, index);
    Budget *budget = &turn->run.budget;
    double left = budget->deadline - clock_now();
    if (isinf(left))
        return true;
    if (left < shortest_search_seconds(spec)) {
        say("No time is left to search %s; more --time under the same name would.", spec->name);
        return false;
    }
    double seconds = fmax(seconds_for(turns, turn, left), shortest_search_seconds(spec));
    AUTO_FREE char *duration = duration_text(seconds);
    say("By its cost, %s gets %s.", spec->name, duration);
    json_auto_t *costs = list_costs(turns->set);
    budget->shares = turn->shares = shape_shares(costs, index);
    budget->deadline = clock_now() + seconds;
    budget->grace += left - seconds; // its checks outrank later searches
    return true;
}

static void start_turn(Turns *turns, Turn *turn) {
    size_t index = (size_t)(turn - turns->turns);
    turn->run = turns->whole[index];
    Budget *budget = &turn->run.budget;
    if (turns->is_first_pass)
        *budget = budget_for_first_pass(spec_of(turns, index), *budget);
    if (turns->is_first_pass ? turns->has_started_any && clock_now() >= budget->deadline
                             : !plan_search(turns, turn, index)) {
        turn->state = TURN_NONE;
        return;
    }
    share_compilers(turns, turn);
    turn->state = TURN_RUNNING;
    turns->has_started_any = true;
    for (size_t i = 0; turns->runs.count && i < turns->set->count; i++)
        turns->turns[i].had_company |= turns->turns[i].state == TURN_RUNNING;
    local_runs_start(&turns->runs, &turn->run);
}

static bool finish_turn(Turns *turns, Error *error) {
    Error failure;
    const LocalRun *ended = local_runs_wait(&turns->runs, &failure);
    size_t index = 0;
    while (&turns->turns[index].run != ended)
        index++;
    Turn *turn = &turns->turns[index];
    SetMember *member = &turns->set->members[index];
    bool tries_again = failure.kind == ERROR_ENVIRONMENT && turn->had_company;
    free(turn->shares);
    *turn = (Turn){tries_again ? TURN_WAITING : TURN_NONE, turn->weight,
                   .goes_alone = turn->goes_alone || tries_again};
    if (failure.kind && !tries_again) {
        member->failure = failure;
        say("Campaign \"%s\" failed: %s", member->results->campaign.name, failure.message);
    }
    return member_load(member, turns->whole[index].database, error);
}

static bool take_waiting(Turns *turns, Error *error) {
    turns->at_once = (int)fmin(turns->asked_at_once ? turns->asked_at_once : usual_at_once(turns),
                               (double)turns->set->count);
    bool good = true;
    for (;;) {
        if (!turns->runs.stop_signal)
            turns->runs.stop_signal = signals_take(turns->whole->signals);
        for (Turn *turn; good && !turns->runs.stop_signal && (turn = next_turn(turns));)
            start_turn(turns, turn);
        if (!turns->runs.count)
            return good;
        Error later;
        good &= finish_turn(turns, good ? error : &later);
    }
}

// The longest go first, so that none is left to run alone at the end.
static void queue_first_pass(Turns *turns) {
    bool minds_memory = !turns->asked_at_once && !is_all_python(turns) && usual_at_once(turns) > 1;
    for (size_t i = 0; i < turns->set->count; i++) {
        const Results *results = turns->set->members[i].results;
        size_t listed = spec_of(turns, i)->shortlist_count;
        turns->turns[i].state = has_had_first_pass(results) ? TURN_NONE : TURN_WAITING;
        turns->turns[i].weight =
            listed ? (double)(listed * json_array_size(results->campaign.shapes)) : 1;
        turns->turns[i].is_large = minds_memory && turns->turns[i].state == TURN_WAITING &&
                                   has_large_tensors(&turns->whole[i]);
    }
}

// With one trial there is no search, but one that was stopped may still lack its finals.
static bool needs_second_turn(const Results *results, const Budget *budget) {
    bool needs = budget->trials != 1;
    for (size_t i = 0; i < results->target_count; i++)
        needs |= results->targets[i].searched_since_final;
    return needs;
}

static void queue_searches(Turns *turns) {
    json_auto_t *costs = list_costs(turns->set);
    AUTO_FREE double *shares = campaign_shares(costs);
    for (size_t i = 0; i < turns->set->count; i++) {
        bool is_due = !turns->set->members[i].failure.kind &&
                      needs_second_turn(turns->set->members[i].results, &turns->whole[i].budget);
        turns->turns[i].state = is_due ? TURN_WAITING : TURN_NONE;
        turns->turns[i].weight = shares[i];
    }
}

bool turns_take(CampaignSet *set, const LocalRun *runs, int at_once, Error *error) {
    AUTO_FREE Turn *each = allocate(set->count, sizeof *each);
    AUTO_CLOSE int slots = memfd_create("compile slots", MFD_CLOEXEC);
    if (slots < 0)
        return fail_errno(error, ERROR_ENVIRONMENT, "could not share the compilers");
    AUTO_FREE char *slots_path = string_printf("/proc/%d/fd/%d", getpid(), slots);
    Turns turns = {
        set, runs, at_once, .turns = each, .slots_path = slots_path, .is_first_pass = true};
    queue_first_pass(&turns);
    bool good = take_waiting(&turns, error);
    turns.is_first_pass = false;
    queue_searches(&turns);
    good = good && take_waiting(&turns, error);
    set->stop_signal = turns.runs.stop_signal;
    local_runs_close(&turns.runs);
    return good;
}
