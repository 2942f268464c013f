#pragma once

#include "cli/command.h"
#include "model/decoder.h"
#include "records/profile.h"

// What the commands that take a model share.
namespace rooftree::cli {

inline constexpr Count kDefaultContext = 512;

Option model_option(bool required);
std::vector<Option> storage_options(Purpose purpose);
Model given_model(const Arguments& arguments, Purpose purpose);
// With the weights that --weights asks for.
Model model_named(const std::string& source, const Arguments& arguments, Purpose purpose);
ElementType kv_type(const Arguments& arguments, Purpose purpose);

Option phase_option();
// decode or prefill.
std::string given_phase(const Arguments& arguments);
StepShape shape_of(const StepSummary& step, ElementType kv);

ModelSummary summary_of(const Model& model, const DecoderStep& step, const StepShape& shape);
// What a reader should know about `model` over `context` positions.
std::vector<Warning> model_warnings(const Model& model, const DecoderStep& step, Count context);

}  // namespace rooftree::cli
