#include <cmath>

#include "base/format.h"
#include "ops/spec.h"
#include "report/cells.h"
#include "report/report.h"
#include "report/screens.h"

namespace rooftree {
namespace {

void explain_bytes(const Row& row, const std::optional<Floor>& floor,
                   std::vector<std::string>& lines) {
  if (!cost_of(row.op).has_bytes) return;
  lines.push_back(fmt::format("bytes  {}, of which", with_commas(cost_of(row.op).bytes)));
  const std::vector<Operand> operands = operands_of(row.op);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    if (operand.bytes == 0) continue;
    std::string line = fmt::format("       {} {} {}: {:.12g} x {} {}", with_commas(operand.bytes),
                                   operand.access == Access::kRead    ? "read from"
                                   : operand.access == Access::kWrite ? "written to"
                                                                      : "moved for",
                                   operand.name, operand.rows_needed, operand.spec.cols,
                                   name_of(operand.spec.type));
    if (floor) {
      line += fmt::format(", in {} ({})", floor->operand_levels[i],
                          row.reuse_bytes[i] == kUnknownReuse
                              ? "assumed"
                              : format_bytes(row.reuse_bytes[i]) + " between uses");
    }
    lines.push_back(line);
  }
}

void explain_floor(const Row& row, const Floor& floor, std::vector<std::string>& lines) {
  lines.push_back(fmt::format("floor  {} ({}-bound), the larger of", format_seconds(floor.seconds),
                              floor.bound));
  if (const auto& roof = floor.compute_roof; roof && cost_of(row.op).has_flops) {
    lines.push_back(fmt::format("       {} FLOP / {} {} = {}", with_commas(cost_of(row.op).flops),
                                format_compute_rate(*roof, roof->rate), roof->name,
                                format_seconds(floor.compute_seconds)));
  }
  if (const auto& link = floor.link_roof) {
    lines.push_back(fmt::format("       {:.0f} bytes / {} {} = {}", floor.link_bytes,
                                format_si(link->rate, "B/s"), link->name,
                                format_seconds(floor.link_seconds())));
  }
  if (!cost_of(row.op).has_bytes) return;
  if (std::isinf(floor.memory_roof.rate)) {
    lines.push_back(fmt::format("       {} bytes in a cache whose rate is not known = 0 s",
                                with_commas(floor.memory_bytes)));
    return;
  }
  lines.push_back(fmt::format("       {} bytes / {} {}{} = {}", with_commas(floor.memory_bytes),
                              format_si(floor.memory_rate(), "B/s"), floor.memory_roof.name,
                              floor.is_read_limited ? " reads" : "",
                              format_seconds(floor.memory_seconds)));
}

Section explain_row(const Row& row, const RowAssessment& assessed) {
  std::vector<std::string> lines{spec_of(row.op)};
  if (const Cost cost = cost_of(row.op); cost.has_flops)
    lines.push_back(fmt::format("FLOP   {}: {}", with_commas(cost.flops), flops_formula(row.op)));
  explain_bytes(row, assessed.floor, lines);
  if (assessed.floor) explain_floor(row, *assessed.floor, lines);
  if (const auto seconds = assessed.totals.seconds) {
    const auto percent = assessed.totals.percent_of_optimal();
    lines.push_back(fmt::format("time   {}{}{}",
                                format_seconds(*seconds / static_cast<double>(row.calls)),
                                row.kernel ? " on " + *row.kernel : "",
                                percent ? "; floor / time = " + format_percent(percent) : ""));
  }
  if (const auto& check = row.verification; check && check->worst_error) {
    lines.push_back(fmt::format("error  at most {:.2g} of its bound in {} values; precision: {}",
                                *check->worst_error, with_commas(check->values_checked),
                                check->precision));
  }
  return {Paragraph{row.calls == 1 ? row.name + ", 1 call:"
                                   : fmt::format("{}, each of {} calls:", row.name, row.calls)},
          Verbatim{lines}};
}

}  // namespace

Page explanation(const Assessment& assessment) {
  Page page;
  if (const auto& model = assessment.profile.model) {
    const NamedCounts& planned = assessment.profile.planned_memory;
    page.push_back({Paragraph{fmt::format(
        "The model has {} parameters in {}, and keeps {} of keys and values.{}",
        with_commas(model->parameters), format_bytes(model->weight_bytes),
        format_bytes(model->kv_cache_bytes),
        planned.empty() ? "" : fmt::format(" Planned memory: {}.", list_bytes(planned)))}});
  }
  for (std::size_t i = 0; i < assessment.rows.size(); ++i)
    page.push_back(explain_row(assessment.profile.rows[i], assessment.rows[i]));
  return page;
}

}  // namespace rooftree
