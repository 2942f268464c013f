#pragma once

#include <set>

#include "analysis/assessment.h"

// Each chart is one SVG element, or empty if there is nothing to draw.
namespace rooftree::charts {

// An operator, a group of them, or a whole run.
struct Item {
  std::string name;
  Totals totals;
  std::string bound = {};
  std::vector<std::string> notes = {};  // for its tip
  bool is_labelled = true;
  // The bytes that its memory roof must carry. Those that stay in a nearer cache are left out.
  Count roof_bytes = 0;
};

// Its name, notes and figures.
std::vector<std::string> tip_of(const Item& item);

// Items without times are drawn at their floors. Earlier items get their labels first, and `used`
// names the roofs that set a floor.
std::string roofline_chart(const std::vector<std::string>& heading,
                           const std::optional<Roofline>& roofline,
                           const std::set<std::string>& used, const std::vector<Item>& items);

// Each item's time against its floor, in order.
std::string bar_chart(const std::vector<std::string>& heading, const std::vector<Item>& items);

struct Rate {
  std::string name;
  double tokens_per_second = 0;
  std::string note;
  bool fits = true;
};

// A bar for each of the first 64, in order.
std::string rate_chart(const std::vector<std::string>& heading, std::vector<Rate> rates);

struct Curve {
  struct Point {
    double x = 0;
    double tokens_per_second = 0;
    std::vector<std::string> tip;
    bool has_verdict = true;
  };
  std::string name;
  int series = 0;
  bool is_floor = false;
  std::vector<Point> points = {};
};

// Of x. The first two are for counts, and mark each one; a linear axis is for up to a thousand.
enum class Spacing { kLogarithmic, kLinear, kRates };

// `crossed_out` explains the points without a verdict, in place of kCrossedOut.
std::string curve_chart(const std::vector<std::string>& heading, const std::string& x_title,
                        const std::vector<Curve>& curves, Spacing spacing = Spacing::kLogarithmic,
                        std::string_view crossed_out = {},
                        const std::string& y_title = "tokens per second");

class Svg;
// Crosses out a marker whose floor is known not to describe its run. The legend then needs the
// text.
void cross_out(Svg& svg, double x, double y, double radius);
inline constexpr std::string_view kCrossedOut = "Crossed out: the floor does not apply.";
// Returns the y below it.
double draw_heading(Svg& svg, const std::vector<std::string>& heading);

}  // namespace rooftree::charts
