// The private PostgreSQL cluster in the home. The first process to need it makes and starts it, and
// the last to leave stops it; one that was left running is adopted. It listens only on a unix
// socket in a folder that only its owner can enter.
#pragma once

#include "core/base/error.h"

typedef struct Cluster Cluster;

bool cluster_exists(void);
int cluster_major_version(void); // of PostgreSQL; 0 if it cannot be read
Cluster *cluster_join(Error *error);
// Valid in this process, until it leaves.
const char *cluster_connection_string(const Cluster *cluster);
bool cluster_revive(Cluster *cluster, Error *error); // starts it again if it has died
void cluster_leave(Cluster *cluster);                // accepts NULL

// For upgrading.

// In another home, and with the programs of this folder, which is borrowed.
Cluster *cluster_join_in(const char *home, const char *programs, Error *error);
// Fails if others use it. Until it is left, those who come wait.
bool cluster_take_alone(Cluster *cluster, Error *error);
// Stops one that was taken alone, and exchanges its folder with that of another, stopped cluster.
bool cluster_exchange(Cluster *cluster, const char *other, Error *error);
