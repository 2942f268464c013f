// Results that hold several assessments.
#pragma once

#include <variant>

#include "analysis/assessment.h"

namespace rooftree {

// Several steps or runs side by side: a sweep, a benchmark's log, or the steps of a recording.
using Series = std::vector<Assessment>;

// Gives each of the steps that share a title a variant, from what differs between them.
void name_variants(Series& steps);

// Whether steps of one model differ in their weights' types, their KV cache's or their machine.
bool compares_choices(const Series& steps);
// Begins the label of each such step with the choices that tell it from the others.
void label_choices(Series& steps);

// Whether steps of one model are laid out on their devices in different ways.
bool compares_layouts(const Series& steps);

// The steps that share a layout. Of those that fit, two stand out; they are null if none does.
struct LayoutSteps {
  std::vector<const Assessment*> steps;
  const Assessment* most_tokens = nullptr;
  const Assessment* shortest = nullptr;
};
// By the highest rate that each layout reaches, and then by the least communication.
std::vector<LayoutSteps> ranked_layouts(const Series& steps);

// For each code, the warnings of the first run that has it, or the most valuable advice.
std::vector<Warning> warnings_of(const Series& series);
std::vector<Advice> advice_of(const Series& series);

// What one of several hosts returned: its roofs, a run, or the reason why it has neither.
struct HostResult {
  std::string host;
  std::string error;
  std::optional<Machine> machine;
  std::optional<Assessment> assessment;
};

// Each message begins with the names of the hosts that share it.
std::vector<Warning> warnings_of(const std::vector<HostResult>& hosts);

// The result of a task that assesses work.
using Report = std::variant<Assessment, Series, std::vector<HostResult>>;

}  // namespace rooftree
