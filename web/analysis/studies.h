// The campaigns that were lately looked at, kept parsed and with their surveys. Any thread may take
// one, and has it to itself until it gives it back.
#pragma once

#include "web/analysis/survey.h"

typedef struct Studies Studies;
typedef struct Study Study;

Studies *studies_new(void);
void studies_free(Studies *studies); // all must be back; accepts NULL

// Fails with ERROR_INPUT if there is no campaign of that name. For a survey, call it before the
// transaction's first query: the snapshot is then no older than those that the study has seen.
Study *studies_take(Studies *studies, Database *database, const char *name, Error *error);
void studies_give_back(Studies *studies, Study *study); // accepts NULL

// These last until the study is given back.
const Campaign *study_campaign(const Study *study);
// Up to date. Fails with ERROR_INPUT unless the target is the campaign's. Ask for one at a time.
Survey *study_survey(Study *study, Database *database, int64_t target, Error *error);
