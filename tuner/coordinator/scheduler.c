#include "tuner/coordinator/scheduler.h"

#include "core/clock.h"

// A campaign may want few workers, so those that leave another come in waves that double.
enum { FIRST_WAVE = 4 };
static const double INTERVAL_SECONDS = 0.05;

static int64_t priority_of(const CampaignRun *run) {
    return run->setup.orders ? run->setup.orders->priority : 0;
}

static double share_of(const Model *model) {
    return model->run->setup.orders ? (double)model->run->setup.orders->share : 1;
}

static void count_helper(const Member *helper) {
    for (size_t i = 0; helper->is_ready && !helper->is_leaving && i < helper->run->model_count; i++)
        if (member_compiles_for(helper, helper->run->models[i]))
            helper->run->models[i]->helper_jobs += helper->jobs;
}

static void count_member(const Member *member, double elapsed) {
    Model *model = member->model;
    if (member->bound_for)
        member->bound_for->arriving++;
    if (!model || member->flag)
        return;
    model->usage += member->held ? elapsed / share_of(model) : 0;
    member->run->holds_workers |= member->is_ready;
    if (member->is_leaving)
        return;
    model->members += member->is_ready;
    model->arriving += !member->is_ready;
    model->proven += member->is_ready && member->has_answered;
    model->held += member->held;
    model->unfed += member->is_ready && !member->held;
    model->budget.compilers += member->jobs;
}

static void take_census(Coordinator *coordinator, double elapsed) {
    for (size_t i = 0; i < coordinator->run_count; i++) {
        CampaignRun *run = coordinator->runs[i];
        run->holds_workers = false;
        for (size_t j = 0; j < run->model_count; j++) {
            Model *model = run->models[j];
            model->members = model->arriving = model->proven = model->held = model->unfed = 0;
            model->helper_jobs = model->budget.compilers = 0;
        }
    }
    for (size_t i = 0; i < coordinator->member_count; i++) {
        const Member *member = coordinator->members[i];
        if (member->toolchains)
            count_helper(member);
        else
            count_member(member, elapsed);
    }
    for (size_t i = 0; i < coordinator->run_count; i++) {
        for (size_t j = 0; j < coordinator->runs[i]->model_count; j++) {
            Model *model = coordinator->runs[i]->models[j];
            model->budget.compilers += model->helper_jobs;
            model->is_dry &= model->budget.compilers <= model->compilers_when_asked;
            model->compilers_when_asked = model->budget.compilers;
        }
    }
}

static bool is_barred(const Member *member, const CampaignRun *run) {
    return run->failure.kind || clock_now() < member->retired_until ||
           clock_now() < json_number_at(member->bars, run->setup.campaign->name);
}

// A campaign is tuned on every model that suits it, even while that model's workers are elsewhere.
static Model *model_for(const Member *member, CampaignRun *run) {
    const RunSetup *setup = &run->setup;
    if (is_barred(member, run) || !member_can_run(member, setup->campaign->package->spec))
        return NULL;
    Device device = member_device_in(member, setup->campaign);
    Model *model = run_find_model(run, &device);
    if (!model && setup->orders && run_has_time_for_more(run) &&
        member_suits(member, setup->campaign, setup->orders)) {
        model = run_add_model(run, &device);
        run_seek_hints(run, run->model_count - 1);
    }
    if (model && !member->flag)
        model->last_present = clock_now();
    return model;
}

static double workers_over_share(const Model *model, int more) {
    return ((double)(model->members + model->arriving) + more) / share_of(model);
}

// Whether a worker is better spent on `a`. `in_b` says that it is counted among b's workers.
static bool goes_before(const Coordinator *coordinator, Model *a, Model *b, bool in_b) {
    if (priority_of(a->run) != priority_of(b->run))
        return priority_of(a->run) > priority_of(b->run);
    // A campaign that is new, or had no use for workers, is not owed all that it went without.
    double slice = coordinator->rules.slice;
    a->usage = fmax(a->usage, b->usage - 2 * slice);
    b->usage = fmax(b->usage, a->usage - 2 * slice);
    return a->usage + slice * workers_over_share(a, 0) <
           b->usage + slice * workers_over_share(b, -in_b);
}

