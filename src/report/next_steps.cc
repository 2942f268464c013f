#include "base/text.h"
#include "ops/spec.h"
#include "report/parts.h"
#include "report/time_scale.h"

namespace rooftree {
namespace {

Section own_kernels(const Assessment& assessment) {
  const TimeScale time(*assessment.total.seconds);
  Table table{{{"operator"},
               {"calls", true},
               {"theirs " + time.unit, true},
               {"ours " + time.unit, true},
               {"floor " + time.unit, true},
               {"speed-up", true},
               {"our kernel"}},
              {}};
  for (const Group& group : assessment.groups) {
    const Row& row = assessment.profile.rows[group.main_row];
    if (!row.own_kernel) continue;
    const double theirs = assessment.seconds_without_timers(group.main_row);
    table.rows.push_back(
        {row.title(), std::to_string(row.calls), time(theirs), time(row.own_kernel->seconds),
         time(assessment.rows[group.main_row].totals.floor_seconds),
         fmt::format("{:.2f}x", theirs / row.own_kernel->seconds), row.own_kernel->name});
  }
  if (table.rows.empty()) return {};
  const char* overhead =
      assessment.timer_overhead_seconds > 0 ? " Theirs leave out the timers' overhead." : "";
  return {Paragraph{
              fmt::format("Rooftree's own kernels on these shapes, timed alone here.{}", overhead)},
          fitted(table)};
}

Section top_group_advice(const Assessment& assessment, const Group& top) {
  const Profile& profile = assessment.profile;
  double gap = 0;
  for (const Group& group : assessment.groups)
    gap += std::max(0.0, group.totals.gain_seconds().value_or(0));
  gap = std::max(gap, *assessment.total.gain_seconds());
  const Row& row = profile.rows[top.main_row];
  const std::string finding =
      fmt::format("Next: {} holds {:.0f}% of the gap.", shortened(top.name, kNameWidth),
                  100 * std::max(0.0, *top.totals.gain_seconds()) / gap);
  if (!profile.is_foreign() || row.own_kernel) {
    std::string place = profile.threads > 0 ? fmt::format(" --threads {}", profile.threads) : "";
    for (const std::string& word : profile.place) place += " " + shell_quoted(word);
    return {Paragraph{finding + (row.own_kernel ? " Time Rooftree's kernel for it with:"
                                                : " Time it alone with:")},
            Verbatim{{fmt::format("rooftree bench {}{}", spec_of(row.op), place)}}};
  }
  if (std::holds_alternative<Custom>(row.op)) return {Paragraph{finding}};
  return {Paragraph{finding + " See what its shape has to cost with:"},
          Verbatim{{fmt::format("rooftree plan {} --explain", spec_of(row.op))}}};
}

Section advice(const Assessment& assessment) {
  const Totals& total = assessment.total;
  const auto percent = total.percent_of_optimal();
  if (!percent) return {};
  if (assessment.any_row_wrong() || *percent > kAboveRoofPercent) {
    return {Paragraph{"Next: see to the warnings above; these figures cannot be relied on."}};
  }
  if (100 * *assessment.read_limited_seconds >= kNothingToGainPercent * *total.seconds) {
    return {
        Paragraph{"Next: little is left in the kernels. Only less work, such as smaller types, "
                  "lowers the floor."}};
  }
  const Group& top = assessment.groups.front();
  if (assessment.between_operators_seconds >
      top.totals.gain_seconds().value_or(*top.totals.seconds)) {
    return {Paragraph{
        assessment.profile.idle_seconds
            ? "Next: the device waits longer than any operator could gain. Launch less often, with "
              "graphs or fused kernels; the profiler's own cost on the host adds to the wait."
        : assessment.profile.command == "analyze"
            ? "Next: no operator holds as much of the gap as lies between them, in the program's "
              "own code."
            : "Next: no operator holds as much of the gap as lies between them. Run again on a "
              "quiet machine, with more repeats."}};
  }
  if (top.totals.gain_seconds()) return top_group_advice(assessment, top);
  return {
      Paragraph{fmt::format("Next: {} takes longer than any other row could gain, and has no "
                            "floor to judge it by.",
                            shortened(top.name, kNameWidth))}};
}

}  // namespace

Page next_steps(const Assessment& assessment) {
  const Profile& profile = assessment.profile;
  if (!assessment.total.seconds || (!profile.step && !profile.is_foreign())) return {};
  return {own_kernels(assessment), advice(assessment)};
}

}  // namespace rooftree
