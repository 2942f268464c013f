#include <simdjson.h>

#include <cmath>
#include <cstdlib>
#include <unordered_map>

#include "base/text.h"
#include "importers/torch/events.h"
#include "ops/spec.h"

namespace rooftree::torch {
namespace {

using simdjson::dom::array;
using simdjson::dom::element;
using simdjson::dom::object;
static_assert(kEventPadding >= simdjson::SIMDJSON_PADDING);

// More shapes than this are mapped again each time, so that memory stays bounded.
constexpr std::size_t kMostRemembered = 1 << 20;
constexpr std::size_t kMostKinds = 200'000;

std::string_view text_of(const std::optional<element>& value) {
  std::string_view text;
  return value && value->get(text) == simdjson::SUCCESS ? text : "";
}

Count integer_of(const std::optional<element>& value) {
  std::int64_t number = 0;
  if (value && value->get(number) == simdjson::SUCCESS) return number;
  double with_point = 0;  // as a tool that rewrites JSON may leave it
  return value && value->get(with_point) == simdjson::SUCCESS && std::abs(with_point) < 0x1p62
             ? std::llround(with_point)
             : 0;
}

// From microseconds.
Count nanoseconds(const std::optional<element>& value, const char* key) {
  double number = 0;
  if (!value || value->get(number) != simdjson::SUCCESS || !(number >= 0 && number < 4e15))
    reject("'{}' is {}; expected microseconds", key, value ? simdjson::minify(*value) : "missing");
  const double whole = std::floor(number);
  return static_cast<Count>(whole) * 1000 + std::llround((number - whole) * 1000);
}

std::vector<element> items_of(const std::optional<element>& value) {
  std::vector<element> items;
  if (array list; value && value->get(list) == simdjson::SUCCESS) {
    for (const element item : list) items.push_back(item);
  }
  return items;
}

void mix(std::uint64_t& hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  hash ^= hash >> 32;
}

void mix(std::uint64_t& hash, const std::optional<element>& value) {
  if (array list; value && value->get(list) == simdjson::SUCCESS) {
    for (const element item : list) mix(hash, std::optional(item));
    mix(hash, ~std::uint64_t{list.size()});
  } else if (value && value->is_string()) {
    mix(hash, std::hash<std::string_view>()(text_of(value)));
  } else {
    mix(hash, static_cast<std::uint64_t>(integer_of(value)) + 1);
  }
}

// The fields of an event and of its "args" that are used, from one pass over each.
struct Fields {
  std::optional<element> phase, category, name, process, thread, start, duration;
  std::optional<element> id, correlation, device, dims, strides, types, values, kernel;

  explicit Fields(object event) {
    for (const auto [key, value] : event) {
      // clang-format off
      if (key == "ph") phase = value;
      else if (key == "cat") category = value;
      else if (key == "name") name = value;
      else if (key == "pid") process = value;
      else if (key == "tid") thread = value;
      else if (key == "ts") start = value;
      else if (key == "dur") duration = value;
      else if (object arguments; key == "args" && value.get(arguments) == simdjson::SUCCESS) read(arguments);
      // clang-format on
    }
  }

  void read(object arguments) {
    for (const auto [key, value] : arguments) {
      // clang-format off
      if (key == "External id" || key == "external id") id = value;
      else if (key == "correlation") correlation = value;
      else if (key == "device") device = value;
      else if (key == "kernel") kernel = value;
      else if (key == "Input Dims" || key == "Input dims") dims = value;
      else if (key == "Input Strides") strides = value;
      else if (key == "Input type") types = value;
      else if (key == "Concrete Inputs") values = value;
      // clang-format on
    }
  }

