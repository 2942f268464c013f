#include "importers/serving/ranks.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/format.h"

namespace rooftree {
namespace {

template <class Values>
double total_of(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double per_step(const Imported& one, double seconds) {
  return seconds / static_cast<double>(one.rank->steps);
}

// A collective ends on all ranks at about the same time, so it is shortest on the last to arrive.
double seconds_without_waiting(const std::vector<Imported>& ranks) {
  std::vector<float> shortest = ranks.front().rank->collective_seconds;
  double least_total = per_step(ranks.front(), total_of(shortest));
  bool are_alike = true;
  for (const Imported& one : ranks) {
    const std::vector<float>& own = one.rank->collective_seconds;
    least_total = std::min(least_total, per_step(one, total_of(own)));
    are_alike = are_alike && own.size() == shortest.size();
    for (std::size_t i = 0; are_alike && i < own.size(); ++i)
      shortest[i] = std::min(shortest[i], own[i]);
  }
  return are_alike ? per_step(ranks.front(), total_of(shortest)) : least_total;
}

// The others wait for the rank that waits least. Without collectives, it is the busiest.
void put_slowest_first(std::vector<Imported>& ranks) {
  std::ranges::stable_sort(ranks, {}, [](const Imported& one) {
    return std::pair(per_step(one, total_of(one.rank->collective_seconds)),
                     one.profile.idle_seconds.value_or(0) - one.profile.samples.front());
  });
  const double needed = seconds_without_waiting(ranks);
  for (const Imported& one : ranks) {
    const double in_collectives = per_step(one, total_of(one.rank->collective_seconds));
    ranks.front().profile.ranks.push_back({one.rank->name,
                                           per_step(one, total_of(one.profile.samples)),
                                           in_collectives, std::max(0.0, in_collectives - needed)});
  }
}

void warn_of_missing(Count found, Imported& slowest) {
  const Count all = slowest.rank->world_size;
  if (found >= all || slowest.rank->collective_seconds.empty()) return;
  slowest.profile.warnings.push_back(
      {"missing_ranks",
       fmt::format("The traces are of {} of {} ranks, so the time in collectives may include "
                   "waiting for a slower one. Give every rank's file, or their folder.",
                   found, all)});
}

}  // namespace

std::vector<Imported> join_ranks(std::vector<Imported> imports) {
  if (!std::ranges::all_of(imports, [](const Imported& one) { return one.rank.has_value(); }))
    return imports;
  // The same rank twice is another run of the job, and so starts a group of its own.
  std::vector<std::vector<Imported>> groups;
  std::set<std::string> names;
  for (const Imported& one : imports) names.insert(one.rank->name);
  for (Imported& one : imports) {
    const auto group = std::ranges::find_if(groups, [&](const std::vector<Imported>& ranks) {
      return ranks.front().rank->kind_of_step == one.rank->kind_of_step &&
             std::ranges::none_of(
                 ranks, [&](const Imported& other) { return other.rank->name == one.rank->name; });
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(std::move(one));
  }
  for (std::vector<Imported>& ranks : groups) {
    if (ranks.size() > 1) put_slowest_first(ranks);
    warn_of_missing(std::ssize(names), ranks.front());
    if (!ranks.front().step) continue;
    // Under data parallelism, ranks run different steps.
    if (ranks.size() < names.size()) ranks.front().profile.variant = ranks.front().rank->name;
    for (const Imported& other : ranks) {
      if (&other != &ranks.front())
        append_new_codes(ranks.front().profile.warnings, other.profile.warnings);
    }
    ranks.resize(1);
  }
  std::ranges::stable_sort(groups, std::greater(), [](const std::vector<Imported>& ranks) {
    return total_of(ranks.front().profile.samples);
  });
  std::vector<Imported> joined;
  for (std::vector<Imported>& ranks : groups) std::ranges::move(ranks, std::back_inserter(joined));
  return joined;
}

}  // namespace rooftree
