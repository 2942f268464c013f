#pragma once

#include <optional>

#include "report/charts/svg.h"

namespace rooftree::charts {

// Finds places for text within a frame, where it covers no other text and no marker.
class LabelPlacer {
 public:
  explicit LabelPlacer(const Box& frame) : frame_(frame) {}

  void block(const Box& box) { blocked_.push_back(box); }
  // Blocks the box, if it is free.
  bool take(const Box& box);
  // Draws `text` as near to the marker as there is room, with a leader if that is not next to it.
  // False if there is none.
  bool label(Svg& svg, double x, double y, double radius, const std::string& text);

 private:
  // The leader crosses none of `obstacles`.
  bool place(Svg& svg, double x, double y, double radius, const std::string& text,
             const std::vector<Box>& obstacles);
  bool is_free(const Box& box) const;

  Box frame_;
  std::vector<Box> blocked_;
  std::vector<Box> texts_;
};

// Moves the lines at these heights as little as keeps them apart, and from `top` down. They keep
// their order.
std::vector<double> spread_apart(std::vector<double> heights, double top);

}  // namespace rooftree::charts
