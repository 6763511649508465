// The private PostgreSQL cluster in the home. The first process to need it makes and starts it, and
// the last to leave stops it; one that was left running is adopted. It listens only on a unix
// socket in a folder that only its owner can enter.
#pragma once

#include "core/error.h"

typedef struct Cluster Cluster;

bool cluster_exists(void);
Cluster *cluster_join(Error *error);
// Valid in this process, until it leaves.
const char *cluster_connection_string(const Cluster *cluster);
bool cluster_revive(Cluster *cluster, Error *error); // starts it again if it has died
void cluster_leave(Cluster *cluster);                // accepts NULL
