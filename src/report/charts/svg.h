#pragma once

#include <string>
#include <vector>

// What the charts are drawn with. Lengths are pixels, with y downwards.
namespace rooftree::charts {

inline constexpr double kWidth = 960;
// Text is monospaced, so that its size is known without the font.
inline constexpr double kLineHeight = 15;
double text_width(std::string_view text);

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  bool overlaps(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
  bool holds(const Box& other) const {
    return left <= other.left && other.right <= right && top <= other.top && other.bottom <= bottom;
  }
};

// Each series has a shape as well as a colour, so that neither is needed to tell them apart.
inline constexpr int kSeriesStyles = 6;

class Svg {
 public:
  // `style` is a class of the style sheet.
  void line(double x1, double y1, double x2, double y2, std::string_view style);
  void path(const std::vector<std::pair<double, double>>& points, std::string_view style);
  void rectangle(const Box& box, std::string_view style);
  enum Anchor { kStart, kMiddle, kEnd };
  // `y` is the middle of the line. The text is turned about that point, clockwise.
  void text(double x, double y, std::string_view words, Anchor anchor = kStart,
            std::string_view style = "", double degrees = 0);
  void marker(double x, double y, double radius, int series, bool is_hollow = false);
  // What is drawn until end_tip() shows these lines when it is pointed at.
  void begin_tip(const std::vector<std::string>& lines);
  void end_tip() { body_ += "</g>\n"; }

  // A whole element, with its style sheet, for light and dark.
  std::string finish(double height, std::string_view description) const;

 private:
  std::string body_;
};

// A row of markers with their meanings, which wraps. Returns the y of the line after it.
struct LegendEntry {
  std::string text;
  int series = -1;  // no marker
  bool is_hollow = false;
};
double draw_legend(Svg& svg, const std::vector<LegendEntry>& entries, double left, double y);

}  // namespace rooftree::charts
