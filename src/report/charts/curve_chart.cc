#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/charts/axes.h"
#include "report/charts/charts.h"

namespace rooftree::charts {

std::string curve_chart(const std::vector<std::string>& heading, const std::string& x_title,
                        const std::vector<Curve>& curves, Spacing spacing,
                        std::string_view crossed_out, const std::string& y_title) {
  // Powers lie evenly on a logarithmic axis.
  constexpr double kBase = 1.3;
  const bool is_linear = spacing == Spacing::kLinear;
  const auto place_of = [&](double value) { return is_linear ? std::pow(kBase, value) : value; };
  std::set<double> xs;
  std::set<double> ys;
  for (const Curve& curve : curves) {
    for (const Curve::Point& point : curve.points) {
      xs.insert(place_of(point.x));
      ys.insert(point.tokens_per_second);
    }
  }
  if (std::none_of(curves.begin(), curves.end(),
                   [](const Curve& curve) { return curve.points.size() > 1; }))
    return "";

  Svg svg;
  const double top = draw_heading(svg, heading) + 6;
  const LogAxis x{*xs.begin() / 1.3, *xs.rbegin() * 1.3, 78, kWidth - 30};
  const LogAxis y{*ys.begin() / 1.7, *ys.rbegin() * 1.7, top + 360, top};
  const auto count_text = [&](double value) {
    const Count count = std::llround(is_linear ? std::log(value) / std::log(kBase) : value);
    return count > 0 && count % kKiB == 0 ? fmt::format("{}k", count / kKiB)
                                          : std::to_string(count);
  };
  draw_axes(svg, x,
            spacing == Spacing::kRates ? AxisLabels{x_title, x.ticks(50)}
                                       : AxisLabels{x_title, {xs.begin(), xs.end()}, count_text},
            y, {y_title, y.ticks(30)});
  std::vector<LegendEntry> legend;
  bool has_crosses = false;
  for (Curve curve : curves) {
    std::stable_sort(curve.points.begin(), curve.points.end(),
                     [](const auto& a, const auto& b) { return a.x < b.x; });
    std::vector<std::pair<double, double>> path;
    for (const Curve::Point& point : curve.points)
      path.emplace_back(x(place_of(point.x)), y(point.tokens_per_second));
    svg.path(path, fmt::format("curve s{}{}", curve.series % kSeriesStyles,
                               curve.is_floor ? " dashed" : ""));
    for (std::size_t i = 0; i < path.size(); ++i) {
      svg.begin_tip(curve.points[i].tip);
      svg.marker(path[i].first, path[i].second, 4.5, curve.series, curve.is_floor);
      if (!curve.points[i].has_verdict) {
        cross_out(svg, path[i].first, path[i].second, 4.5);
        has_crosses = true;
      }
      svg.end_tip();
    }
    legend.push_back({shortened(printable(curve.name), 46), curve.series, curve.is_floor});
  }
  if (has_crosses) legend.push_back({std::string(crossed_out.empty() ? kCrossedOut : crossed_out)});
  return svg.finish(draw_legend(svg, legend, x.from, y.from + 60) - 4,
                    "Tokens per second against " + x_title);
}

}  // namespace rooftree::charts
