#include "report/figures.h"

#include <algorithm>
#include <map>

#include "base/format.h"
#include "base/text.h"
#include "ops/spec.h"
#include "records/titles.h"
#include "report/cells.h"
#include "report/charts/charts.h"
#include "report/report.h"
#include "report/screens.h"
#include "report/sections.h"

namespace rooftree {
namespace {

using charts::Item;

std::vector<std::string> heading_of(const Section& head, Placing placing,
                                    const std::string& on_page) {
  if (placing == Placing::kOnPage) return {on_page};
  std::vector<std::string> lines;
  for (const auto& block : head) {
    if (const auto* paragraph = std::get_if<Paragraph>(&block)) lines.push_back(paragraph->text);
  }
  return lines;
}

std::vector<Figure> drawn(const std::vector<std::string>& charts) {
  std::vector<Figure> figures;
  for (const std::string& svg : charts) {
    if (!svg.empty()) figures.push_back({svg});
  }
  return figures;
}

// The main row of each group, which carries its label, and then the other rows.
std::vector<Item> row_items(const Assessment& assessment) {
  std::vector<Item> items;
  std::vector<bool> is_added(assessment.rows.size());
  const auto add = [&](std::size_t index, bool is_labelled) {
    if (is_added[index]) return;
    is_added[index] = true;
    const Row& row = assessment.profile.rows[index];
    const RowAssessment& assessed = assessment.rows[index];
    Item item{row.title(),
              assessed.totals,
              assessed.floor ? bound_label(*assessed.floor) : "",
              {spec_of(row.op)},
              is_labelled};
    if (assessed.floor) item.roof_bytes = product(row.calls, assessed.floor->memory_bytes);
    if (row.own_kernel)
      item.notes.push_back(fmt::format("Rooftree's own {}: {}", row.own_kernel->name,
                                       format_seconds(row.own_kernel->seconds)));
    items.push_back(std::move(item));
  };
  for (const Group& group : assessment.groups) add(group.main_row, true);
  for (std::size_t index = 0; index < assessment.rows.size(); ++index) add(index, false);
  return items;
}

std::vector<Item> group_items(const Assessment& assessment) {
  std::vector<Item> items;
  for (const Group& group : assessment.groups) {
    const std::optional<Floor>& floor = assessment.rows[group.main_row].floor;
    items.push_back({group.name, group.totals, floor ? bound_label(*floor) : ""});
  }
  return items;
}

Item run_item(const Assessment& run) {
  Item item{run.profile.label.empty() ? step_title(run.profile) : run.profile.label, run.total,
            run.main_bound()};
  item.totals.calls = 1;
  for (const RowAssessment& row : run.rows) {
    if (row.floor && row.floor->main_memory_bytes > 0) {
      const Count bytes = std::min(row.floor->main_memory_bytes, row.floor->memory_bytes);
      item.roof_bytes = sum(item.roof_bytes, product(row.totals.calls, bytes));
    }
  }
  return item;
}

// A log's label without its test, such as "tg128 @ d512", leaves the settings that tell its runs
// apart.
std::string settings_of(const Profile& profile) {
  std::string text;
  for (const std::string& word : split(profile.label, " ,")) {
    if (word.find('=') != std::string::npos) text += ", " + word;
  }
  return text;
}

// Against the context, or against the batch if only that varies.
std::string sweep_curves(const Series& series, const std::vector<std::string>& heading) {
  const bool by_batch = std::all_of(series.begin(), series.end(), [&](const Assessment& run) {
    return run.profile.step->context == series.front().profile.step->context;
  });
  const bool has_models = std::any_of(series.begin(), series.end(), [&](const Assessment& run) {
    return run.profile.model->name != series.front().profile.model->name ||
           run.profile.model->weights != series.front().profile.model->weights;
  });
  std::vector<charts::Curve> curves;
  std::map<std::string, int> styles;
  for (const Assessment& run : series) {
    const StepSummary& step = *run.profile.step;
    std::string name = has_models ? fmt::format("{} {}, {}", run.profile.model->name,
                                                run.profile.model->weights, step.phase)
                                  : step.phase;
    name += run.total.seconds ? settings_of(run.profile)
            : by_batch        ? ""
                              : fmt::format(", batch {}", step.batch);
    const int style = styles.emplace(name, styles.size()).first->second;
    for (const bool is_floor : {false, true}) {
      const std::optional<double> rate =
          is_floor ? run.floor_tokens_per_second() : run.tokens_per_second();
      if (!rate) continue;
      const std::string own_name = name + (is_floor ? ": floor" : ": measured");
      auto curve = std::find_if(curves.begin(), curves.end(),
                                [&](const charts::Curve& one) { return one.name == own_name; });
      if (curve == curves.end()) curve = curves.insert(curves.end(), {own_name, style, is_floor});
      Item item = run_item(run);
      item.notes = {three_digits(*rate) + (is_floor ? " tok/s at the floor" : " tok/s")};
      curve->points.push_back({static_cast<double>(by_batch ? step.batch : step.context), *rate,
                               charts::tip_of(item), run.total.has_verdict || !is_floor});
    }
  }
  const auto is_flat = [](const charts::Curve& curve) {
    return std::all_of(curve.points.begin(), curve.points.end(),
                       [&](const auto& point) { return point.x == curve.points.front().x; });
  };
  return std::all_of(curves.begin(), curves.end(), is_flat)
             ? ""
             : charts::curve_chart(heading, by_batch ? "batch" : "context", curves);
}

// Each layout's batches. The layouts with the most throughput, and the one that is fastest for a
// user.
std::string throughput_curves(const Series& series, const std::vector<std::string>& heading) {
  constexpr std::ptrdiff_t kMostCurves = 6;
  const auto is_comparable = [&](const Assessment& run) {
    return run.profile.layout && run.limits && run.floor_tokens_per_second() &&
           run.profile.step->phase == "decode" &&
           run.profile.step->context == series.front().profile.step->context;
  };
  if (!std::ranges::all_of(series, is_comparable)) return "";
  std::vector<LayoutSteps> layouts = ranked_layouts(series);
  std::erase_if(layouts, [](const LayoutSteps& layout) { return layout.shortest == nullptr; });
  if (std::ssize(layouts) > kMostCurves) {
    const auto last = layouts.begin() + kMostCurves - 1;
    std::iter_swap(last, std::ranges::min_element(last, layouts.end(), {}, [](const auto& layout) {
                     return *layout.shortest->total.floor_seconds;
                   }));
    layouts.resize(kMostCurves);
  }
  std::vector<charts::Curve> curves;
  for (const LayoutSteps& layout : layouts) {
    charts::Curve curve{layout.shortest->profile.layout->flags(), static_cast<int>(curves.size()),
                        true};
    for (const Assessment* run : layout.steps) {
      const double rate = *run->floor_tokens_per_second();
      const double per_user = rate / static_cast<double>(run->profile.step->batch);
      const double per_device = rate / static_cast<double>(run->profile.devices);
      curve.points.push_back({per_user,
                              per_device,
                              {curve.name, fmt::format("batch {}", run->profile.step->batch),
                               three_digits(per_device) + " tok/s per GPU",
                               three_digits(per_user) + " tok/s per user"},
                              run->limits->fits != false});
    }
    curves.push_back(std::move(curve));
  }
  return charts::curve_chart(heading, "tokens per second per user", curves, charts::Spacing::kRates,
                             "Crossed out: it does not fit.", "tokens per second per GPU");
}

std::vector<charts::Rate> rates_of(const Series& choices) {
  std::vector<charts::Rate> rates;
  for (const Assessment& one : choices) {
    const Limits limits = one.limits.value_or(Limits());
    const bool fits = limits.fits.value_or(true);
    rates.push_back({one.profile.label, one.floor_tokens_per_second().value_or(0),
                     format_memory(limits.needed_bytes) + (fits ? "" : ": does not fit"), fits});
  }
  return rates;
}

// Against --n-cpu-moe if the best choice has every layer on the GPU, and otherwise against those.
std::string placement_curve(const Assessment& assessment, const std::vector<std::string>& heading) {
  const std::optional<Offload>& offload = assessment.profile.offload;
  if (!offload || !offload->host || offload->best_choice() == nullptr) return "";
  const PlacementChoice& best = *offload->best_choice();
  const bool by_experts = offload->choices.back().n_cpu_moe > 0 &&
                          best.gpu_layers == offload->choices.front().gpu_layers;
  charts::Curve curve{"the highest possible rate", 0, true};
  for (const PlacementChoice& one : offload->choices) {
    constexpr Count kMostLayersDrawn = 1100;
    const Count x = by_experts ? one.n_cpu_moe : one.gpu_layers;
    if (x > kMostLayersDrawn ||
        (by_experts ? one.gpu_layers != best.gpu_layers : one.n_cpu_moe != best.n_cpu_moe))
      continue;
    const double rate = assessment.tokens() / one.floor_seconds;
    curve.points.push_back({static_cast<double>(x),
                            rate,
                            {one.flags, three_digits(rate) + " tok/s at the floor",
                             format_memory(one.gpu_bytes) + " on the GPU"},
                            one.fits});
  }
  return charts::curve_chart(heading, by_experts ? "--n-cpu-moe" : "--gpu-layers", {curve},
                             charts::Spacing::kLinear, "Crossed out: it does not fit.");
}

}  // namespace

std::vector<Figure> figures_of(const Assessment& assessment, Placing placing) {
  const Section head = page_of(assessment, {}).front();
  const char* bars = assessment.has_row_times() ? "Time against floor, by time to gain"
                                                : "The floor of each operator";
  std::vector charts{
      placement_curve(assessment, heading_of(head, placing, "Tokens per second, by placement")),
      charts::roofline_chart(heading_of(head, placing, "Roofline"), assessment.roofline,
                             names_of_roofs_used(assessment), row_items(assessment)),
      charts::bar_chart(heading_of(head, placing, bars), group_items(assessment))};
  if (placing == Placing::kOnPage) std::swap(charts[1], charts[2]);
  return drawn(charts);
}

std::vector<Figure> figures_of(const Series& series, const Section& head, Placing placing) {
  const Assessment& first = series.front();
  if (!first.total.seconds && compares_choices(series))
    return drawn({charts::rate_chart(heading_of(head, placing, "Tokens per second at the floor"),
                                     rates_of(series))});
  const std::string throughput = throughput_curves(
      series, heading_of(head, placing, "Throughput against speed per user, at the floor"));
  if (compares_layouts(series)) {
    return drawn(
        {!throughput.empty()
             ? throughput
             : charts::rate_chart(heading_of(head, placing, "Tokens per second at the floor"),
                                  rates_of(series))});
  }
  std::vector<Item> runs;
  std::set<std::string> used;
  bool shares_roofs = first.machine.has_value();
  for (const Assessment& run : series) {
    runs.push_back(run_item(run));
    used.merge(names_of_roofs_used(run));
    shares_roofs = shares_roofs && run.machine && run.machine->name == first.machine->name &&
                   run.roofline->threads == first.roofline->threads;
  }
  std::vector charts{
      throughput, sweep_curves(series, heading_of(head, placing, "Tokens per second")),
      charts::roofline_chart(heading_of(head, placing, "Roofline, with each step as one point"),
                             shares_roofs ? first.roofline : std::nullopt, used, runs),
      first.total.seconds ? charts::bar_chart(heading_of(head, placing, "Time against floor"), runs)
                          : ""};
  if (placing == Placing::kOnPage) std::swap(charts[2], charts[3]);
  return drawn(charts);
}

std::vector<Figure> figures_of(const Machine& machine) {
  const std::string threads = machine.threads > 0 ? ", " + counted(machine.threads, "thread") : "";
  return drawn({charts::roofline_chart(
      {fmt::format("{} roofs of {}{}", machine.source, machine.name, threads)},
      roofline_of(machine, machine.threads), {}, {})});
}

std::string main_figure(const std::vector<Figure>& figures) {
  if (figures.empty())
    reject("there is no chart of work that has neither a time nor a floor; give --machine");
  return figures.front().svg;
}

void insert_figures(const std::vector<Figure>& figures, Page& page) {
  auto place = page.begin() + 1;
  const auto advice = std::find_if(place, page.end(), [](const Section& section) {
    const auto* first = section.empty() ? nullptr : std::get_if<Paragraph>(&section.front());
    return first != nullptr && first->begins_advice;
  });
  if (advice != page.end()) place = std::rotate(place, advice, advice + 1);
  page.insert(place, Section(figures.begin(), figures.end()));
}

}  // namespace rooftree
