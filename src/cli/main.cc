#include "cli/program.h"

int main(int argc, char** argv) { return rooftree::cli::run_as_program(argc, argv); }
