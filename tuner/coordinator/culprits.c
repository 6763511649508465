#include "tuner/coordinator/culprits.h"

#include <stdlib.h>

#include "core/expr/value.h"

typedef enum {
    WITHOUT_ACCUSED, // most often it is at fault, and this one round shows it
    PAIRS,           // until a pair runs well
    ADDING,          // the cleared, and one more
    ALONE,           // no pair ran well
    OVER,
} Phase;

typedef struct {
    bool is_in_round, is_cleared;
    int accusations;
    Trial accusation; // the first failed trial that named it; zeroed if none has
} Suspect;

struct Culprits {
    json_t *configs;
    TrialList verdicts;
    Trial first_failure;
    Suspect *suspects;
    size_t count, favoured;
    Phase phase;
    size_t subject, gap; // a pair is the subject and the one that many places after it
    ptrdiff_t doubted;   // a cleared one that failed when the subject was first added, or -1
};

typedef struct {
    const Trial *trial; // borrowed; NULL if the round ran well
    ptrdiff_t accused;  // or -1
} Failure;

static Failure note_failure(Culprits *culprits, const TrialList *trials) {
    Failure failure = {NULL, -1};
    for (size_t i = 0, place = 0; i < culprits->count; i++) {
        const Trial *trial =
            culprits->suspects[i].is_in_round ? trial_list_at(trials, place++) : NULL;
        if (trial && !status_is_sound(trial->status))
            failure = (Failure){trial, failure.trial ? -1 : (ptrdiff_t)i};
    }
    if (failure.accused >= 0 && !culprits->suspects[failure.accused].accusations++)
        culprits->suspects[failure.accused].accusation = trial_copy(failure.trial);
    return failure;
}

static bool is_guilty(const Culprits *culprits, size_t index) {
    return trial_list_at(&culprits->verdicts, index);
}

// With its own failure if it has had one, and otherwise with the one that it is taken to cause.
static void convict(Culprits *culprits, size_t index, const Trial *caused, const char *how) {
    Suspect *suspect = &culprits->suspects[index];
    suspect->is_cleared = false;
    Trial trial = suspect->accusations ? trial_copy(&suspect->accusation)
                                       : trial_copy(caused ? caused : &culprits->first_failure);
    if (!suspect->accusations && how)
        trial_fail(&trial, trial.status, "%s: %s", how, trial.message);
    trial_list_set(&culprits->verdicts, index, trial);
}

// A failure that did not come again stands, unless a culprit can explain it.
static void finish(Culprits *culprits) {
    bool is_explained = false;
    for (size_t i = 0; i < culprits->count; i++)
        is_explained |= is_guilty(culprits, i);
    for (size_t i = 0; !is_explained && i < culprits->count; i++)
        if (culprits->suspects[i].accusations)
            convict(culprits, i, NULL, NULL);
    culprits->phase = OVER;
}

// Those that are left run well alone, and no two of them together.
static void spare_only_one(Culprits *culprits) {
    const Suspect *suspects = culprits->suspects;
    size_t spared = culprits->favoured;
    for (size_t i = 0; i < culprits->count; i++)
        if (!is_guilty(culprits, i) &&
            (is_guilty(culprits, spared) || suspects[i].accusations < suspects[spared].accusations))
            spared = i;
    AUTO_FREE char *other = settings_to_text(json_array_get(culprits->configs, spared));
    AUTO_FREE char *how =
        string_printf("it or %s is at fault, since they fail together and neither alone", other);
    for (size_t i = 0; i < culprits->count; i++)
        if (i != spared && !is_guilty(culprits, i))
            convict(culprits, i, &culprits->first_failure, how);
    culprits->phase = OVER;
}

static void choose_round(Culprits *culprits) {
    for (size_t i = 0; i < culprits->count; i++) {
        Suspect *suspect = &culprits->suspects[i];
        bool is_subject = i == culprits->subject;
        suspect->is_in_round = culprits->phase == WITHOUT_ACCUSED ? !is_subject
                               : culprits->phase == PAIRS
                                   ? is_subject || i == culprits->subject + culprits->gap
                                   : is_subject || suspect->is_cleared;
    }
}

