#include "report/charts/labels.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace rooftree::charts {

bool LabelPlacer::is_free(const Box& box) const {
  return frame_.holds(box) && std::none_of(blocked_.begin(), blocked_.end(),
                                           [&](const Box& other) { return box.overlaps(other); });
}

bool LabelPlacer::take(const Box& box) {
  if (!is_free(box)) return false;
  block(box);
  texts_.push_back(box);
  return true;
}

bool LabelPlacer::label(Svg& svg, double x, double y, double radius, const std::string& text) {
  const Box own{x - radius, y - radius, x + radius, y + radius};
  std::vector<Box> others = blocked_;
  std::erase_if(others, [&](const Box& box) { return box.overlaps(own); });
  return place(svg, x, y, radius, text, others) || place(svg, x, y, radius, text, texts_);
}

bool LabelPlacer::place(Svg& svg, double x, double y, double radius, const std::string& text,
                        const std::vector<Box>& obstacles) {
  const double width = text_width(text);
  constexpr double kHalfHeight = kLineHeight / 2 + 1;
  for (const double gap : {4.0, 20.0, 38.0, 60.0, 85.0, 115.0}) {
    for (const double degrees : {0, 180, 30, -30, 150, -150, 60, -60, 120, -120, 90, -90}) {
      const double dx = std::cos(degrees * std::numbers::pi / 180);
      const double dy = std::sin(degrees * std::numbers::pi / 180);
      const double end_x = x + dx * (radius + gap);
      const double end_y = y + dy * (radius + gap);
      const bool is_upright = std::abs(degrees) == 90;
      const double left = is_upright ? end_x - width / 2 : dx > 0 ? end_x + 2 : end_x - width - 2;
      const double middle = end_y + (is_upright ? dy * kHalfHeight : 0);
      std::vector<Box> leader;
      for (double along = radius; gap > 4 && along < radius + gap - 2; along += 3)
        leader.push_back(
            {x + dx * along - 1, y + dy * along - 1, x + dx * along + 1, y + dy * along + 1});
      const auto is_hindered = [&](const Box& part) {
        return std::any_of(obstacles.begin(), obstacles.end(),
                           [&](const Box& other) { return part.overlaps(other); });
      };
      if (std::any_of(leader.begin(), leader.end(), is_hindered) ||
          !take({left, middle - kHalfHeight, left + width, middle + kHalfHeight}))
        continue;
      if (!leader.empty())
        svg.line(x + dx * radius * 0.7, y + dy * radius * 0.7, end_x, end_y, "leader");
      blocked_.insert(blocked_.end(), leader.begin(), leader.end());
      svg.text(left, middle, text, Svg::kStart, "label");
      return true;
    }
  }
  return false;
}

std::vector<double> spread_apart(std::vector<double> heights, double top) {
  std::vector<std::size_t> order(heights.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return heights[a] < heights[b]; });
  for (const std::size_t index : order) {
    heights[index] = std::max(heights[index], top);
    top = heights[index] + kLineHeight + 1;
  }
  return heights;
}

}  // namespace rooftree::charts
