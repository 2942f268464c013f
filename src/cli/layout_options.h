#pragma once

#include "cli/command.h"
#include "tasks/floor/layouts.h"
#include "tasks/floor/offload.h"

namespace rooftree::cli {

std::vector<Option> layout_options();
std::optional<Parallelism> given_layout(const Arguments& arguments);
// --link-bandwidth is the link to the host if `offload` places anything, and otherwise it is taken
// from there for the link between devices.
StatedLinks given_links(const Arguments& arguments, OffloadRequest& offload);

}  // namespace rooftree::cli
