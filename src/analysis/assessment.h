#pragma once

#include "analysis/limits.h"
#include "analysis/speculation.h"
#include "base/warning.h"

namespace rooftree {

// Past this, a roof or a count is wrong.
inline constexpr double kAboveRoofPercent = 105;
// Above this, the remaining gap is no larger than the variation of the roofs themselves.
inline constexpr double kNothingToGainPercent = 90;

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
  // False where the floor is known not to describe the run. There is then no percent and no gain.
  bool has_verdict = true;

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

// One thing to do next. docs/reports.md lists the codes.
struct Advice {
  std::string code;
  std::string message;
  std::string command = {};  // a shell command to run; empty if there is none
  double worth = 0;          // orders the advice of several runs; about the speed-up to hope for
};

// A profile on a machine's roofline.
struct Assessment {
  Profile profile;
  std::optional<Machine> machine;
  std::optional<Roofline> roofline;
  std::vector<RowAssessment> rows;  // as profile.rows
  std::vector<Group> groups;        // most time to gain first
  Totals total;                     // its time is the step's wall time, if there is one
  // The floor of the collectives, and that of the other rows. The two can overlap, so the step's
  // floor is the larger one.
  std::optional<double> communication_floor_seconds;
  std::optional<double> computation_floor_seconds;
  std::optional<double> best_seconds;
  std::optional<double> spread;
  // Wall time less the rows' times. Negative where the rows' own timers cost more than that.
  std::optional<double> between_operators_seconds;
  std::optional<double> timer_overhead_seconds;
  std::optional<Limits> limits;  // for `floor`
  std::optional<SpeculationOutlook> outlook;
  std::string no_verdict_reason;  // as the profile's, or one that the roofs show
  std::vector<Warning> warnings;  // the profile's, the machine's and the assessment's own
  std::vector<Advice> advice;     // most valuable first

  // That the step gives or takes in; an expected value for a verify step.
  double tokens() const;
  std::optional<double> tokens_per_second() const { return token_rate(total.seconds); }
  // The highest possible rate: that of a step which takes exactly its floor.
  std::optional<double> floor_tokens_per_second() const { return token_rate(total.floor_seconds); }
  std::optional<double> floor_without_overlap_seconds() const;
  bool any_row_wrong() const;
  // A timed row's, less its calls' even share of the timers' overhead.
  double seconds_without_timers(std::size_t row) const;
  bool has_row_times() const { return profile.has_row_times(); }
  // A model's step whose operators were counted but not timed one by one.
  bool is_only_counted() const { return profile.model && profile.step && !has_row_times(); }
  // Of the rows whose data is on a GPU's host, or of the others.
  Totals totals_on(bool host) const;
  // The least rate, in bytes/s, at which the host's memory was read in a timed decode.
  std::optional<double> implied_host_rate() const;
  // The bound of the rows that hold most of the floor; empty without roofs.
  std::string main_bound() const;

 private:
  std::optional<double> token_rate(std::optional<double> seconds) const;
};

Assessment assess(Profile profile, std::optional<Machine> machine);

}  // namespace rooftree