// A search that learns holds back what its workers could not start soon, so it is dry although it
// would use more.
static bool wants_workers(const Model *model) {
    bool is_searching = false;
    for (size_t i = 0; i < model->track_count; i++)
        is_searching |= model->tracks[i].searching;
    return !model->run->setup.orders || !model->is_dry ||
           (is_searching && !model->unfed && model->held > model->members);
}

static Model *most_deserving(const Coordinator *coordinator, const Member *member) {
    Model *best = NULL;
    for (size_t i = 0; i < coordinator->run_count; i++) {
        Model *model = model_for(member, coordinator->runs[i]);
        // A flagged worker goes where it can be calibrated again.
        bool wants = model && (member->flag ? model->members > 0 : wants_workers(model));
        if (wants && model != member->model &&
            (!best || goes_before(coordinator, model, best, false)))
            best = model;
    }
    return best;
}

static bool should_move(const Coordinator *coordinator, const Member *member, Model *to) {
    Model *from = member->model;
    if (to->arriving >= (to->members > FIRST_WAVE ? to->members : FIRST_WAVE))
        return false;
    if (member->is_ready && !member->held && from->is_dry)
        return true;
    bool had_its_turn =
        member->is_ready && clock_now() - member->assigned_at >= coordinator->rules.slice;
    return goes_before(coordinator, to, from, true) &&
           (priority_of(to->run) > priority_of(from->run) || had_its_turn ||
            workers_over_share(to, 1) <= workers_over_share(from, -1));
}

static void place_worker(Coordinator *coordinator, Member *member) {
    Model *best = most_deserving(coordinator, member), *from = member->model;
    if (from && !member->is_leaving && !member->flag && best &&
        should_move(coordinator, member, best)) {
        *(member->is_ready ? &from->members : &from->arriving) -= 1;
        member->is_leaving = true;
        member->bound_for = best;
        best->arriving++;
        if (member->held)
            link_send(coordinator->link, &member->peer, MESSAGE_RECALL,
                      json_pack("{sb}", "finalists_too", true));
    }
    if (from && (!member->is_leaving || member->held))
        return;
    if (member->bound_for && wants_workers(member->bound_for) &&
        !is_barred(member, member->bound_for->run))
        best = member->bound_for;
    else if (best)
        best->arriving++;
    member->is_leaving = false;
    member->bound_for = NULL;
    if (best)
        member_assign(member, coordinator->link, best->run, best);
}

// Its workers for each compiler that would help them.
static double need_for(const Member *helper, const CampaignRun *run) {
    double need = 0;
    for (size_t i = 0; !is_barred(helper, run) && i < run->model_count; i++) {
        const Model *model = run->models[i];
        bool is_counted = helper->run == run && helper->is_ready && !helper->is_leaving;
        if (model->members && member_compiles_for(helper, model))
            need += (double)model->members /
                    (double)(1 + model->helper_jobs + (is_counted ? 0 : helper->jobs));
    }
    return need;
}

static void place_helper(Coordinator *coordinator, Member *helper) {
    CampaignRun *best = helper->run;
    double most = best ? need_for(helper, best) : 0;
    if (most > 0 && clock_now() - helper->assigned_at < coordinator->rules.slice)
        return;
    for (size_t i = 0; i < coordinator->run_count; i++) {
        double need = need_for(helper, coordinator->runs[i]);
        if (need > most) {
            most = need;
            best = coordinator->runs[i];
        }
    }
    helper->is_leaving = helper->run && best != helper->run;
    if (best != helper->run && !helper->errands)
        member_assign(helper, coordinator->link, best, NULL);
}

void schedule(Coordinator *coordinator) {
    double now = clock_now(), elapsed = now - coordinator->last_schedule;
    if (elapsed < INTERVAL_SECONDS && !coordinator->schedule_is_urgent)
        return;
    coordinator->last_schedule = now;
    coordinator->schedule_is_urgent = false;
    take_census(coordinator, elapsed);
    for (size_t i = 0; i < coordinator->member_count; i++) {
        Member *member = coordinator->members[i];
        if (!member->is_gone && !member->is_draining)
            (member->toolchains ? place_helper : place_worker)(coordinator, member);
    }
}
