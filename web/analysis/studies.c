#include "web/analysis/studies.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "db/campaigns.h"
#include "db/overview.h"

// A row takes about 250 bytes. What is in use stays, however large.
enum { MOST_ROWS = 500000, MOST_STUDIES = 32 };

struct Study {
    char *name;
    size_t users, rows; // under the lock of the Studies

    pthread_mutex_t lock;
    json_t *version;
    Campaign campaign;
    Survey *surveys;
    size_t survey_count;
};

struct Studies {
    pthread_mutex_t lock;
    Study **items; // the one that was last asked for is last
    size_t count;
};

Studies *studies_new(void) {
    Studies *studies = allocate(1, sizeof *studies);
    pthread_mutex_init(&studies->lock, NULL);
    return studies;
}

static void forget_surveys(Study *study) {
    while (study->survey_count)
        survey_free(&study->surveys[--study->survey_count]);
}

static void study_free(Study *study) {
    forget_surveys(study);
    free(study->surveys);
    campaign_free(&study->campaign);
    json_decref(study->version);
    pthread_mutex_destroy(&study->lock);
    free(study->name);
    free(study);
}

void studies_free(Studies *studies) {
    if (!studies)
        return;
    for (size_t i = 0; i < studies->count; i++)
        study_free(studies->items[i]);
    free(studies->items);
    pthread_mutex_destroy(&studies->lock);
    free(studies);
}

static Study *unlist(Studies *studies, size_t place) {
    Study *study = studies->items[place];
    memmove(&studies->items[place], &studies->items[place + 1],
            (--studies->count - place) * sizeof(Study *));
    return study;
}

static Study *reserve(Studies *studies, const char *name) {
    pthread_mutex_lock(&studies->lock);
    Study *study = NULL;
    for (size_t i = 0; !study && i < studies->count; i++)
        if (string_equal(studies->items[i]->name, name))
            study = unlist(studies, i);
    if (!study) {
        study = allocate(1, sizeof *study);
        study->name = string_copy(name);
        pthread_mutex_init(&study->lock, NULL);
    }
    studies->items = reallocate(studies->items, studies->count + 1, sizeof(Study *));
    studies->items[studies->count++] = study;
    study->users++;
    pthread_mutex_unlock(&studies->lock);
    return study;
}

// A campaign's space is pinned, so its surveys outlast a new epoch or budget.
static bool renew(Study *study, Database *database, Error *error) {
    json_auto_t *version = overview_version(database, study->name, error);
    if (json_equal(version, study->version))
        return true;
    if (!json_equal(json_object_get(version, "birth"), json_object_get(study->version, "birth")))
        forget_surveys(study);
    json_decref(study->version);
    campaign_free(&study->campaign);
    bool found = version && campaigns_find(database, study->name, &study->campaign, error);
    study->version = found ? json_incref(version) : NULL;
    return found;
}

Study *studies_take(Studies *studies, Database *database, const char *name, Error *error) {
    Study *study = reserve(studies, name);
    pthread_mutex_lock(&study->lock);
    if (renew(study, database, error))
        return study;
    studies_give_back(studies, study);
    return NULL;
}

static size_t count_rows(const Study *study) {
    size_t rows = 0;
    for (size_t i = 0; i < study->survey_count; i++)
        rows += study->surveys[i].target.row_count;
    return rows;
}

static void evict(Studies *studies) {
    size_t kept = 0, rows = 0;
    for (size_t i = studies->count; i-- > 0;) {
        const Study *study = studies->items[i];
        bool fits = !kept || (kept < MOST_STUDIES && rows + study->rows <= MOST_ROWS);
        if (study->users || (fits && study->version)) {
            kept++;
            rows += study->rows;
        } else {
            study_free(unlist(studies, i));
        }
    }
}

void studies_give_back(Studies *studies, Study *study) {
    if (!study)
        return;
    size_t rows = count_rows(study);
    pthread_mutex_unlock(&study->lock);
    pthread_mutex_lock(&studies->lock);
    study->rows = rows;
    study->users--;
    evict(studies);
    pthread_mutex_unlock(&studies->lock);
}

const Campaign *study_campaign(const Study *study) {
    return &study->campaign;
}

Survey *study_survey(Study *study, Database *database, int64_t target, Error *error) {
    Survey *survey = NULL;
    for (size_t i = 0; i < study->survey_count; i++)
        if (study->surveys[i].target.id == target)
            survey = &study->surveys[i];
    if (!survey && count_rows(study) > MOST_ROWS)
        forget_surveys(study);
    survey = survey ? survey : APPEND(study->surveys, study->survey_count);
    if (survey_refresh(survey, database, &study->campaign, target, error))
        return survey;
    *survey = study->surveys[--study->survey_count];
    return NULL;
}