  Call call() const {
    const auto counts = [](element list) {
      std::vector<Count> sizes;
      for (const element size : items_of(list)) sizes.push_back(integer_of(size));
      return sizes;
    };
    Call result{std::string(text_of(name)), {}};
    const std::vector<element> all_strides = items_of(strides);
    const std::vector<element> all_types = items_of(types);
    const std::vector<element> all_values = items_of(values);
    for (const element shape : items_of(dims)) {
      const std::size_t i = result.arguments.size();
      Argument& argument = result.arguments.emplace_back();
      for (const element part : items_of(shape)) {
        if (part.is_array()) argument.list.push_back(counts(part));
      }
      if (!argument.list.empty()) continue;
      argument.dims = counts(shape);
      if (i < all_strides.size()) argument.strides = counts(all_strides[i]);
      if (i < all_types.size()) argument.type = type_named(text_of(all_types[i]));
      if (i < all_values.size()) argument.value = text_of(all_values[i]);
    }
    return result;
  }
};

class Reader {
 public:
  void add(std::string_view text) {
    // Python's frames are most of many traces, and their names may not be valid JSON.
    constexpr std::size_t kCategoryWithin = 96;
    if (text.substr(0, kCategoryWithin).find("\"python_function\"") != std::string_view::npos)
      return;
    object event;
    if (const auto error = parser_.parse(text.data(), text.size(), false).get(event))
      reject("is not valid JSON: {}", simdjson::error_message(error));
    const Fields fields(event);
    if (text_of(fields.phase) != "X") return;
    const std::string category = lower_case(text_of(fields.category));
    const std::string_view name = text_of(fields.name);
    if (name.starts_with("ProfilerStep#")) {
      events_.profiler_steps += category.starts_with("gpu") ? 0 : 1;
    } else if (category == "cpu_op" || category == "operator") {
      const Count start = nanoseconds(fields.start, "ts");
      events_.operators.push_back({start, start + nanoseconds(fields.duration, "dur"),
                                   integer_of(fields.id), thread_of(fields), kind_of(fields)});
    } else if (category == "cuda_runtime" || category == "cuda_driver" || category == "runtime") {
      add_launch(fields);
    } else if (category == "user_annotation") {
      if (auto work = parse_step_annotation(name)) {
        const Count start = nanoseconds(fields.start, "ts");
        events_.steps.push_back(
            {start, start + nanoseconds(fields.duration, "dur"), 0, *std::move(work)});
      }
    } else if (category == "kernel" || category.ends_with("memcpy") ||
               category.ends_with("memset")) {
      const Count start = nanoseconds(fields.start, "ts");
      events_.device_work.push_back(
          {integer_of(fields.correlation), start, start + nanoseconds(fields.duration, "dur"),
           static_cast<std::int32_t>(integer_of(fields.device)), events_.number_of(name)});
    }
  }

  Events take() { return std::move(events_); }

 private:
  void add_launch(const Fields& fields) {
    const LaunchEvent& launch = events_.launches.emplace_back(LaunchEvent{
        integer_of(fields.correlation), nanoseconds(fields.start, "ts"), integer_of(fields.id),
        thread_of(fields), 0, LaunchEvent::type_of(text_of(fields.name))});
    if (launch.type == LaunchEvent::kBeginCapture) is_capturing_ = true;
    if (launch.type == LaunchEvent::kEndCapture) is_capturing_ = false;
    if (is_capturing_ && !text_of(fields.kernel).empty())
      events_.launched_names[launch.correlation] = events_.number_of(text_of(fields.kernel));
  }

  std::int32_t thread_of(const Fields& fields) {
    std::uint64_t hash = 0;
    mix(hash, fields.process);
    mix(hash, fields.thread);
    return threads_.try_emplace(hash, threads_.size()).first->second;
  }

  std::int32_t kind_of(const Fields& fields) {
    events_.has_shapes = events_.has_shapes || fields.dims;
    const std::string_view name = text_of(fields.name);
    std::uint64_t hash = std::hash<std::string_view>()(name);
    const auto [priced, is_new_name] = priced_names_.try_emplace(hash);
    if (is_new_name) priced->second = is_priced(name);
    const bool is_list = name == "aten::cat";
    if (priced->second) {
      for (const auto* part : {&fields.dims, &fields.strides, &fields.types, &fields.values})
        mix(hash, *part);
      if (is_list) mix(hash, static_cast<std::uint64_t>(usual_type_));
    }
    if (!is_list) note_type(fields);
    if (const auto known = kinds_by_input_.find(hash); known != kinds_by_input_.end())
      return known->second;

    Kind kind{std::string(name), map_call(fields.call(), usual_type_), priced->second,
              is_bookkeeping(name)};
    const auto [entry, is_new] = kinds_by_spec_.try_emplace(
        fmt::format("{} {} {}", name, spec_of(kind.mapped.op), static_cast<int>(kind.mapped.doubt)),
        kinds_by_spec_.size());
    if (is_new) events_.kinds.push_back(std::move(kind));
    if (events_.kinds.size() > kMostKinds)
      reject("the trace has more than {} different shapes, which is the limit", kMostKinds);
    if (kinds_by_input_.size() < kMostRemembered) kinds_by_input_[hash] = entry->second;
    return entry->second;
  }

  // The tensors of a list most likely have the type of the last floats that were worked on.
  void note_type(const Fields& fields) {
    element first;
    if (!fields.types || fields.types->at(0).get(first) != simdjson::SUCCESS) return;
    if (const auto type = type_named(text_of(first)); type && is_float(*type)) usual_type_ = *type;
  }

  simdjson::dom::parser parser_;
  Events events_;
  bool is_capturing_ = false;
  ElementType usual_type_ = ElementType::kF32;
  std::unordered_map<std::uint64_t, std::int32_t> threads_, kinds_by_input_;
  std::unordered_map<std::uint64_t, bool> priced_names_;
  std::unordered_map<std::string, std::int32_t> kinds_by_spec_;
};

}  // namespace

Events read_events(Input& input) {
  Reader reader;
  TraceFrame frame = stream_events(input, [&](std::string_view text, Count offset) {
    try {
      reader.add(text);
    } catch (const InputError& error) {
      reject("the event at byte {}: {}", offset, error.what());
    }
  });
  Events events = reader.take();
  events.frame = std::move(frame);
  return events;
}

}  // namespace rooftree::torch
