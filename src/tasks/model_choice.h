#pragma once

#include "base/progress.h"
#include "model/model.h"

namespace rooftree {

inline constexpr Count kDefaultContext = 512;
inline constexpr Count kMostTokens = Count{1} << 31;  // the longest context, and the largest batch
inline constexpr Count kDefaultDrafts = 5;

enum class Phase { kDecode, kPrefill };

std::string name_of(Phase phase);
// Throws InputError.
Phase parse_phase(std::string_view name);

// A model, and the types in which its weights and its KV cache are stored.
struct ModelChoice {
  std::string source;  // a GGUF file, a Hugging Face folder, a config.json, hf:org/name or a preset
  std::optional<ElementType> weights = {};  // what float weights are converted to
  std::optional<ElementType> kv = {};
  std::string quant = {};  // one of llama-quantize's names, for counting; it excludes `weights`

  // Takes a type, or for `quant` a name such as Q4_K_M that is no single type. Throws InputError.
  void set_weights(std::string_view name);
  ElementType kv_type() const { return kv.value_or(ElementType::kF16); }
  // Throws InputError, also if the model is to run and there is no kernel for one of the types.
  Model open(Purpose purpose, const Progress& progress) const;
  // The model that `draft` names, with these weights, after a check that it has the vocabulary of
  // `target`. "mtp" is that model's own prediction layer, and "lookup" needs no model.
  std::optional<Model> open_drafter(const std::string& draft, const Model& target,
                                    const Progress& progress) const;
};

}  // namespace rooftree
