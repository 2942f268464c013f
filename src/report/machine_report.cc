#include <fmt/ranges.h>

#include "base/format.h"
#include "records/json_output.h"
#include "report/cells.h"
#include "report/figures.h"
#include "report/report.h"
#include "report/sections.h"

namespace rooftree {
namespace {

Table machine_csv(const Machine& machine) {
  Table table{{{"kind"},
               {"name"},
               {"threads", true},
               {"value", true},
               {"unit"},
               {"spread", true},
               {"capacity_bytes", true},
               {"probe"},
               {"reference"}},
              {}};
  const auto add = [&](const char* kind, const Roof& roof, const char* unit) {
    table.rows.push_back({kind, roof.name, roof.threads > 0 ? std::to_string(roof.threads) : "",
                          fmt::format("{}", roof.rate), unit, exact(roof.spread),
                          exact(roof.capacity_bytes), roof.probe, roof.reference});
  };
  for (const Roof& roof : machine.compute) add("compute", roof, "FLOP/s");
  for (const Roof& roof : machine.memory) add("memory", roof, "B/s");
  for (const Link& link : machine.links)
    add("link", {.name = link.name, .threads = 0, .rate = link.rate, .reference = link.reference},
        "B/s");
  for (const LaunchCost& cost : machine.launch)
    add("launch", {"launch", cost.threads, cost.seconds}, "s");
  return table;
}

Table roof_table(const Machine& machine) {
  const bool several = machine.threads > 1;
  Table table{{{"roof"}, {machine.threads > 0 ? "1 thread" : "peak", true}}, {}};
  if (several) table.columns.push_back({counted(machine.threads, "thread"), true});
  table.columns.insert(table.columns.end(),
                       {{"spread", true}, {"reads only", true}, {"size", true}, {"best probe"}});
  const auto add = [&](const std::vector<Roof>& roofs, const auto& format_rate) {
    for (const Roof& roof : roofs) {
      if (roof.threads != machine.threads) continue;
      std::vector<std::string>& cells = table.rows.emplace_back(std::vector{roof.name});
      if (const Roof* single = find_roof(roofs, roof.name, 1); several)
        cells.push_back(single != nullptr ? format_rate(roof, single->rate) : "");
      cells.insert(
          cells.end(),
          {format_rate(roof, roof.rate), roof.spread ? format_percent(100 * *roof.spread) : "",
           roof.read_rate ? format_rate(roof, *roof.read_rate) : "",
           roof.capacity_bytes ? format_bytes(*roof.capacity_bytes) : "", roof.probe});
    }
  };
  add(machine.compute, format_compute_rate);
  add(machine.memory, [](const Roof& /*roof*/, double rate) { return format_si(rate, "B/s"); });
  if (!machine.launch.empty()) {
    std::vector<std::string>& cells = table.rows.emplace_back(std::vector<std::string>{"launch"});
    if (several)
      cells.push_back(machine.launch.front().threads == 1
                          ? format_seconds(machine.launch.front().seconds)
                          : "");
    cells.push_back(format_seconds(machine.launch.back().seconds));
  }
  return table;
}

// For figures that were read somewhere, not measured.
Table stated_table(const Machine& machine) {
  Table table{{{"figure"}, {"value", true}, {"source"}}, {}};
  for (const Roof& roof : machine.compute)
    table.rows.push_back({roof.name, format_compute_rate(roof, roof.rate), roof.reference});
  for (const Roof& roof : machine.memory)
    table.rows.push_back({roof.name, format_si(roof.rate, "B/s"), roof.reference});
  for (const Link& link : machine.links) {
    table.rows.push_back(
        {link.devices ? fmt::format("{} of {}", link.name, *link.devices) : link.name,
         format_si(link.rate, "B/s"), link.reference});
  }
  const auto add_size = [&](const std::string& name, std::optional<Count> bytes) {
    table.rows.push_back({name, bytes ? format_memory(*bytes) : "unknown"});
    for (const auto& [key, reference] : machine.references) {
      if (key == name + "_bytes") table.rows.back().push_back(reference);
    }
  };
  add_size("memory", machine.memory_bytes);
  add_size("cache", machine.cache_bytes);
  return table;
}

Table catalogue_table(const std::vector<CatalogueEntry>& catalogue) {
  Table table{{{"machine"}, {"name"}, {"memory", true}, {"bandwidth", true}, {"f16", true}}, {}};
  for (const auto& [id, machine] : catalogue) {
    const Roof* f16 = find_roof(machine.compute, "f16", machine.threads);
    table.rows.push_back(
        {id, machine.name, machine.memory_bytes ? format_memory(*machine.memory_bytes) : "",
         format_si(find_roof(machine.memory, kMainMemory, machine.threads)->rate, "B/s"),
         f16 != nullptr ? format_compute_rate(*f16, f16->rate) : ""});
  }
  return table;
}

}  // namespace

std::string render(const Machine& machine, Format format) {
  if (format == Format::kJson) return to_text(to_json(machine));
  if (format == Format::kCsv) return render_csv(machine_csv(machine));
  if (format == Format::kSvg) return main_figure(figures_of(machine));
  const auto finish = [&](Page page) {
    if (format == Format::kHtml) insert_figures(figures_of(machine), page);
    return render_page(page, format);
  };
  if (machine.threads == 0 && machine.source != "measured") {
    return finish(
        {{Paragraph{fmt::format("{}: {} roofs, dense.", machine.name, machine.source), true}},
         {stated_table(machine)},
         warnings_section(machine.warnings)});
  }
  const Paragraph title{
      fmt::format("{}{}: roofs {}{}.", machine.name,
                  machine.threads > 0 ? ", " + counted(machine.threads, "thread") : "",
                  machine.source, machine.measured_at.empty() ? "" : " at " + machine.measured_at),
      true};
  return finish({{title}, {roof_table(machine)}, warnings_section(machine.warnings)});
}

std::string render(const std::vector<DeviceListing>& listed,
                   const std::vector<CatalogueEntry>& catalogue, Format format) {
  std::vector<DeviceListing> devices;
  std::vector<DeviceListing> missing;
  for (const DeviceListing& device : listed)
    (device.reason.empty() ? devices : missing).push_back(device);
  if (format == Format::kJson) {
    const auto entry = [](const DeviceListing& device) {
      return JsonOutput{{"id", device.id},
                        {"name", device.name},
                        {"kind", device.kind},
                        {"threads", device.threads},
                        {"instruction_sets", device.instruction_sets}};
    };
    const auto excuse = [](const DeviceListing& device) {
      return JsonOutput{{"id", device.id}, {"reason", device.reason}};
    };
    const auto known = [](const CatalogueEntry& one) {
      JsonOutput json{{"id", one.id}};
      json.update(to_json(one.machine));
      return json;
    };
    return to_text({{"schema", "rooftree.devices/1"},
                    {"devices", list_of(devices, entry)},
                    {"unavailable", list_of(missing, excuse)},
                    {"machines", list_of(catalogue, known)}});
  }
  Table table{{{"device"}, {"name"}, {"threads", true}, {"instruction sets"}}, {}};
  for (const DeviceListing& device : devices) {
    table.rows.push_back({device.id, device.name, std::to_string(device.threads),
                          fmt::format("{}", fmt::join(device.instruction_sets, " "))});
  }
  if (format == Format::kCsv) return render_csv(table);
  Section notes;
  for (const DeviceListing& device : missing)
    notes.emplace_back(Paragraph{fmt::format("No {}: {}.", device.id, device.reason)});
  return render_page({{table}, notes, {catalogue_table(catalogue)}}, format);
}

}  // namespace rooftree
