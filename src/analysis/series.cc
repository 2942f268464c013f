#include "analysis/series.h"

#include <fmt/ranges.h>
#include <array>
#include <map>
#include <set>

#include "analysis/log_advice.h"
#include "base/format.h"
#include "records/titles.h"

namespace rooftree {
namespace {

std::array<std::string, 3> choices_of(const Assessment& step) {
  return {step.profile.model->storage(), step.profile.model->kv + " KV", step.profile.device};
}

}  // namespace

bool compares_choices(const Series& steps) {
  return std::ranges::any_of(
      steps, [&](const Assessment& step) { return choices_of(step) != choices_of(steps.front()); });
}

void label_choices(Series& steps) {
  const auto first = choices_of(steps.front());
  for (Count i = std::ssize(first) - 1; i >= 0; --i) {
    if (std::ranges::all_of(
            steps, [&](const Assessment& step) { return choices_of(step)[i] == first[i]; }))
      continue;
    for (Assessment& step : steps)
      step.profile.label.insert(0, choices_of(step)[i] + (step.profile.label.empty() ? "" : ", "));
  }
}

bool compares_layouts(const Series& steps) {
  const auto is_other = [&](const Assessment& step) {
    return step.profile.layout != steps.front().profile.layout;
  };
  const auto is_priced = [](const Assessment& step) {
    return step.profile.layout && step.limits && step.floor_tokens_per_second();
  };
  return std::ranges::any_of(steps, is_other) && std::ranges::all_of(steps, is_priced);
}

std::vector<LayoutSteps> ranked_layouts(const Series& steps) {
  std::vector<LayoutSteps> layouts;
  for (const Assessment& step : steps) {
    if (layouts.empty() || layouts.back().steps.front()->profile.layout != step.profile.layout)
      layouts.emplace_back();
    LayoutSteps& own = layouts.back();
    own.steps.push_back(&step);
    if (step.limits->fits == false) continue;
    if (own.most_tokens == nullptr ||
        step.floor_tokens_per_second() > own.most_tokens->floor_tokens_per_second())
      own.most_tokens = &step;
    if (own.shortest == nullptr || step.total.floor_seconds < own.shortest->total.floor_seconds)
      own.shortest = &step;
  }
  std::ranges::stable_sort(layouts, std::greater(), [](const LayoutSteps& layout) {
    const Assessment* best = layout.most_tokens;
    return best == nullptr ? std::pair(0.0, 0.0)
                           : std::pair(*best->floor_tokens_per_second(),
                                       -best->communication_floor_seconds.value_or(0));
  });
  return layouts;
}

void name_variants(Series& steps) {
  std::map<std::string, std::vector<Profile*>> by_title;
  for (Assessment& step : steps) by_title[step_title(step.profile)].push_back(&step.profile);
  const auto traits_of = [](const Profile& profile) {
    const ModelSummary model = profile.model.value_or(ModelSummary());
    const bool is_unfused = profile.engine.find("unfused") != std::string::npos;
    return std::array<std::string, 6>{model.name,       model.weights,
                                      model.kv + " KV", is_unfused ? "unfused" : "fused",
                                      profile.device,   counted(profile.threads, "thread")};
  };
  for (const auto& [title, profiles] : by_title) {
    if (!profiles.front()->variant.empty()) continue;
    std::map<std::string, int> seen;
    for (Profile* profile : profiles) {
      std::vector<std::string> own;
      const auto traits = traits_of(*profile);
      for (std::size_t i = 0; i < traits.size(); ++i) {
        if (std::any_of(profiles.begin(), profiles.end(),
                        [&](const Profile* other) { return traits_of(*other)[i] != traits[i]; }))
          own.push_back(traits[i]);
      }
      if (const int times = ++seen[fmt::to_string(fmt::join(own, ", "))]; times > 1)
        own.push_back(fmt::format("run {}", times));
      profile->variant = fmt::to_string(fmt::join(own, ", "));
    }
  }
}

std::vector<Warning> warnings_of(const Series& series) {
  std::vector<Warning> warnings;
  const bool has_machines =
      std::ranges::all_of(series, [](const Assessment& run) { return run.machine.has_value(); }) &&
      std::ranges::any_of(series, [&](const Assessment& run) {
        return run.machine->name != series.front().machine->name;
      });
  std::map<std::string, Count> other_runs;  // by code: those with a message of their own
  bool has_implied_rate = false;
  for (const Assessment& run : series) {
    const std::vector<Warning> earlier = warnings;
    std::set<std::string> counted_codes;
    for (Warning warning : run.warnings) {
      if (warning.is("catalogue_note") && has_machines) {
        warning.message.insert(0, run.machine->name + ": ");
        if (std::ranges::count(warnings, warning.message, &Warning::message) == 0)
          warnings.push_back(warning);
        continue;
      }
      const auto has_code = [&](const Warning& other) { return other.code == warning.code; };
      const auto is_same = [&](const Warning& other) { return other.message == warning.message; };
      if (std::none_of(earlier.begin(), earlier.end(), has_code)) {
        warnings.push_back(warning);
      } else if (warning.is("partial_offload") && run.implied_host_rate() &&
                 !std::exchange(has_implied_rate, true)) {
        std::ranges::find_if(warnings, has_code)->message =
            warning.message;  // this one gives that rate
        ++other_runs[warning.code];
      } else if (std::none_of(earlier.begin(), earlier.end(), is_same) &&
                 counted_codes.insert(warning.code).second) {
        ++other_runs[warning.code];
      }
    }
  }
  for (Warning& warning : warnings) {
    if (const Count runs = std::exchange(other_runs[warning.code], 0); runs > 0)
      warning.message +=
          fmt::format(" This warning also applies to {}.", counted(runs, "other run"));
  }
  return warnings;
}

std::vector<Advice> advice_of(const Series& series) {
  std::vector<Advice> advice;
  for (const Assessment& run : series) {
    for (const Advice& one : run.advice) {
      const auto same = [&](const Advice& other) { return other.code == one.code; };
      const auto earlier = std::ranges::find_if(advice, same);
      if (earlier == advice.end()) {
        advice.push_back(one);
      } else if (one.worth > earlier->worth) {
        *earlier = one;
      }
    }
  }
  if (auto fastest = fastest_settings(series)) advice.push_back(*std::move(fastest));
  std::ranges::stable_sort(advice, std::greater(), &Advice::worth);
  return advice;
}

std::vector<Warning> warnings_of(const std::vector<HostResult>& hosts) {
  std::vector<std::pair<Warning, std::vector<std::string>>> shared;  // each with its hosts
  for (const HostResult& one : hosts) {
    const std::vector<Warning> own = one.assessment ? one.assessment->warnings
                                     : one.machine
                                         ? one.machine->warnings
                                         : std::vector<Warning>{{"host_failed", one.error + "."}};
    for (const Warning& warning : own) {
      auto same = std::find_if(shared.begin(), shared.end(), [&](const auto& other) {
        return other.first.message == warning.message;
      });
      if (same == shared.end()) same = shared.insert(same, {warning, {}});
      same->second.push_back(one.host);
    }
  }
  std::vector<Warning> warnings;
  warnings.reserve(shared.size());
  for (const auto& [warning, names] : shared) {
    warnings.push_back(Warning::stored(
        warning.code, fmt::format("{}: {}", fmt::join(names, ", "), warning.message)));
  }
  return warnings;
}

}  // namespace rooftree
