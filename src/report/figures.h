#pragma once

#include "report/page.h"
#include "report/report.h"

// The charts of each kind of report, the main one first.
namespace rooftree {

// On a page the text around a chart says what it shows. Alone, the chart has to.
enum class Placing { kOnPage, kAlone };

std::vector<Figure> figures_of(const Assessment& assessment, Placing placing);
// A sweep or a log, whose page begins with `head`.
std::vector<Figure> figures_of(const Series& series, const Section& head, Placing placing);
std::vector<Figure> figures_of(const Machine& machine);

// The first as an SVG file. Throws InputError if there is none.
std::string main_figure(const std::vector<Figure>& figures);

// Puts them after the page's first section.
void insert_figures(const std::vector<Figure>& figures, Page& page);

}  // namespace rooftree
