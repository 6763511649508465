// Limits the files that a process can reach.
#pragma once

#include "workers/sandbox/policy.h"

bool landlock_is_available(void);
bool landlock_confines_signals(void);
bool landlock_enter(const ConfinementPolicy *policy, ConfinedFolders folders, Error *error);