static void start_phase(Culprits *culprits, Phase phase, size_t subject) {
    culprits->phase = phase;
    culprits->subject = subject;
}

static void add_next(Culprits *culprits) {
    culprits->doubted = -1;
    for (size_t i = 0; i < culprits->count; i++) {
        if (!culprits->suspects[i].is_cleared && !is_guilty(culprits, i)) {
            start_phase(culprits, ADDING, i);
            return;
        }
    }
    finish(culprits);
}

static void take_pair(Culprits *culprits, Failure failure) {
    if (!failure.trial) {
        culprits->suspects[culprits->subject].is_cleared = true;
        culprits->suspects[culprits->subject + culprits->gap].is_cleared = true;
        add_next(culprits);
    } else if (++culprits->subject + culprits->gap == culprits->count) {
        start_phase(culprits, ++culprits->gap < culprits->count ? PAIRS : ALONE, 0);
    }
}

// A cleared one that fails may be a victim, or have a rare fault of its own. A repeat tells which.
static void take_addition(Culprits *culprits, Failure failure) {
    size_t subject = culprits->subject;
    if (failure.accused >= 0 && (size_t)failure.accused != subject && culprits->doubted < 0) {
        culprits->doubted = failure.accused;
        return;
    }
    if (failure.trial)
        convict(culprits, subject, failure.trial, "the final round fails only with it");
    else
        culprits->suspects[subject].is_cleared = true;
    if (!failure.trial && culprits->doubted >= 0)
        convict(culprits, (size_t)culprits->doubted, NULL, NULL);
    add_next(culprits);
}

void culprits_take_round(Culprits *culprits, const TrialList *trials) {
    Failure failure = note_failure(culprits, trials);
    if (culprits->phase == WITHOUT_ACCUSED && failure.trial) {
        start_phase(culprits, PAIRS, 0);
    } else if (culprits->phase == WITHOUT_ACCUSED) {
        finish(culprits);
    } else if (culprits->phase == PAIRS) {
        take_pair(culprits, failure);
    } else if (culprits->phase == ADDING) {
        take_addition(culprits, failure);
    } else {
        if (failure.trial)
            convict(culprits, culprits->subject, NULL, NULL);
        if (++culprits->subject == culprits->count)
            spare_only_one(culprits);
    }
    choose_round(culprits);
}

Culprits *culprits_new(json_t *configs, const TrialList *trials, const json_t *favoured) {
    size_t count = json_array_size(configs);
    ptrdiff_t place = json_array_find(configs, favoured);
    Culprits *culprits = allocate(1, sizeof *culprits);
    *culprits = (Culprits){json_incref(configs),
                           trial_list_make(count),
                           .suspects = allocate(count, sizeof(Suspect)),
                           .count = count,
                           .favoured = place < 0 ? 0 : (size_t)place,
                           .phase = PAIRS,
                           .gap = 1};
    for (size_t i = 0; i < count; i++)
        culprits->suspects[i].is_in_round = true;
    Failure failure = note_failure(culprits, trials);
    if (failure.trial)
        culprits->first_failure = trial_copy(failure.trial);
    if (count > 2 && failure.accused >= 0)
        start_phase(culprits, WITHOUT_ACCUSED, (size_t)failure.accused);
    choose_round(culprits);
    return culprits;
}

void culprits_free(Culprits *culprits) {
    if (!culprits)
        return;
    for (size_t i = 0; i < culprits->count; i++)
        trial_free(&culprits->suspects[i].accusation);
    json_decref(culprits->configs);
    trial_list_free(&culprits->verdicts);
    trial_free(&culprits->first_failure);
    free(culprits->suspects);
    free(culprits);
}

json_t *culprits_next_round(const Culprits *culprits) {
    json_t *configs = culprits->phase == OVER ? NULL : json_array();
    for (size_t i = 0; configs && i < culprits->count; i++)
        if (culprits->suspects[i].is_in_round)
            json_array_append(configs, json_array_get(culprits->configs, i));
    return configs;
}

json_t *culprits_configs(const Culprits *culprits) {
    return culprits->configs;
}

TrialList culprits_take_verdicts(Culprits *culprits) {
    return trial_list_take(&culprits->verdicts);
}
