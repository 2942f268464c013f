#include "records/machine.h"

#include <cctype>

#include "base/format.h"
#include "base/numbers.h"
#include "base/text.h"
#include "records/json_output.h"

namespace rooftree {
namespace {

constexpr Count kMostThreads = 1'000'000;

std::vector<Roof> read_roofs(const JsonValue& list, const char* name_key, const char* rate_key) {
  std::vector<Roof> roofs;
  for (const JsonValue& item : list.items()) {
    Roof roof{item.at(name_key).string(), threads_from_json(item), item.at(rate_key).number()};
    // Files are also written by hand. Types are in lower case, and levels in upper.
    roof.name = trimmed(roof.name);
    for (char& c : roof.name)
      c = static_cast<char>((name_key == std::string_view("level") ? ::toupper : ::tolower)(
          static_cast<unsigned char>(c)));
    if (roof.rate < 1) item.at(rate_key).refuse("expected 1 or more");
    if (find_roof(roofs, roof.name, roof.threads) != nullptr)
      item.refuse("that roof is listed twice");
    if (const auto spread = item.find("spread")) roof.spread = spread->non_negative();
    roof.probe = item.string_or("probe", "");
    roof.reference = item.string_or("reference", "");
    if (const auto capacity = item.find("capacity_bytes")) roof.capacity_bytes = capacity->count(1);
    if (const auto reads = item.find("read_bytes_per_second")) roof.read_rate = reads->positive();
    roofs.push_back(std::move(roof));
  }
  return roofs;
}

std::vector<Link> read_links(const JsonValue& list) {
  std::vector<Link> links;
  for (const JsonValue& item : list.items()) {
    Link link{.name = item.at("name").string(),
              .rate = item.at("bytes_per_second").number(),
              .reduces = item.boolean_or("reduces", false),
              .is_point_to_point = item.boolean_or("point_to_point", false),
              .reference = item.string_or("reference", "")};
    if (link.rate < 1) item.at("bytes_per_second").refuse("expected 1 or more");
    if (const auto devices = item.find("devices")) link.devices = devices->count(2);
    if (link.is_point_to_point && !link.devices) item.refuse("point_to_point needs devices");
    links.push_back(std::move(link));
  }
  if (links.size() > 2) list.refuse("expected a link within a node, and at most one between nodes");
  return links;
}

JsonOutput link_to_json(const Link& link) {
  return {{"name", link.name},
          {"bytes_per_second", link.rate},
          {"devices", or_null(link.devices)},
          {"reduces", link.reduces},
          {"point_to_point", link.is_point_to_point},
          {"reference", link.reference}};
}

GpuLimits read_limits(const JsonValue& json) {
  constexpr Count kMostUnits = 1 << 20;
  GpuLimits limits{.api = json.at("api").string(), .units = json.at("units").count(1)};
  if (limits.api != "cuda" && limits.api != "opencl")
    json.at("api").refuse("expected cuda or opencl");
  if (limits.units > kMostUnits) json.at("units").refuse("that is too many");
  limits.block_threads = json.count_or("group_threads", limits.block_threads, 1);
  limits.block_shared_bytes = json.count_or("group_bytes", limits.block_shared_bytes, 1);
  limits.architecture = json.count_or("architecture", 0);
  limits.has_blas = json.boolean_or("has_blas", limits.is_cuda());
  return limits;
}

JsonOutput limits_to_json(const GpuLimits& limits) {
  return {
      {"api", limits.api},
      {"units", limits.units},
      {"group_threads", limits.block_threads},
      {"group_bytes", limits.block_shared_bytes},
      {"architecture", limits.architecture > 0 ? JsonOutput(limits.architecture) : JsonOutput()},
      {"has_blas", limits.has_blas}};
}

// {"bandwidth": "360GB/s"}, and perhaps memory, flops, name and kind.
Machine read_short_form(const JsonValue& json) {
  StatedFigures figures;
  const auto amount = [&](const std::string& key, std::string_view unit) {
    return in_context(fmt::format("'{}'", key),
                      [&] { return parse_amount(json.at(key).text(), unit); });
  };
  for (const std::string& key : json.keys()) {
    if (key == "bandwidth") {
      figures.bandwidth = amount(key, "B/s");
    } else if (key == "memory") {
      figures.memory_bytes = amount(key, "B");
    } else if (key == "flops") {
      figures.flops = amount(key, "FLOP/s");
    } else if (key != "name" && key != "kind" && key != "schema") {
      reject("'{}' is not a known key; the keys are bandwidth, memory, flops, name and kind", key);
    }
  }
  Machine machine = with_figures(std::nullopt, figures);
  machine.name = json.string_or("name", machine.name);
  machine.kind = lower_case(json.string_or("kind", machine.kind));
  if (machine.kind != "cpu" && machine.kind != "gpu") json.at("kind").refuse("expected cpu or gpu");
  return machine;
}

void set_bandwidth(double rate, Machine& machine) {
  const double before = find_roof(machine.memory, kMainMemory, machine.threads)->rate_of_reads();
  for (Roof& roof : machine.memory) {
    if (roof.name == kMainMemory)
      roof = {roof.name, roof.threads, rate * (roof.rate_of_reads() / before)};
  }
}

void set_flops(double rate, Machine& machine) {
  const Roof* named = find_roof(machine.compute, machine.is_cpu() ? "f32" : "f16", machine.threads);
  if (named == nullptr) {
    machine.compute = {{"f32", machine.threads, rate}, {"f16", machine.threads, rate}};
    return;
  }
  const double before = named->rate;
  for (Roof& roof : machine.compute) roof = {roof.name, roof.threads, rate * (roof.rate / before)};
}

}  // namespace

Machine with_figures(std::optional<Machine> machine, const StatedFigures& figures) {
  if (machine) {
    machine->name += " (with stated figures)";
    // The notes are about the figures that are replaced.
    if (figures.bandwidth)
      std::erase_if(machine->warnings, [](const Warning& one) { return one.is("catalogue_note"); });
  } else {
    machine.emplace().name = fmt::format("a machine with {}", format_si(*figures.bandwidth, "B/s"));
    machine->kind = "gpu";
    machine->threads = 0;
    machine->memory = {{std::string(kMainMemory), 0, 1}};
  }
  machine->source = "stated";
  if (figures.bandwidth) set_bandwidth(*figures.bandwidth, *machine);
  if (figures.flops) set_flops(*figures.flops, *machine);
  if (figures.memory_bytes) {
    machine->memory_bytes = static_cast<Count>(*figures.memory_bytes);
    std::erase_if(machine->references, [](const auto& one) { return one.first == "memory_bytes"; });
  }
  return *std::move(machine);
}

JsonOutput threads_to_json(int threads) { return threads > 0 ? JsonOutput(threads) : JsonOutput(); }

int threads_from_json(const JsonValue& holder) {
  const Count threads = holder.count_or("threads", 0, 1);
  if (threads > kMostThreads) holder.at("threads").refuse("that is too many");
  return static_cast<int>(threads);
}

const Roof* find_roof(const std::vector<Roof>& roofs, std::string_view name, int threads) {
  for (const Roof& roof : roofs) {
    if (roof.name == name && roof.threads == threads) return &roof;
  }
  return nullptr;
}

JsonOutput to_json(const std::vector<Warning>& warnings) {
  return list_of(warnings, [](const Warning& warning) {
    return JsonOutput{{"code", warning.code}, {"message", warning.message}};
  });
}

JsonOutput to_json(const Machine& machine) {
  const auto compute = [](const Roof& roof) {
    return JsonOutput{{"type", roof.name},
                      {"threads", threads_to_json(roof.threads)},
                      {"flops_per_second", roof.rate},
                      {"spread", or_null(roof.spread)},
                      {"probe", roof.probe},
                      {"reference", roof.reference}};
  };
  const auto memory = [](const Roof& roof) {
    return JsonOutput{{"level", roof.name},
                      {"threads", threads_to_json(roof.threads)},
                      {"bytes_per_second", roof.rate},
                      {"read_bytes_per_second", or_null(roof.read_rate)},
                      {"capacity_bytes", or_null(roof.capacity_bytes)},
                      {"spread", or_null(roof.spread)},
                      {"probe", roof.probe},
                      {"reference", roof.reference}};
  };
  const auto launch = [](const LaunchCost& cost) {
    return JsonOutput{{"threads", threads_to_json(cost.threads)}, {"seconds", cost.seconds}};
  };
  JsonOutput references = JsonOutput::object();
  for (const auto& [key, reference] : machine.references) references[key] = reference;
  return {{"schema", kRoofsSchema},
          {"name", machine.name},
          {"kind", machine.kind},
          {"source", machine.source},
          {"measured_at", machine.measured_at},
          {"threads", threads_to_json(machine.threads)},
          {"aliases", machine.aliases},
          {"memory_bytes", or_null(machine.memory_bytes)},
          {"cache_bytes", or_null(machine.cache_bytes)},
          {"gpu", machine.gpu ? limits_to_json(*machine.gpu) : JsonOutput()},
          {"references", references},
          {"compute", list_of(machine.compute, compute)},
          {"memory", list_of(machine.memory, memory)},
          {"links", list_of(machine.links, link_to_json)},
          {"launch", list_of(machine.launch, launch)},
          {"warnings", to_json(machine.warnings)}};
}

std::vector<Warning> warnings_from_json(const JsonValue& holder) {
  std::vector<Warning> warnings;
  if (const auto list = holder.find("warnings")) {
    for (const JsonValue& item : list->items()) {
      warnings.push_back(Warning::stored(item.at("code").string(), item.at("message").string()));
    }
  }
  return warnings;
}

void require_schema(const JsonValue& json, std::string_view schema) {
  const JsonValue found = json.at("schema");
  if (found.string() == schema) return;
  const bool same_kind = found.string().starts_with(schema.substr(0, schema.find('/') + 1));
  found.refuse(
      fmt::format("expected \"{}\"{}", schema, same_kind ? ": a later Rooftree wrote this" : ""));
}

Machine machine_from_json(const JsonValue& json) {
  if (json.has_key("bandwidth")) return read_short_form(json);
  if (!json.has_key("schema"))
    reject("'schema' is missing, and so is 'bandwidth', which is enough to describe a machine");
  require_schema(json, kRoofsSchema);
  Machine machine;
  machine.name = json.string_or("name", "unnamed machine");
  machine.kind = json.string_or("kind", machine.kind);
  machine.source = json.string_or("source", "stated");
  machine.measured_at = json.string_or("measured_at", "");
  if (const auto list = json.find("compute"))
    machine.compute = read_roofs(*list, "type", "flops_per_second");
  machine.memory = read_roofs(json.at("memory"), "level", "bytes_per_second");
  if (machine.kind != "cpu" && machine.kind != "gpu") json.at("kind").refuse("expected cpu or gpu");
  if (const auto bytes = json.find("memory_bytes")) machine.memory_bytes = bytes->count(1);
  if (const auto bytes = json.find("cache_bytes")) machine.cache_bytes = bytes->count(1);
  if (const auto limits = json.find("gpu")) machine.gpu = read_limits(*limits);
  if (const auto links = json.find("links")) machine.links = read_links(*links);
  if (const auto references = json.find("references")) {
    for (const std::string& key : references->keys())
      machine.references.emplace_back(key, references->at(key).string());
  }
  if (const auto aliases = json.find("aliases")) {
    for (const JsonValue& alias : aliases->items()) machine.aliases.push_back(alias.string());
  }
  machine.threads = 0;
  for (const Roof& roof : machine.memory) machine.threads = std::max(machine.threads, roof.threads);
  if (find_roof(machine.memory, kMainMemory, machine.threads) == nullptr) {
    json.at("memory").refuse(
        fmt::format("expected a {} entry{}", kMainMemory,
                    machine.threads > 0 ? fmt::format(" with threads {}", machine.threads) : ""));
  }
  if (const auto list = json.find("launch")) {
    for (const JsonValue& item : list->items()) {
      machine.launch.push_back({threads_from_json(item), item.at("seconds").non_negative()});
    }
  }
  machine.warnings = warnings_from_json(json);
  return machine;
}

Machine read_machine(const std::filesystem::path& path) {
  const JsonValue json = read_json_file(path);
  return in_context(path.string(), [&] {
    if (!json.has_key("machine")) return machine_from_json(json);
    if (!json.find("machine")) reject("this report was made without roofs, so it holds none");
    return machine_from_json(json.at("machine"));
  });
}

}  // namespace rooftree
