#include "base/format.h"
#include "records/titles.h"
#include "report/screens.h"
#include "report/time_scale.h"

namespace rooftree {
namespace {

Section ranks_section(const std::vector<RankTime>& ranks) {
  constexpr std::size_t kMostShown = 8;
  const TimeScale time(ranks.front().seconds);
  Table table{
      {{"rank"}, {"time " + time.unit, true}, {"in collectives", true}, {"of that, waiting", true}},
      {}};
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (i + 1 < kMostShown || i + 1 == ranks.size())
      table.rows.push_back({ranks[i].name, time(ranks[i].seconds),
                            time(ranks[i].collective_seconds), time(ranks[i].wait_seconds)});
  }
  const std::string wait = ranks.back().wait_seconds > 0
                               ? fmt::format(" The others wait up to {} in collectives.",
                                             format_seconds(ranks.back().wait_seconds))
                               : "";
  return {Paragraph{fmt::format("The rows are those of {}, which is the slowest of {}.{}",
                                ranks.front().name, ranks.size(), wait)},
          table};
}

std::string rate_per(const Assessment& step, Count parts) {
  return three_digits(*step.floor_tokens_per_second() / static_cast<double>(parts));
}

}  // namespace

Section layout_section(const Assessment& assessment) {
  const Profile& profile = assessment.profile;
  Section section;
  if (assessment.communication_floor_seconds && assessment.computation_floor_seconds) {
    section.emplace_back(Paragraph{fmt::format(
        "The floor is {} for computation and {} for communication. The two can overlap, so the "
        "larger one counts. Without overlap, the floor is {}.",
        format_seconds(*assessment.computation_floor_seconds),
        format_seconds(*assessment.communication_floor_seconds),
        format_seconds(*assessment.floor_without_overlap_seconds()))});
  }
  if (profile.layout && profile.layout->pp > 1) {
    section.emplace_back(
        Paragraph{profile.micro_batches == 1
                      ? "The pipeline's stages run in turn, so their floors add up."
                      : fmt::format("The pipeline's stages overlap on {} micro-batches, so the "
                                    "rows are the busiest stage's, or one micro-batch's in all "
                                    "stages if that takes longer. The memory is that "
                                    "of the fullest stage.",
                                    profile.micro_batches)});
  }
  if (profile.layout && assessment.is_only_counted() && profile.devices > 1 &&
      assessment.floor_tokens_per_second() && profile.step->phase == "decode") {
    section.emplace_back(Paragraph{fmt::format(
        "That is at most {} tok/s per device, and {} tok/s per user.",
        rate_per(assessment, profile.devices), rate_per(assessment, profile.step->batch))});
  }
  if (profile.ranks.empty()) return section;
  for (auto& block : ranks_section(profile.ranks)) section.push_back(std::move(block));
  return section;
}

Page layouts_page(const Series& steps) {
  const std::vector<LayoutSteps> layouts = ranked_layouts(steps);
  Table table{{{"layout"},
               {"largest batch", true},
               {"tok/s/GPU", true},
               {"at batch", true},
               {"tok/s/user", true},
               {"bound"},
               {"best tok/s/user", true}},
              {}};
  for (const LayoutSteps& layout : layouts) {
    const Assessment& any = *layout.steps.front();
    std::vector<std::string>& cells = table.rows.emplace_back(std::vector{
        any.profile.layout->flags(),
        any.limits->largest_batch ? with_commas(*any.limits->largest_batch) : std::string()});
    if (layout.most_tokens == nullptr) {
      cells.emplace_back("does not fit");
      continue;
    }
    const Assessment& best = *layout.most_tokens;
    const Count batch = best.profile.step->batch;
    cells.insert(cells.end(), {rate_per(best, best.profile.devices), with_commas(batch),
                               rate_per(best, batch), best.main_bound(),
                               rate_per(*layout.shortest, layout.shortest->profile.step->batch)});
  }
  const Profile& first = steps.front().profile;
  const Assessment* best = layouts.front().most_tokens;
  const std::string answer =
      best == nullptr ? "no layout fits in memory"
                      : fmt::format("{} has the highest throughput, at most {} tok/s per GPU",
                                    best->profile.layout->flags(), rate_per(*best, first.devices));
  return {
      {Paragraph{
           fmt::format("{} at context {}: {}.", phase_title(first), first.step->context, answer),
           true},
       Paragraph{fmt::format("{} {}, {} KV, on {} x {}", first.model->name, first.model->storage(),
                             first.model->kv, first.devices, first.device)}},
      {fitted(table),
       Paragraph{"Every rate is an upper limit, at the floor. The last column is for the "
                 "smallest batch. The latency of collectives is not counted, which favours "
                 "layouts that communicate often."}}};
}

}  // namespace rooftree
