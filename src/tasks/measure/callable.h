#pragma once

#include <functional>

#include "analysis/assessment.h"
#include "tasks/place.h"

namespace rooftree {

// The caller's own implementation of an operator.
struct CallableRequest {
  Op op;
  std::function<void()> call;  // does the work once, and has finished when it returns
  Machine machine;
  bool is_hot = false;
  double seconds = 1;  // for all the samples together
};

Assessment time_callable(const CallableRequest& request);

// The seconds of one call, from samples that together take about `seconds`. `run` makes so many
// calls, and returns the mean of their seconds.
std::vector<double> sample_calls(const std::function<double(Count)>& run, double seconds);

// Times that were taken of another program's implementation of `op`.
struct TimesRequest {
  Op op;
  std::string name;
  Place place;
  bool is_hot = false;
  std::vector<double> samples = {};
};

Assessment assess_times(const TimesRequest& request, const Progress& progress);

}  // namespace rooftree
