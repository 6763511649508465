// Why a coordinator has not taken a queued campaign.
#pragma once

#include "tuner/coordinator/state.h"

// {"text", "nearness"}. The text follows the words "waiting for". Where several coordinators give a
// reason, that of the greatest nearness is the one to show. `is_full`: it takes no more campaigns.
json_t *wait_reason(const Coordinator *coordinator, const Campaign *campaign,
                    const SubmitOptions *submit_options, bool is_full);
json_t *wait_for_set(void); // the same, for one whose search must wait
