#pragma once

#include "cli/command.h"

namespace rooftree::python {

// Places the times that Python took of a callable. Without any, it only checks the rest.
cli::Command time_command();

}  // namespace rooftree::python
