#pragma once

#include <filesystem>

#include "importers/imported.h"

namespace rooftree::ggml {

// Each kind of step in the files that the recorder left in `folder`: decoding first, and the most
// often repeated first. Nothing if no graph was computed. Throws InputError if the recorder
// refused the program's ggml.
std::vector<Imported> read_recording(const std::filesystem::path& folder,
                                     const std::string& program);

}  // namespace rooftree::ggml
