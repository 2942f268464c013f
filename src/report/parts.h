#pragma once

#include <set>

#include "report/page.h"
#include "report/report.h"

// The pieces that reports are made of.
namespace rooftree {

// The answer, the groups with the most time to gain, and the next step.
Page first_screen(const Assessment& assessment, const Detail& detail);

// The same for a step whose operators were only counted: the floor, and where its limits lie.
Page floor_screen(const Assessment& assessment, const Detail& detail);

// One line for each shape, kernel and tuning that `bench` timed.
Page bench_sweep_screen(const Assessment& assessment, const Detail& detail);

// One of those, and the explanation if it is asked for.
Page page_of(const Assessment& assessment, const Detail& detail);

// The same with its charts, and a table of every row.
Page illustrated_page_of(const Assessment& assessment, const Detail& detail);

// What to do about the gap, and what Rooftree's own kernels make of it.
Page next_steps(const Assessment& assessment);

// Steps of one recording or file, each with its rows' times. The first is the main one.
std::string render_steps(const Series& steps, Format format, const Detail& detail);

// "decode, context 512", or the profile's label.
std::string step_title(const Profile& profile);
// Its first part.
std::string phase_title(const Profile& profile);

// Nothing, and null, but for a verify step.
Page speculation_page(const Assessment& assessment);
JsonOutput speculation_to_json(const Assessment& assessment);
// "1.85x".
std::string format_speedup(double ratio);

// Closer than this, the gap is within what the roofs themselves vary.
inline constexpr double kNothingToGainPercent = 90;
// Of a name within a sentence.
inline constexpr std::size_t kNameWidth = 60;
inline constexpr std::size_t kMostGroups = 10;  // on either screen

// Only the roofs that some row was held to.
std::set<std::string> names_of_roofs_used(const Assessment& assessment);
Paragraph roofs_used(const Assessment& assessment);
// The engine, the model or the buffers' state, and the device.
Paragraph subject_of(const Profile& profile);
// FLOP/s where they bind, and otherwise bytes.
std::string rate_cell(const Totals& totals, const std::optional<Floor>& floor);
// "2 x NVIDIA H200", or a processor and its threads.
std::string device_label(const Profile& profile);

// Every row with its counts and rates, for people and for CSV.
Table wide_table(const Assessment& assessment);
// The same without the sum, longest first, and with the figures before the long texts.
Table sortable_table(const Assessment& assessment);
Table csv_table(const Assessment& assessment);

Page explanation(const Assessment& assessment);

JsonOutput to_json(const Assessment& assessment);
JsonOutput to_json(const Totals& totals, std::optional<double> best_seconds);

Section warnings_section(const std::vector<Warning>& warnings);

// As text, Markdown or HTML.
std::string render_page(const Page& page, Format format);

// "FLOP/s", or "OP/s" for integers.
std::string format_compute_rate(const Roof& roof, double rate);
// The bound, with the level where a cache sets it: "memory (L2)".
std::string bound_label(const Floor& floor);
// "37%", "0.4%", or nothing.
std::string format_percent(std::optional<double> percent);
// "a 1.00 kB, b 2.00 kB".
std::string list_bytes(const NamedCounts& counts);

// A CSV cell that reads back as the same value; empty if unknown.
template <class T>
std::string exact(const std::optional<T>& value) {
  return value ? fmt::format("{}", *value) : "";
}

}  // namespace rooftree
