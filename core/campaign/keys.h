// What makes two measurements the same, and so what a campaign may gain without losing any.
#pragma once

#include "core/campaign/campaign.h"

// The part of a spec that a campaign cannot change: package_pinned_spec, less the lists of shapes
// and of values, which may grow.
json_t *package_fixed_spec(const Package *package);
// Covers all of a package that could change the measurement of one configuration on one shape, and
// the version of tiletune, whose checks may differ.
Digest package_measurement_digest(const Package *package);
// Each parameter's name → its values as they are stored in a configuration, as an object's keys.
json_t *spec_value_sets(const Spec *spec);

// What the keys of its targets begin with. It stays the same while the campaign grows.
Digest campaign_key_base(const Campaign *campaign);
// Whether a target of another such campaign with the same key has the same measurements.
bool campaign_keys_are_current(const Campaign *campaign);
