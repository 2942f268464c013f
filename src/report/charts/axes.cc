#include "report/charts/axes.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace rooftree::charts {

double LogAxis::operator()(double value) const {
  return std::lerp(from, to, (std::log(value) - std::log(low)) / (std::log(high) - std::log(low)));
}

std::vector<double> LogAxis::ticks(double spacing) const {
  const double decade = std::abs((*this)(10) - (*this)(1));
  const int stride = static_cast<int>(std::ceil(spacing / decade));
  const std::vector<double> digits =
      decade * std::log10(2.0) >= spacing ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0};
  std::vector<double> values;
  for (int power = static_cast<int>(std::floor(std::log10(low))); power <= std::log10(high);
       ++power) {
    for (const double digit : digits) {
      const double value = digit * std::pow(10.0, power);
      if (power % stride == 0 && value >= low && value <= high) values.push_back(value);
    }
  }
  return values;
}

std::string tick_text(double value) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) value /= 1000;
  return fmt::format("{:.3g}{}", value, kPrefixes.at(prefix));
}

void draw_axes(Svg& svg, const LogAxis& x, const AxisLabels& below, const LogAxis& y,
               const AxisLabels& beside) {
  double free_from = 0;
  for (const double tick : below.ticks) {
    const std::string text = below.text(tick);
    if (x(tick) - text_width(text) / 2 < free_from) continue;
    free_from = x(tick) + text_width(text) / 2 + 8;
    svg.line(x(tick), y.from, x(tick), y.to, "grid");
    svg.text(x(tick), y.from + 16, text, Svg::kMiddle, "soft");
  }
  for (const double tick : beside.ticks) {
    svg.line(x.from, y(tick), x.to, y(tick), "grid");
    svg.text(x.from - 7, y(tick), beside.text(tick), Svg::kEnd, "soft");
  }
  svg.rectangle({x.from, y.to, x.to, y.from}, "frame");
  svg.text((x.from + x.to) / 2, y.from + 36, below.title, Svg::kMiddle);
  svg.text(14, (y.from + y.to) / 2, beside.title, Svg::kMiddle, "", -90);
}

}  // namespace rooftree::charts
