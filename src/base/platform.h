#pragma once

#include <filesystem>

// What POSIX has no call for. Each has a plain answer on a system that lacks it.
namespace rooftree {

// This program's own file. Throws UnavailableError if the system does not say.
std::filesystem::path own_program();

// In a new child: has it killed if its parent dies, where the system can.
void end_with_parent();

}  // namespace rooftree
