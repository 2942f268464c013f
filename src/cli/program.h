#pragma once

namespace rooftree::cli {

// All of main(): it sets this process's signals, reports errors, and returns the exit code. A
// shared library that holds it exports it.
[[gnu::visibility("default")]] int run_as_program(int argc, char** argv);

}  // namespace rooftree::cli
