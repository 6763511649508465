#include "tuner/coordinator/calibration.h"

#include "core/clock.h"

// In units of the time after which a silent worker is lost.
static const double USUAL_INTERVAL = 2, SUSPICIOUS_INTERVAL = 0.2;

static bool choose_yardstick(Model *model) {
    for (size_t i = 0; !model->yardstick.configs && i < model->track_count; i++) {
        const Track *track = &model->tracks[i];
        if (track->best_config)
            model->yardstick = (Job){0, STAGE_FINAL, json_incref(track->target.shape),
                                     json_pack("[O]", track->best_config)};
    }
    return model->yardstick.configs;
}

static bool has_work_left(const Model *model) {
    for (size_t i = 0; i < model->track_count; i++)
        if (!model->tracks[i].finished)
            return true;
    return false;
}

Lease calibration_next_lease(const Coordinator *coordinator, Member *member) {
    Model *model = member->model;
    const Standing *standing = &member->standing;
    bool can_be_compared =
        member->flag ? model->members > 0 || model->reference_ms > 0 : model->members > 1;
    bool holds_suspect = member->held && member->leases[0].losses;
    if (coordinator->rules.slow_above <= 0 || member->language == LANGUAGE_REPLAY ||
        !can_be_compared || holds_suspect || standing->is_being_read ||
        clock_now() < standing->due || !choose_yardstick(model))
        return (Lease){0};
    bool is_routine = standing->due > 0 && !standing->is_urgent;
    if (is_routine && !has_work_left(model))
        return (Lease){0};
    return (Lease){.job = {0, STAGE_FINAL, json_incref(model->yardstick.shape),
                           json_incref(model->yardstick.configs)}};
}

static bool was_shared(const json_t *trial) {
    return strstr(json_text_at(json_object_get(trial, "details"), "disturbed"), "process");
}

void calibration_take_reading(const Coordinator *coordinator, Member *member,
                              const json_t *trials) {
    Standing *standing = &member->standing;
    if (!json_array_size(trials))
        return;
    standing->due = clock_now() + USUAL_INTERVAL * coordinator->rules.lost_after;
    standing->is_urgent = false;
    const json_t *trial = json_array_get(trials, 0);
    double ms = json_number_at(trial, "ms");
    if (string_equal(json_text_at(trial, "status"), status_names[STATUS_TIMEOUT]))
        ms = 1e3 * member->run->setup.settings.timeout;
    if (!(ms > 0))
        return;
    standing->previous = standing->latest;
    standing->latest = (Reading){ms, clock_now(), was_shared(trial)};
    member->model->has_new_reading = true;
}

void calibration_overhear(const Coordinator *coordinator, Member *member, const json_t *trials) {
    Standing *standing = &member->standing;
    if (was_shared(json_array_get(trials, 0)))
        standing->due =
            fmin(standing->due,
                 standing->latest.at + SUSPICIOUS_INTERVAL * coordinator->rules.lost_after);
}

// The worse of its two readings, so that one lucky reading flags nobody.
static double pace_of(const Member *member) {
    return fmax(member->standing.latest.ms, member->standing.previous.ms);
}

static Member *fastest_of(const Coordinator *coordinator, const Model *model) {
    Member *fastest = NULL;
    for (size_t i = 0; i < coordinator->member_count; i++) {
        Member *member = coordinator->members[i];
        const Reading *latest = &member->standing.latest;
        if (member->model == model && !member->flag && latest->ms > 0 && !latest->was_shared &&
            (!fastest || pace_of(member) < pace_of(fastest)))
            fastest = member;
    }
    return fastest;
}

static void ask_again(Member *member) {
    member->standing.due = 0;
    member->standing.is_urgent = true;
}

static void raise_flag(Coordinator *coordinator, Member *member, double limit_ms) {
    Standing standing = member->standing;
    Model *model = member->model;
    member->flag = standing.latest.was_shared ? "shared" : "slow";
    // A reading that passed beside other slow workers vouches for nothing.
    bool was_good = standing.last_good.ms > 0 && standing.last_good.ms <= limit_ms;
    size_t count = model_set_aside(model, member->name, member->flag,
                                   was_good ? clock_now() - standing.last_good.at : INFINITY);
    coordinator_tell(coordinator, member, LOG_WARNING, "worker_flagged",
                     json_pack("{ss sf sI}", "flag", member->flag, "slowdown", standing.slowdown,
                               "set_aside", (json_int_t)count));
    member_assign(member, coordinator->link, model->run, model); // it remembers its times for twins
    member->standing.due = standing.due;
    coordinator->schedule_is_urgent = true;
}

static void lower_flag(Coordinator *coordinator, Member *member) {
    coordinator_tell(coordinator, member, LOG_INFO, "worker_cleared", NULL);
    member->flag = NULL;
    coordinator->schedule_is_urgent = true;
}

// `rival` may be NULL for a flagged member, which is then held to the model's last reference.
static void judge(Coordinator *coordinator, Member *member, Member *rival) {
    Standing *standing = &member->standing;
    double reference = rival ? pace_of(rival) : member->model->reference_ms;
    double limit = reference * (1 + coordinator->rules.slow_above);
    standing->slowdown = fmax(standing->latest.ms / reference, 1);
    if (standing->latest.ms <= limit && !standing->latest.was_shared) {
        standing->last_good = standing->latest;
        if (member->flag)
            lower_flag(coordinator, member);
    } else if (member->flag || !rival) {
        return;
    } else if (standing->previous.ms <= limit && !standing->previous.was_shared) {
        ask_again(member);
    } else if (rival->standing.latest.at < standing->previous.at) { // all may have slowed since
        ask_again(rival);
    } else {
        raise_flag(coordinator, member, limit);
    }
}

static void judge_model(Coordinator *coordinator, Model *model) {
    Member *fastest = fastest_of(coordinator, model);
    if (fastest)
        model->reference_ms = pace_of(fastest);
    for (size_t i = 0; i < coordinator->member_count; i++) {
        Member *member = coordinator->members[i];
        if (member->model != model || !(member->standing.latest.ms > 0))
            continue;
        if (member == fastest) {
            member->standing.last_good = member->standing.latest;
            member->standing.slowdown = 1;
        } else if (fastest || (member->flag && model->reference_ms > 0)) {
            judge(coordinator, member, fastest);
        }
    }
}

// With nothing to compare it with, its times are at least comparable with each other.
static bool is_beyond_comparison(const Coordinator *coordinator, const Member *member) {
    for (size_t i = 0; i < coordinator->member_count; i++) {
        const Member *other = coordinator->members[i];
        if (!other->flag && !other->is_gone && !other->toolchains &&
            device_same_model(&other->device, &member->device))
            return false;
    }
    return member->model ? !(member->model->reference_ms > 0) : true;
}

void calibration_judge(Coordinator *coordinator) {
    for (size_t i = 0; i < coordinator->run_count; i++) {
        for (size_t j = 0; j < coordinator->runs[i]->model_count; j++) {
            Model *model = coordinator->runs[i]->models[j];
            if (model->has_new_reading && !model->run->failure.kind)
                judge_model(coordinator, model);
            model->has_new_reading = false;
        }
    }
    for (size_t i = 0; i < coordinator->member_count; i++) {
        Member *member = coordinator->members[i];
        if (member->flag && !member->is_gone && is_beyond_comparison(coordinator, member))
            lower_flag(coordinator, member);
    }
}
