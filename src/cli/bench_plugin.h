#pragma once

#include "cli/output.h"

namespace rooftree::cli {

// `bench --plugin`: the plug-in's trial, then its time in turns with our own kernel's.
ExitCode bench_plugin(const Arguments& arguments, const Output& output);

}  // namespace rooftree::cli
