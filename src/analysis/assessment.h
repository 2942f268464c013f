#pragma once

#include "analysis/limits.h"
#include "analysis/speculation.h"

namespace rooftree {

// Past this, a roof or a count is wrong.
inline constexpr double kAboveRoofPercent = 105;

// Sums over some calls. Times are unknown for a plan, and floors without roofs.
struct Totals {
  Count calls = 0;
  Count flops = 0;
  Count bytes = 0;
  std::optional<double> seconds;  // the median over repeats
  std::optional<double> floor_seconds;
  double uncounted_seconds = 0;  // the part of `seconds` that has no counts
  // Some of the calls have that count.
  bool has_flops = false;
  bool has_bytes = false;

  std::optional<Count> known_flops() const;
  std::optional<Count> known_bytes() const;
  std::optional<double> percent_of_optimal() const;
  std::optional<double> gain_seconds() const;
  std::optional<double> flops_per_second() const;
  std::optional<double> bytes_per_second() const;
  std::optional<double> intensity() const;  // FLOP per byte
  void add(const Totals& other);
};

struct RowAssessment {
  Totals totals;
  std::optional<double> best_seconds;
  std::optional<Count> traffic_bytes;
  std::optional<Floor> floor;  // one call's; nothing without counts, or a roof for them
};

// The rows that share a title, and that all have counts or all lack them.
struct Group {
  std::string name;
  Totals totals;
  std::size_t main_row = 0;  // the one with the most time to gain
};

// A profile on a machine's roofline.
struct Assessment {
  Profile profile;
  std::optional<Machine> machine;
  std::optional<Roofline> roofline;
  std::vector<RowAssessment> rows;  // as profile.rows
  std::vector<Group> groups;        // most time to gain first
  Totals total;                     // its time is the step's wall time, if there is one
  std::optional<double> best_seconds;
  std::optional<double> spread;
  std::optional<double> read_limited_seconds;  // see Floor
  // Wall time less the rows' times. Negative where the rows' own timers cost more than that.
  std::optional<double> between_operators_seconds;
  std::optional<double> timer_overhead_seconds;
  std::optional<Limits> limits;  // for `floor`
  std::optional<SpeculationOutlook> outlook;
  std::vector<Warning> warnings;  // the profile's, the machine's and the assessment's own

  // That the step gives or takes in; an expected value for a verify step.
  double tokens() const;
  bool any_row_wrong() const;
  // A timed row's, less its calls' even share of the timers' overhead.
  double seconds_without_timers(std::size_t row) const;
  // Otherwise a time, if there is one, is known for the whole step alone.
  bool has_row_times() const { return !profile.rows.front().samples.empty(); }
  // The bound of the rows that hold most of the floor; empty without roofs.
  std::string main_bound() const;
};

Assessment assess(Profile profile, std::optional<Machine> machine);

}  // namespace rooftree
