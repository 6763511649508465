// The campaigns that were viewed recently, kept parsed and with their target caches. Any thread may
// take one, and has it to itself until it gives it back.
#pragma once

#include "web/analysis/target_cache.h"

typedef struct CampaignCache CampaignCache;
typedef struct CachedCampaign CachedCampaign;

CampaignCache *campaign_cache_new(void);
void campaign_cache_free(CampaignCache *cache); // all must be back; accepts NULL

// Fails with ERROR_INPUT if there is no campaign of that name. To use a target cache, call this
// before the transaction's first query, so that the snapshot is no older than what is cached.
CachedCampaign *campaign_cache_take(CampaignCache *cache, Database *database, const char *name,
                                    Error *error);
void campaign_cache_give_back(CampaignCache *cache,
                              CachedCampaign *entry); // accepts NULL

// These are valid until the entry is given back.
const Campaign *cached_campaign_get(const CachedCampaign *entry);
// Up to date. Fails with ERROR_INPUT unless the target is the campaign's. Ask for one at a time.
TargetCache *cached_campaign_target(CachedCampaign *entry, Database *database, int64_t target,
                                    Error *error);
