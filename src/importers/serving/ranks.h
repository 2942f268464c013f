#pragma once

#include "importers/imported.h"

namespace rooftree {

// Compares the ranks that ran the same work. The slowest comes first and gets the ranks' times. Of
// a serving engine's steps, it is the only one that is kept.
std::vector<Imported> join_ranks(std::vector<Imported> imports);

}  // namespace rooftree
