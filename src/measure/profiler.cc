#include "measure/profiler.h"

#include "base/format.h"
#include "measure/timing.h"
#include "measure/verify.h"

namespace rooftree {
namespace {

// Input values that the reference may read per row: about 30 ms and 1 s of work.
constexpr Count kStepVerifyBudget = Count{1} << 22;
constexpr Count kOperatorVerifyBudget = Count{1} << 28;
// Cold buffers come round again after this many times the caches' size.
constexpr Count kColdCacheMultiple = 8;

// Copies of an operator's buffers that push each other out of the caches.
Count cold_replicas(const Op& op, const DeviceDescription& device, CacheState cache) {
  if (cache != CacheState::kCold) return 1;
  return std::max<Count>(1, ceil_div(kColdCacheMultiple * device.cache_bytes(),
                                     std::max<Count>(1, cost_of(op).bytes)));
}

// Fewer, where the operator touches so little of its buffers that the copies would fill memory.
Count affordable_replicas(const Workload& workload, const Device& device, CacheState cache) {
  const Count most_bytes = std::min(4 * kColdCacheMultiple * device.description().cache_bytes(),
                                    device.available_bytes() / 2);
  return std::min(
      cold_replicas(workload.calls.front().op, device.description(), cache),
      std::max<Count>(1,
                      most_bytes / buffer_bytes(workload.buffers, device.description()).total()));
}

void warn_if_not_cold(const DeviceDescription& device, Count replicas, Profile& profile) {
  const Count touched = product(replicas, cost_of(profile.rows.front().op).bytes);
  if (touched > device.cache_bytes()) return;
  profile.cache_state = "hot";
  profile.warnings.push_back(
      {"cache_resident",
       fmt::format("The buffers are too large to rotate past the caches. The {} that is touched "
                   "stays in cache, so its floor uses that cache's bandwidth.",
                   format_bytes(touched))});
}

Profile profile_of(const Workload& workload, const DeviceDescription& device, CacheState cache,
                   Count replicas, std::vector<std::size_t>& row_of_call) {
  Profile profile;
  profile.engine = "Rooftree";
  profile.device = device.name;
  profile.threads = device.threads;
  profile.cache_state = cache == CacheState::kSteady ? "steady"
                        : cache == CacheState::kCold ? "cold"
                                                     : "hot";
  profile.rows = rows_of(workload, row_of_call);
  for (Row& row : profile.rows) {
    for (Count& distance : row.reuse_bytes) distance = product(distance, replicas);
  }
  return profile;
}

void add_plans(const PlannedStep& step, const DeviceDescription& device,
               const std::vector<std::size_t>& row_of_call, Profile& profile) {
  for (std::size_t call = 0; call < step.plans.size(); ++call) {
    Row& row = profile.rows[row_of_call[call]];
    if (row.kernel) continue;
    const Plan& plan = step.plans[call];
    row.kernel = plan.kernel;
    row.scratch.emplace();
    for (const Region& region : plan.regions)
      row.scratch->regions.emplace_back(region.name, region.bytes);
    for (const Stage& stage : plan.stages)
      row.stage_traffic.emplace_back(stage.name, stage.traffic_bytes);
    for (const Setting& setting : plan.settings)
      row.settings.emplace_back(setting.name, setting.value);
    for (const Dispatch& one : plan.dispatches)
      row.launches.push_back(
          {one.kernel, one.groups, one.threads, one.fixed_bytes, one.dynamic_bytes});
  }
  const BufferBytes bytes = buffer_bytes(step.workload.buffers, device);
  profile.planned_memory = {{"weights", bytes.weights},
                            {"kv_cache", bytes.kv_cache},
                            {"activations", bytes.activations},
                            {"scratch", step.scratch_extent()}};
}

// One pass of the step, in which each row's first call is checked on the data that it really gets.
void verify_rows(const Step& step, const std::vector<std::size_t>& row_of_call, Profile& profile,
                 const Progress& progress) {
  const std::size_t calls = row_of_call.size();
  for (std::size_t call = 0; call < calls; ++call) {
    progress("verifying", static_cast<double>(call) / static_cast<double>(calls));
    Row& row = profile.rows[row_of_call[call]];
    if (row.verification) {
      step.run_call(call);
      continue;
    }
    const CallCheck check =
        verify_call(step, call, calls == 1 ? kOperatorVerifyBudget : kStepVerifyBudget);
    row.verification = check.verification;
    row.scratch->measured_bytes = check.scratch_touched_bytes;
  }
}

}  // namespace

Profile plan_profile(const PlannedStep& step, const DeviceDescription& device, CacheState cache) {
  std::vector<std::size_t> row_of_call;
  Profile profile =
      profile_of(step.workload, device, cache,
                 cold_replicas(step.workload.calls.front().op, device, cache), row_of_call);
  add_plans(step, device, row_of_call, profile);
  return profile;
}

Profile refused_profile(const Op& op, const Refusal& refusal, const DeviceDescription& device,
                        CacheState cache) {
  const Count replicas = cold_replicas(op, device, cache);
  std::vector<std::size_t> row_of_call;
  Profile profile = profile_of(workload_of(op), device, cache, replicas, row_of_call);
  profile.rows.front().refusal = refusal.reason;
  return profile;
}

Profile run_profile(PlannedStep planned, Device& device, const InstructionSet& set,
                    const RunOptions& options, const Progress& progress) {
  const DeviceDescription& description = device.description();
  const Count replicas = affordable_replicas(planned.workload, device, options.cache);
  std::vector<std::size_t> row_of_call;
  Profile profile = profile_of(planned.workload, description, options.cache, replicas, row_of_call);
  profile.isa = description.gpu ? description.gpu->api : set.name;
  if (options.cache == CacheState::kCold) warn_if_not_cold(description, replicas, profile);
  add_plans(planned, description, row_of_call, profile);

  BufferSet buffers(device, planned.workload.buffers, replicas, planned.is_for_plugin());
  fill_buffers(buffers, {.source = options.weights}, progress);
  const Count operand_bytes = device.active();
  device.reset_peak();
  Step step(std::move(planned), buffers, *set.kernels);
  if (options.verifies) verify_rows(step, row_of_call, profile, progress);
  if (options.verifies && description.gpu && description.gpu->is_cuda() && row_of_call.size() > 1)
    require_same_in_replay(step);
  if (row_of_call.size() == 1 && !step.plan(0).plugin)
    profile.rows.front().scratch->allocator_peak_bytes = device.peak() - operand_bytes;

  std::optional<ConditionProbe> probe;
  if (auto* cpu = dynamic_cast<CpuDevice*>(&device))
    options.probes_roofs ? probe.emplace(*cpu, buffers.memory()) : probe.emplace(*cpu);
  const auto between = [&] {
    if (probe) probe->sample();
  };
  time_step(step, row_of_call, options.repeats, between, progress, profile);
  if (probe) profile.conditions = std::move(*probe).finish(options.fewest_probes);
  return profile;
}

}  // namespace rooftree
