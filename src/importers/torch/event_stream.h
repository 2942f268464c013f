#pragma once

#include <functional>

#include "importers/input.h"

namespace rooftree::torch {

// Readable bytes that follow each event's text, for a parser that reads ahead.
inline constexpr std::size_t kEventPadding = 64;

struct TraceFrame {
  std::string text;  // the document without its events
  bool is_cut_off = false;
};

// Gives `on_event` the text of each object in a Chrome trace's "traceEvents", and its offset in the
// file. Holds a few megabytes at a time.
TraceFrame stream_events(Input& input,
                         const std::function<void(std::string_view, Count)>& on_event);

}  // namespace rooftree::torch
