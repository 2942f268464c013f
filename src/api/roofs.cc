#include "analysis/assessment.h"
#include "api/internals.h"
#include "base/statistics.h"
#include "hub/hub_model.h"
#include "measure/kept_roofs.h"
#include "model/decoder.h"
#include "records/catalogue.h"

namespace rooftree {
namespace {

FloorTime floor_on(const Machine& machine, std::vector<Row> rows) {
  Profile profile;
  profile.threads = machine.threads;
  profile.rows = std::move(rows);
  const Assessment judged = assess(std::move(profile), machine);
  if (!judged.total.floor_seconds) reject("{} has no roof for this work", machine.name);
  return {*judged.total.floor_seconds, judged.main_bound(), judged.total.flops, judged.total.bytes};
}

}  // namespace

Roofs::Roofs(const Cpu& cpu)
    : state_(publicly([&] {
        std::vector<Warning> ignored;
        return std::make_shared<State>(
            State{kept_or_measured_roofs(Internals::of(cpu), false, ignored, no_progress)});
      })) {}

Roofs::Roofs(const std::string& machine)
    : state_(publicly([&] { return std::make_shared<State>(State{find_machine(machine)}); })) {}

std::string Roofs::name() const { return state_->machine.name; }

double Roofs::bytes_per_second() const {
  return find_roof(state_->machine.memory, kMainMemory, state_->machine.threads)->rate;
}

std::optional<double> Roofs::flops_per_second(std::string_view type) const {
  const Roof* roof = find_roof(state_->machine.compute, type, state_->machine.threads);
  return roof != nullptr ? std::optional(roof->rate) : std::nullopt;
}

FloorTime Roofs::floor(const Operator& op, Data data) const {
  const Op& own = Internals::of(op);
  const std::vector reuse(operands_of(own).size(),
                          data == Data::kHot ? cost_of(own).bytes : kUnknownReuse);
  return publicly([&] {
    return floor_on(state_->machine, {{.name = "", .op = own, .calls = 1, .reuse_bytes = reuse}});
  });
}

FloorTime Roofs::floor(const ModelStep& step) const {
  return publicly([&] {
    if (step.context < 1 || step.batch < 1)
      reject("context={} and batch={} must be at least 1", step.context, step.batch);
    Model model = open_any_model(step.model, Purpose::kCount);
    if (!step.weights.empty()) model.weights = parse_element_type(step.weights);
    const Count tokens = step.is_prefill ? step.context : 1;
    const StepShape shape{.batch = step.batch,
                          .tokens = tokens,
                          .position = step.context - tokens,
                          .capacity = step.context,
                          .kv = parse_element_type(step.kv)};
    std::vector<std::size_t> row_of_call;
    return floor_on(state_->machine, rows_of(build_step(model, shape).workload, row_of_call));
  });
}

Timing Roofs::time(const Operator& op, Data data, const std::function<void()>& call,
                   double seconds) const {
  constexpr double kShortestSample = 1e-3;
  constexpr std::size_t kFewestSamples = 5;
  if (!call) throw Error("there is no function to time");
  Timing timing{.samples = {}, .floor = floor(op, data)};
  const auto seconds_of = [&](Count calls) {
    const Stopwatch stopwatch;
    for (Count i = 0; i < calls; ++i) call();
    return stopwatch.seconds();
  };
  call();
  Count calls = 1;
  while (seconds_of(calls) < kShortestSample) calls *= 2;
  for (const Stopwatch all; timing.samples.size() < kFewestSamples || all.seconds() < seconds;)
    timing.samples.push_back(seconds_of(calls) / static_cast<double>(calls));
  timing.seconds = median(timing.samples);
  timing.percent_of_optimal = 100 * timing.floor.seconds / timing.seconds;
  return timing;
}

}  // namespace rooftree
