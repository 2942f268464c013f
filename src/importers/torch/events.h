#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>

#include "base/error.h"
#include "importers/serving/step_work.h"
#include "importers/torch/call.h"
#include "importers/torch/event_stream.h"

// What matters in a trace, small enough to hold for millions of events. Times are nanoseconds.
namespace rooftree::torch {

// An operator at one shape.
struct Kind {
  std::string name;
  Mapped mapped;
  bool is_priced = false;  // by its name, whether or not this shape could be counted
  bool is_bookkeeping = false;
};

struct OperatorEvent {
  Count start = 0;
  Count end = 0;
  Count id = 0;  // the profiler's "External id"
  std::int32_t thread = 0;
  std::int32_t kind = 0;
};

// A call to the CUDA or HIP runtime.
struct LaunchEvent {
  enum Type : std::int8_t { kOther, kWork, kGraph, kBeginCapture, kEndCapture };
  static Type type_of(std::string_view function);

  Count correlation = 0;
  Count start = 0;
  Count operator_id = 0;
  std::int32_t thread = 0;
  std::int16_t process = 0;
  Type type = kOther;
};

// A serving engine's annotation of a step, on the host.
struct StepMark {
  Count start = 0;
  Count end = 0;
  std::int16_t process = 0;
  StepWork work;
};

// A kernel, memset or copy.
struct DeviceEvent {
  Count correlation = 0;
  Count start = 0;
  Count end = 0;
  std::int32_t device = 0;
  std::int32_t name = 0;
};

struct Events {
  std::deque<Kind> kinds;
  std::vector<std::string> device_names;  // of DeviceEvent
  std::deque<OperatorEvent> operators;
  std::deque<LaunchEvent> launches;
  std::deque<DeviceEvent> device_work;
  std::deque<StepMark> steps;
  // By correlation: which of `device_names` a launch names. Only ROCm's launches name any.
  std::unordered_map<Count, std::int32_t> launched_names;
  Count profiler_steps = 0;
  bool has_shapes = false;
  TraceFrame frame;

  // Its index in `device_names`. Throws InputError past the limit.
  std::int32_t number_of(std::string_view device_name);

 private:
  std::unordered_map<std::uint64_t, std::int32_t> numbers_;
};

Events read_events(Input& input);

}  // namespace rooftree::torch
