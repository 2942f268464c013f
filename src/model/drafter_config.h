// Reads what makes a model a DFlash or DSpark drafter.
#pragma once

#include "model/gguf_layer.h"

namespace rooftree {

inline constexpr std::string_view kDrafterArchitecture = "dflash";
// Maps the rows of a reduced vocabulary to the target's tokens.
inline constexpr const char* kDraftTokenTable = "d2t";

// Completes a config whose layers are read. The vocabulary stays 0 if the file does not show it.
void read_gguf_drafter(const GgufFile& in, DecoderConfig& config);

// The same. It leaves the config of any other model as it is.
void read_hugging_face_drafter(const JsonValue& json, DecoderConfig& config);

}  // namespace rooftree
