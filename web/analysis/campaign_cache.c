#include "web/analysis/campaign_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "db/campaigns.h"
#include "db/overview.h"

// A row takes about 250 bytes. What is in use stays, however large.
enum { MOST_ROWS = 500000, MOST_CACHED_CAMPAIGNS = 32 };

struct CachedCampaign {
    char *name;
    size_t users, rows; // under the lock of the Studies

    pthread_mutex_t lock;
    json_t *version;
    Campaign campaign;
    TargetCache *target_caches;
    size_t target_cache_count;
};

struct CampaignCache {
    pthread_mutex_t lock;
    CachedCampaign **items; // the one that was last asked for is last
    size_t count;
};

CampaignCache *campaign_cache_new(void) {
    CampaignCache *campaign_cache = allocate(1, sizeof *campaign_cache);
    pthread_mutex_init(&campaign_cache->lock, NULL);
    return campaign_cache;
}

static void forget_target_caches(CachedCampaign *cached_campaign) {
    while (cached_campaign->target_cache_count)
        target_cache_free(&cached_campaign->target_caches[--cached_campaign->target_cache_count]);
}

static void cached_campaign_free(CachedCampaign *cached_campaign) {
    forget_target_caches(cached_campaign);
    free(cached_campaign->target_caches);
    campaign_free(&cached_campaign->campaign);
    json_decref(cached_campaign->version);
    pthread_mutex_destroy(&cached_campaign->lock);
    free(cached_campaign->name);
    free(cached_campaign);
}

void campaign_cache_free(CampaignCache *campaign_cache) {
    if (!campaign_cache)
        return;
    for (size_t i = 0; i < campaign_cache->count; i++)
        cached_campaign_free(campaign_cache->items[i]);
    free(campaign_cache->items);
    pthread_mutex_destroy(&campaign_cache->lock);
    free(campaign_cache);
}

static CachedCampaign *unlist(CampaignCache *campaign_cache, size_t place) {
    CachedCampaign *cached_campaign = campaign_cache->items[place];
    memmove(&campaign_cache->items[place], &campaign_cache->items[place + 1],
            (--campaign_cache->count - place) * sizeof(CachedCampaign *));
    return cached_campaign;
}

static CachedCampaign *reserve(CampaignCache *campaign_cache, const char *name) {
    pthread_mutex_lock(&campaign_cache->lock);
    CachedCampaign *cached_campaign = NULL;
    for (size_t i = 0; !cached_campaign && i < campaign_cache->count; i++)
        if (string_equal(campaign_cache->items[i]->name, name))
            cached_campaign = unlist(campaign_cache, i);
    if (!cached_campaign) {
        cached_campaign = allocate(1, sizeof *cached_campaign);
        cached_campaign->name = string_copy(name);
        pthread_mutex_init(&cached_campaign->lock, NULL);
    }
    campaign_cache->items =
        reallocate(campaign_cache->items, campaign_cache->count + 1, sizeof(CachedCampaign *));
    campaign_cache->items[campaign_cache->count++] = cached_campaign;
    cached_campaign->users++;
    pthread_mutex_unlock(&campaign_cache->lock);
    return cached_campaign;
}

// A campaign's space is pinned, so its target caches outlast a new epoch or budget.
static bool renew(CachedCampaign *cached_campaign, Database *database, Error *error) {
    json_auto_t *version = overview_version(database, cached_campaign->name, error);
    if (json_equal(version, cached_campaign->version))
        return true;
    if (!json_equal(json_object_get(version, "birth"),
                    json_object_get(cached_campaign->version, "birth")))
        forget_target_caches(cached_campaign);
    json_decref(cached_campaign->version);
    campaign_free(&cached_campaign->campaign);
    bool found = version &&
                 campaigns_find(database, cached_campaign->name, &cached_campaign->campaign, error);
    cached_campaign->version = found ? json_incref(version) : NULL;
    return found;
}

CachedCampaign *campaign_cache_take(CampaignCache *campaign_cache, Database *database,
                                    const char *name, Error *error) {
    CachedCampaign *cached_campaign = reserve(campaign_cache, name);
    pthread_mutex_lock(&cached_campaign->lock);
    if (renew(cached_campaign, database, error))
        return cached_campaign;
    campaign_cache_give_back(campaign_cache, cached_campaign);
    return NULL;
}

static size_t count_rows(const CachedCampaign *cached_campaign) {
    size_t rows = 0;
    for (size_t i = 0; i < cached_campaign->target_cache_count; i++)
        rows += cached_campaign->target_caches[i].target.row_count;
    return rows;
}

static void evict(CampaignCache *campaign_cache) {
    size_t kept = 0, rows = 0;
    for (size_t i = campaign_cache->count; i-- > 0;) {
        const CachedCampaign *cached_campaign = campaign_cache->items[i];
        bool fits =
            !kept || (kept < MOST_CACHED_CAMPAIGNS && rows + cached_campaign->rows <= MOST_ROWS);
        if (cached_campaign->users || (fits && cached_campaign->version)) {
            kept++;
            rows += cached_campaign->rows;
        } else {
            cached_campaign_free(unlist(campaign_cache, i));
        }
    }
}

void campaign_cache_give_back(CampaignCache *campaign_cache, CachedCampaign *cached_campaign) {
    if (!cached_campaign)
        return;
    size_t rows = count_rows(cached_campaign);
    pthread_mutex_unlock(&cached_campaign->lock);
    pthread_mutex_lock(&campaign_cache->lock);
    cached_campaign->rows = rows;
    cached_campaign->users--;
    evict(campaign_cache);
    pthread_mutex_unlock(&campaign_cache->lock);
}

const Campaign *cached_campaign_campaign(const CachedCampaign *cached_campaign) {
    return &cached_campaign->campaign;
}

TargetCache *cached_campaign_target(CachedCampaign *cached_campaign, Database *database,
                                    int64_t target, Error *error) {
    TargetCache *target_cache = NULL;
    for (size_t i = 0; i < cached_campaign->target_cache_count; i++)
        if (cached_campaign->target_caches[i].target.id == target)
            target_cache = &cached_campaign->target_caches[i];
    if (!target_cache && count_rows(cached_campaign) > MOST_ROWS)
        forget_target_caches(cached_campaign);
    target_cache =
        target_cache ? target_cache
                     : APPEND(cached_campaign->target_caches, cached_campaign->target_cache_count);
    if (target_cache_refresh(target_cache, database, &cached_campaign->campaign, target, error))
        return target_cache;
    *target_cache = cached_campaign->target_caches[--cached_campaign->target_cache_count];
    return NULL;
}
