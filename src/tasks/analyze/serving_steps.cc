#include "tasks/analyze/serving_steps.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/format.h"
#include "model/presets.h"
#include "tasks/analyze/alignment.h"
#include "tasks/counting.h"
#include "tasks/floor/layouts.h"

namespace rooftree {
namespace {

void fill_in(const ServedModel& served, StepWork& work, std::vector<Warning>& warnings) {
  // A step that the engine names otherwise, such as one that verifies drafts, is no plain decode.
  const bool takes_batch = served.batch && work.other == kUnnamedStep;
  if (takes_batch) work.decodes = {*served.batch, *served.batch};
  const bool takes_context = served.context && !work.has_keys();
  if (takes_context)
    work.decodes.keys = std::max(work.decodes.tokens, product(work.decodes.count, *served.context));
  if (served.batch && !takes_batch)
    warnings.push_back({"model_not_used", "--batch is not used for steps that have annotations."});
  if (served.context && !takes_context) {
    warnings.push_back({"model_not_used",
                        "--context is used only for decoding whose annotation lacks the lengths."});
  }
}

Parallelism layout_of(const Imported& imported, const ServedModel& served) {
  const TracedRank& rank = *imported.rank;
  const bool communicates = !rank.collective_seconds.empty();
  Parallelism layout = served.layout.value_or(Parallelism());
  const bool is_stated = served.layout && (layout.devices() > 1 || layout.routing_skew == 0);
  if (!is_stated && communicates) layout.tp = rank.world_size;
  layout.validate();
  if (!communicates && layout.devices() > rank.world_size)
    reject("{}: the trace is of {}, and has no collective", layout.flags(),
           counted(rank.world_size, "GPU"));
  return layout;
}

StepShape served_shape(const Imported& imported, const Model& model, const ServedModel& served) {
  const TracedStep& traced = *imported.step;
  StepShape shape;
  shape.set_sequences(traced.work.sequences());
  shape.dtype = model.config.dtype == ElementType::kF16 ? ElementType::kF16 : ElementType::kBf16;
  const bool has_fp8_cache = std::ranges::any_of(
      traced.kernels, [](const TracedKernel& kernel) { return kernel.name->has_fp8_cache; });
  shape.kv = served.model && served.model->kv ? *served.model->kv
             : has_fp8_cache                  ? ElementType::kF8E4m3
                                              : shape.dtype;
  shape.layout = layout_of(imported, served);
  shape.devices = shape.layout->tp;
  shape.batch_of_all = product(shape.batch, shape.layout->dp);
  return shape;
}

// Those whose every matmul has a kernel of its own, if there are any.
std::vector<std::string> presets_that_fit(const Imported& imported, const ServedModel& served) {
  std::vector<std::string> exact;
  std::vector<std::string> loose;
  for (const EmbeddedFile& preset : presets()) {
    const Model model = open_preset(preset, Purpose::kCount);
    TracedStep copy = *imported.step;
    try {
      const StepShape shape = served_shape(imported, model, served);
      require_layout_fits(*shape.layout, model);
      const Alignment alignment =
          align(copy, build_step(model, shape), model.config.vocabulary, false);
      if (alignment.mismatch.empty() && alignment.has_anchors)
        (alignment.pooled.empty() ? exact : loose).emplace_back(preset.name);
    } catch (const InputError&) {
      continue;  // its shapes cannot be split as the job was
    }
  }
  return exact.empty() ? loose : exact;
}

std::string sentence_on(const std::vector<std::string>& fitting) {
  return fitting.empty()
             ? "No preset fits its kernels."
             : fmt::format("The presets that fit its kernels are: {}.", fmt::join(fitting, ", "));
}

void warn_of_lengths(const StepWork& work, std::vector<Warning>& warnings) {
  if (!work.has_keys()) {
    warnings.push_back({"context_unknown",
                        "The annotations do not say how long the sequences were, so attention has "
                        "no floor. Give their mean length as --context."});
  } else if (work.prompts.count > 0 && !work.prompts.keys) {
    warnings.push_back({"lengths_estimated",
                        "The annotations do not say how much of each prompt was already cached, so "
                        "attention is counted as if none was."});
  }
}

void warn_of(const Alignment& alignment, std::vector<Warning>& warnings) {
  if (const auto type = alignment.other_weight_type) {
    warnings.push_back(
        {"model_not_used",
         fmt::format("The trace records {} weights for some matmuls. Those are counted, "
                     "in place of the type that --model or --weights gives.",
                     name_of(*type))});
  }
  if (!alignment.has_anchors) {
    warnings.push_back({"priced_by_class",
                        "No kernel is known as attention by its name, so the layers cannot be told "
                        "apart and the model cannot be checked. The kernels of each class are "
                        "priced together. Add the names to ~/.config/rooftree/kernels.json."});
  } else if (!alignment.pooled.empty()) {
    warnings.push_back(
        {"priced_by_class",
         "In some layers, the matmul kernels are not as many as the model's matmuls. "
         "They have no roles, and are priced together as 'matmul kernels'."});
  }
}

// Returns why the step is not of this model, if it is not.
std::string price(Imported& imported, const Model& model, const ServedModel& served,
                  bool& has_checked_shapes) {
  const StepShape shape = served_shape(imported, model, served);
  require_layout_fits(*shape.layout, model);
  const DecoderStep step = build_step(model, shape);
  TracedStep& traced = *imported.step;
  const Alignment alignment = align(traced, step, model.config.vocabulary, traced.work.has_keys());
  if (!alignment.mismatch.empty()) {
    return shape.layout->devices() == 1 && !served.layout
               ? alignment.mismatch
               : fmt::format("with {}, {}", shape.layout->flags(), alignment.mismatch);
  }
  Profile& profile = imported.profile;
  profile.model = summary_of(model, step, shape);
  profile.devices = shape.layout->devices();
  if (*shape.layout != Parallelism()) profile.layout = shape.layout;
  append(profile.warnings, model.warnings);
  warn_of(alignment, profile.warnings);
  if (shape.layout->dp > 1) profile.variant = imported.rank->name + " alone";
  warn_of_lengths(traced.work, profile.warnings);
  has_checked_shapes = has_checked_shapes || alignment.has_checked_shapes;
  return "";
}

void price_all(const std::vector<Imported*>& steps, const ServedModel& served,
               const Progress& progress) {
  const Model model = served.model->open(Purpose::kCount, progress);
  const Imported as_recorded = *steps.front();
  std::vector<std::string> mismatches;
  bool has_checked_shapes = false;
  for (Imported* imported : steps) {
    mismatches.push_back(price(*imported, model, served, has_checked_shapes));
    if (!mismatches.back().empty()) {
      imported->profile.warnings.push_back(
          {"model_not_used", fmt::format("--model is not used for the step '{}': {}.",
                                         imported->step->work.title(), mismatches.back())});
    }
  }
  if (std::ranges::count(mismatches, "") == 0) {
    reject("--model {} is not the model of this trace{}: {}. {}", model.name,
           served.layout ? ", or the layout is not the job's" : "", mismatches.front(),
           sentence_on(presets_that_fit(as_recorded, served)));
  }
  if (has_checked_shapes) return;
  const std::string fitting = sentence_on(presets_that_fit(as_recorded, served));
  for (Imported* imported : steps) {
    if (!imported->profile.model) continue;
    imported->profile.warnings.push_back(
        {"model_assumed",
         "The trace records no matmul's shape, so only the model's layers could be checked, and "
         "not its width or its weights' type. A trace of the graphs' capture has the shapes. " +
             fitting});
  }
}

// A percentage of a few kernels would say nothing about the step.
void withhold_verdict_if_unpriced(Profile& profile) {
  double priced = 0;
  double unpriced = 0;
  for (const Row& row : profile.rows)
    (std::holds_alternative<Opaque>(row.op) ? unpriced : priced) += row.samples.front();
  if (unpriced > priced && !profile.model)
    profile.no_verdict_reason = "the shapes of most of its kernels are not known";
}

}  // namespace

std::vector<std::string> price_steps(std::vector<Imported>& imports, const ServedModel& served,
                                     const Progress& progress) {
  std::vector<Imported*> known;
  for (Imported& imported : imports) {
    if (!imported.step) continue;
    fill_in(served, imported.step->work, imported.profile.warnings);
    if (imported.step->work.is_known()) {
      known.push_back(&imported);
    } else if (served.model) {
      imported.profile.warnings.push_back(
          {"model_not_used",
           imported.step->work.other == kUnnamedStep
               ? "The trace has no annotations of steps. If its graphs decode, give --batch and "
                 "--context."
               : fmt::format(
                     "The annotation '{}' does not give the step's tokens, so it cannot be priced.",
                     imported.step->work.other)});
    }
  }
  std::vector<std::string> fitting;
  if (!known.empty() && served.model) {
    price_all(known, served, progress);
  } else if (!known.empty()) {
    fitting = presets_that_fit(*known.front(), served);
    known.front()->profile.warnings.push_back(
        {"model_unknown", "Without --model, only kernels whose shapes were recorded are priced. " +
                              sentence_on(fitting)});
  }
  for (Imported& imported : imports) {
    if (!imported.step) continue;
    describe_step(*imported.step, imported.profile);
    withhold_verdict_if_unpriced(imported.profile);
  }
  return fitting;
}

}  // namespace rooftree
