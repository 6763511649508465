// A campaign's files, to the server and back, a piece at a time.
#pragma once

#include "tuner/client/client.h"

// Uploads those of the package's files that the server lacks, and gives the descriptor that names
// them. The package then carries its tensors.
json_t *upload_package(Client *client, Package *package, Error *error);
// Puts the tensors' files of a submitted package in this machine's file store. Any other package
// needs nothing.
bool fetch_tensors(Client *client, const Package *package, Error *error);
