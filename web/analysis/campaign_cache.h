// The campaigns that were lately looked at, kept parsed and with their target caches. Any thread
// may take one, and has it to itself until it gives it back.
#pragma once

#include "web/analysis/target_cache.h"

typedef struct CampaignCache CampaignCache;
typedef struct CachedCampaign CachedCampaign;

CampaignCache *campaign_cache_new(void);
void campaign_cache_free(CampaignCache *campaign_cache); // all must be back; accepts NULL

// Fails with ERROR_INPUT if there is no campaign of that name. For a target cache, call it before
// the transaction's first query: the snapshot is then no older than those that the study has seen.
CachedCampaign *campaign_cache_take(CampaignCache *campaign_cache, Database *database,
                                    const char *name, Error *error);
void campaign_cache_give_back(CampaignCache *campaign_cache,
                              CachedCampaign *cached_campaign); // accepts NULL

// These last until the study is given back.
const Campaign *cached_campaign_campaign(const CachedCampaign *cached_campaign);
// Up to date. Fails with ERROR_INPUT unless the target is the campaign's. Ask for one at a time.
TargetCache *cached_campaign_target(CachedCampaign *cached_campaign, Database *database,
                                    int64_t target, Error *error);
