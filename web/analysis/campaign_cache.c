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
    size_t users, rows; // under the CampaignCache's lock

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
    CampaignCache *cache = allocate(1, sizeof *cache);
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

static void forget_target_caches(CachedCampaign *entry) {
    while (entry->target_cache_count)
        target_cache_free(&entry->target_caches[--entry->target_cache_count]);
}

static void cached_campaign_free(CachedCampaign *entry) {
    forget_target_caches(entry);
    free(entry->target_caches);
    campaign_free(&entry->campaign);
    json_decref(entry->version);
    pthread_mutex_destroy(&entry->lock);
    free(entry->name);
    free(entry);
}

void campaign_cache_free(CampaignCache *cache) {
    if (!cache)
        return;
    for (size_t i = 0; i < cache->count; i++)
        cached_campaign_free(cache->items[i]);
    free(cache->items);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static CachedCampaign *unlist(CampaignCache *cache, size_t place) {
    CachedCampaign *entry = cache->items[place];
    memmove(&cache->items[place], &cache->items[place + 1],
            (--cache->count - place) * sizeof(CachedCampaign *));
    return entry;
}

static CachedCampaign *reserve(CampaignCache *cache, const char *name) {
    pthread_mutex_lock(&cache->lock);
    CachedCampaign *entry = NULL;
    for (size_t i = 0; !entry && i < cache->count; i++)
        if (string_equal(cache->items[i]->name, name))
            entry = unlist(cache, i);
    if (!entry) {
        entry = allocate(1, sizeof *entry);
        entry->name = string_copy(name);
        pthread_mutex_init(&entry->lock, NULL);
    }
    cache->items = reallocate(cache->items, cache->count + 1, sizeof(CachedCampaign *));
    cache->items[cache->count++] = entry;
    entry->users++;
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

// The target caches outlast a new epoch or budget, unless the space has grown.
static bool renew(CachedCampaign *entry, Database *database, Error *error) {
    json_auto_t *version = overview_version(database, entry->name, error);
    if (json_equal(version, entry->version))
        return true;
    if (!json_equal(json_object_get(version, "birth"), json_object_get(entry->version, "birth")))
        forget_target_caches(entry);
    json_decref(entry->version);
    Campaign before = entry->campaign;
    entry->campaign = (Campaign){0};
    bool found = version && campaigns_find(database, entry->name, &entry->campaign, error);
    if (!before.package || !entry->campaign.package ||
        !json_equal(json_object_get(before.package->spec->document, "parameters"),
                    json_object_get(entry->campaign.package->spec->document, "parameters")))
        forget_target_caches(entry);
    campaign_free(&before);
    entry->version = found ? json_incref(version) : NULL;
    return found;
}

CachedCampaign *campaign_cache_take(CampaignCache *cache, Database *database, const char *name,
                                    Error *error) {
    CachedCampaign *entry = reserve(cache, name);
    pthread_mutex_lock(&entry->lock);
    if (renew(entry, database, error))
        return entry;
    campaign_cache_give_back(cache, entry);
    return NULL;
}

static size_t count_rows(const CachedCampaign *entry) {
    size_t rows = 0;
    for (size_t i = 0; i < entry->target_cache_count; i++)
        rows += entry->target_caches[i].target.row_count;
    return rows;
}

static void evict(CampaignCache *cache) {
    size_t kept = 0, rows = 0;
    for (size_t i = cache->count; i-- > 0;) {
        const CachedCampaign *entry = cache->items[i];
        bool fits = !kept || (kept < MOST_CACHED_CAMPAIGNS && rows + entry->rows <= MOST_ROWS);
        if (entry->users || (fits && entry->version)) {
            kept++;
            rows += entry->rows;
        } else {
            cached_campaign_free(unlist(cache, i));
        }
    }
}

void campaign_cache_give_back(CampaignCache *cache, CachedCampaign *entry) {
    if (!entry)
        return;
    size_t rows = count_rows(entry);
    pthread_mutex_unlock(&entry->lock);
    pthread_mutex_lock(&cache->lock);
    entry->rows = rows;
    entry->users--;
    evict(cache);
    pthread_mutex_unlock(&cache->lock);
}

const Campaign *cached_campaign_get(const CachedCampaign *entry) {
    return &entry->campaign;
}

TargetCache *cached_campaign_target(CachedCampaign *entry, Database *database, int64_t target,
                                    Error *error) {
    TargetCache *target_cache = NULL;
    for (size_t i = 0; i < entry->target_cache_count; i++)
        if (entry->target_caches[i].target.id == target)
            target_cache = &entry->target_caches[i];
    if (!target_cache && count_rows(entry) > MOST_ROWS)
        forget_target_caches(entry);
    target_cache =
        target_cache ? target_cache : APPEND(entry->target_caches, entry->target_cache_count);
    if (target_cache_refresh(target_cache, database, &entry->campaign, target, error))
        return target_cache;
    *target_cache = entry->target_caches[--entry->target_cache_count];
    return NULL;
}
