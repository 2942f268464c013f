#include "model/families/families.h"

namespace rooftree::families {
namespace {

void read_yarn(const JsonValue& scaling, double trained_context, Rotary& rotary) {
  rotary.scaling = Rotary::Scaling::kYarn;
  rotary.factor = scaling.positive_or("factor", trained_context / rotary.original_context);
  rotary.slow_turns = scaling.positive_or("beta_slow", 1);
  rotary.fast_turns = scaling.positive_or("beta_fast", 32);
  rotary.whole_pair_ramp = scaling.boolean_or("truncate", true);
  const auto weight = [&](const char* key) {
    return scaling.find(key) ? scaling.at(key).number() : 0;
  };
  const double usual = weight("mscale") != 0 && weight("mscale_all_dim") != 0
                           ? yarn_magnitude(rotary.factor, weight("mscale")) /
                                 yarn_magnitude(rotary.factor, weight("mscale_all_dim"))
                           : yarn_magnitude(rotary.factor);
  rotary.magnitude = scaling.positive_or("attention_factor", usual);
}

void require_full_rotation(const JsonValue& json) {
  const auto share = json.find("partial_rotary_factor");
  if (share && share->number() != 1) share->refuse("only 1 is supported");
}

}  // namespace

// transformers 4 writes rope_theta and rope_scaling; 5 gathers both in rope_parameters.
Rotary read_rotary(const JsonValue& json, double trained_context, double default_base) {
  Rotary rotary;
  rotary.base = json.positive_or("rope_theta", default_base);
  require_full_rotation(json);
  if (const auto parameters = json.find("rope_parameters")) {
    rotary.base = parameters->positive_or("rope_theta", rotary.base);
  }
  const auto scaling =
      json.find("rope_scaling") ? json.find("rope_scaling") : json.find("rope_parameters");
  if (!scaling) return rotary;
  require_full_rotation(*scaling);
  const auto type = scaling->find("rope_type") ? scaling->find("rope_type") : scaling->find("type");
  if (!type || type->string() == "default") return rotary;

  rotary.original_context =
      scaling->positive_or("original_max_position_embeddings", trained_context);
  if (type->string() != "linear" && rotary.original_context == 0)
    scaling->at("original_max_position_embeddings");
  if (type->string() == "yarn") {
    read_yarn(*scaling, std::max(trained_context, rotary.original_context), rotary);
  } else if (type->string() == "linear") {
    rotary.scaling = Rotary::Scaling::kLinear;
    rotary.factor = scaling->at("factor").positive();
  } else if (type->string() == "llama3") {
    rotary.scaling = Rotary::Scaling::kLlama3;
    rotary.factor = scaling->at("factor").positive();
    rotary.slow_turns = scaling->at("low_freq_factor").positive();
    rotary.fast_turns = scaling->at("high_freq_factor").positive();
  } else {
    type->refuse("the supported rotary scalings are default, linear, llama3 and yarn");
  }
  return rotary;
}

}  // namespace rooftree::families
