#pragma once

#include <functional>

#include "report/charts/svg.h"

namespace rooftree::charts {

// Takes values from `low` to `high`, both above 0, to pixels from `from` to `to`.
struct LogAxis {
  double low = 1;
  double high = 10;
  double from = 0;
  double to = 1;

  double operator()(double value) const;
  // Round values in the range, at least `spacing` pixels apart.
  std::vector<double> ticks(double spacing) const;
};

// "0.01", "20", "5k", "1G".
std::string tick_text(double value);

struct AxisLabels {
  std::string title;
  std::vector<double> ticks;
  std::function<std::string(double)> text = tick_text;
};

// The grid, the frame, and the labels outside it.
void draw_axes(Svg& svg, const LogAxis& x, const AxisLabels& below, const LogAxis& y,
               const AxisLabels& beside);

}  // namespace rooftree::charts
