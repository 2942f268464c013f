// The pages that show an assessment.
#pragma once

#include "report/page.h"
#include "report/report.h"

namespace rooftree {

inline constexpr std::size_t kMostGroups = 10;  // operator lines on a screen

// A timed step: the answer, the operators with the most time to gain, and the next thing to do.
Page first_screen(const Assessment& assessment, const Detail& detail);
// A step whose operators were only counted: its floor, its memory and its limits.
Page floor_screen(const Assessment& assessment, const Detail& detail);
// One line for each quant, KV cache type and machine that `floor` compared.
Page choices_page(const Series& choices);
// One line for each layout of a model on several devices, the fastest first.
Page layouts_page(const Series& steps);
// One line for each shape, kernel and tuning that `bench` timed.
Page bench_sweep_screen(const Assessment& assessment, const Detail& detail);
// Whichever of those three fits, followed by the explanation if it is asked for.
Page page_of(const Assessment& assessment, const Detail& detail);
// The same page with its charts and a table of every row.
Page illustrated_page_of(const Assessment& assessment, const Detail& detail);

// The arithmetic behind each row.
Page explanation(const Assessment& assessment);
// Empty except for a model that is divided between GPUs and their host.
Page offload_page(const Assessment& assessment);
// Communication, pipelining and the traced ranks. Empty for one device.
Section layout_section(const Assessment& assessment);
// Empty except for a step that verifies drafts.
Page speculation_page(const Assessment& assessment);

// The steps of one recording or file, each with its operators' times. The first is the main one.
std::string render_steps(const Series& steps, Format format, const Detail& detail);

}  // namespace rooftree
