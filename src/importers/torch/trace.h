// From the events of a trace, whichever profiler wrote them, to profiles.
#pragma once

#include "importers/formats.h"
#include "importers/torch/events.h"

namespace rooftree::torch {

// What a trace says outside its events.
struct TraceHeader {
  std::string engine = "PyTorch";
  std::string host = {};
  std::optional<Count> rank = {};
  Count world_size = 1;
  std::map<Count, CardProperties> cards = {};
  // Otherwise, work without a recorded launch is taken to be from before the recording.
  bool counts_unlaunched = false;
  std::vector<Warning> warnings = {};
};

// For each device: each kind of step of a serving engine, or else all of its work. Without a
// device, the operators' own times.
std::vector<Imported> import_events(Events& events, const TraceHeader& header,
                                    const TraceOptions& options);

}  // namespace rooftree::torch
