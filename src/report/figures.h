#pragma once

#include "report/page.h"
#include "report/report.h"

// The charts of each kind of report. Alone, the main one comes first. On a page, the bars come
// before the roofline, since they need less explaining.
namespace rooftree {

// On a page the text around a chart says what it shows. Alone, the chart has to.
enum class Placing { kOnPage, kAlone };

std::vector<Figure> figures_of(const Assessment& assessment, Placing placing);
// A sweep or a log, whose page begins with `head`.
std::vector<Figure> figures_of(const Series& series, const Section& head, Placing placing);
std::vector<Figure> figures_of(const Machine& machine);

// The first as an SVG file. Throws InputError if there is none.
std::string main_figure(const std::vector<Figure>& figures);

// Puts the page's advice after its first section, and them after that.
void insert_figures(const std::vector<Figure>& figures, Page& page);

}  // namespace rooftree
