#include "tasks/measure/callable.h"

#include "device/device.h"
#include "measure/sampling.h"
#include "ops/spec.h"
#include "tasks/floor/plan.h"

namespace rooftree {

Assessment time_callable(const CallableRequest& request) {
  if (!request.call) reject("there is no function to time");
  const auto run = [&](Count calls) {
    const Stopwatch stopwatch;
    for (Count i = 0; i < calls; ++i) request.call();
    return stopwatch.seconds() / static_cast<double>(calls);
  };
  return assess_operator(request.op, request.is_hot, request.machine,
                         sample_calls(run, request.seconds));
}

std::vector<double> sample_calls(const std::function<double(Count)>& run, double seconds) {
  run(1);  // The first call may load or allocate.
  const SampleSize size = calibrate_sample(run);
  const Sampling sampling{.seconds = seconds > 0 ? seconds : 0, .fewest = 5, .most = 10'000'000};
  std::vector<double> samples(sampling.samples_for(size.seconds()));
  for (double& sample : samples) sample = run(size.calls);
  return samples;
}

Assessment assess_times(const TimesRequest& request, const Progress& progress) {
  const Target target = resolve_target(request.place, MissingRoofs::kMeasure, progress);
  Profile profile =
      assess_operator(request.op, request.is_hot, *target.machine, request.samples).profile;
  profile.command = "analyze";
  profile.source = ProfileSource::kImportedFile;
  profile.engine = request.name;
  profile.label = spec_of(request.op);
  profile.threads = target.threads;
  return assess(std::move(profile), target.machine);
}

}  // namespace rooftree
