#include <fmt/format.h>

#include "base/text.h"
#include "report/page.h"

namespace rooftree {
namespace {

constexpr std::string_view kStyle = R"(
:root{color-scheme:light dark;--paper:#fff;--ink:#1c2128;--soft:#57606a;--rule:#d8dee4;--tint:#f3f5f7;--warn:#d55e00}
@media screen and (prefers-color-scheme:dark){
:root{--paper:#12161c;--ink:#e6edf3;--soft:#9aa7b4;--rule:#333c47;--tint:#1b212a;--warn:#f0913a}}
body{background:var(--paper);color:var(--ink);font:15px/1.45 system-ui,sans-serif;max-width:1000px;margin:2em auto;padding:0 20px}
h1{font-size:1.25em;line-height:1.3;margin:0 0 .4em}
section{margin:1.5em 0}
section~section h1{border-top:2px solid var(--rule);padding-top:1.5em}
h1,p{overflow-wrap:anywhere}
p{margin:.35em 0}
h1~p{color:var(--soft)}
p.warning{border-left:4px solid var(--warn);padding-left:.7em}
pre{background:var(--tint);padding:.7em;white-space:pre-wrap;overflow-wrap:anywhere}
code{background:var(--tint);padding:0 .2em;border-radius:3px}
figure{margin:0 0 1.2em;overflow-x:auto}
svg{width:100%;min-width:640px;height:auto}
.table{overflow-x:auto}
table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums}
th,td{padding:.25em .55em;text-align:left;white-space:nowrap;border-bottom:1px solid var(--rule)}
.number{text-align:right}
tbody tr:hover{background:var(--tint)}
th button{all:unset;cursor:pointer}
th button:focus-visible{outline:2px solid var(--ink)}
th[aria-sort=ascending] button::after{content:" \25B2"}
th[aria-sort=descending] button::after{content:" \25BC"}
#tip{position:fixed;display:none;pointer-events:none;white-space:pre-wrap;overflow-wrap:anywhere;max-width:34em;font-size:13px;
background:var(--tint);border:1px solid var(--soft);border-radius:4px;padding:.4em .7em}
#tip::first-line{font-weight:bold}
@media print{
body{max-width:none;margin:0;padding:0;font-size:10pt;print-color-adjust:exact}
svg{min-width:0}figure,tr,pre{break-inside:avoid}.table{overflow:visible}
table{font-size:7pt}th,td{padding:.15em .3em;white-space:normal}td:not(.number){overflow-wrap:anywhere}}
)";

// It reads the page's own text, so no data is ever written into it.
constexpr std::string_view kScript = R"(
"use strict";
const scales = {n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18};
function amount(text) {
  const [number, unit = ""] = text.split(" ");
  return parseFloat(number) * (scales[unit[0]] ?? 1);
}
for (const head of document.querySelectorAll("th")) {
  head.addEventListener("click", () => {
    const isNumber = head.classList.contains("number");
    const before = head.getAttribute("aria-sort");
    const sign = (before ? before === "ascending" : isNumber) ? -1 : 1;
    for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const body = head.closest("table").tBodies[0];
    const rows = [...body.rows].map(row => [row.cells[head.cellIndex].textContent, row]);
    rows.sort(([a], [b]) => !a || !b ? !a - !b :
      sign * (isNumber ? amount(a) - amount(b) : a.localeCompare(b, "en", {numeric: true})));
    for (const [, row] of rows) body.append(row);
  });
}
const tip = document.getElementById("tip");
for (const mark of document.querySelectorAll(".tip")) {
  const title = mark.querySelector("title");
  title.remove();
  mark.addEventListener("pointermove", event => {
    tip.textContent = title.textContent;
    tip.style.cssText = "display:block;left:0;top:0";
    tip.style.left = Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)) + "px";
    tip.style.top = Math.max(0, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)) + "px";
  });
  mark.addEventListener("pointerleave", () => { tip.style.display = "none"; });
}
)";

// Messages put commands between backquotes, and name options bare.
std::string with_code(std::string_view text) {
  constexpr std::string_view kOfOptions = "abcdefghijklmnopqrstuvwxyz-";
  std::string html;
  std::size_t done = 0;
  const auto add_code = [&](std::size_t begin, std::size_t end, std::size_t quotes) {
    html += fmt::format("{}<code>{}</code>", markup_escaped(text.substr(done, begin - done)),
                        markup_escaped(text.substr(begin + quotes, end - begin - 2 * quotes)));
    done = end;
  };
  for (std::size_t at = 0; at < text.size(); at = std::max(at + 1, done)) {
    if (text[at] == '`') {
      const std::size_t closing = text.find('`', at + 1);
      if (closing != std::string_view::npos) add_code(at, closing + 1, 1);
    } else if (text.substr(at).starts_with("--") &&
               (at == 0 || text[at - 1] == ' ' || text[at - 1] == '(')) {
      std::size_t end = std::min(text.size(), text.find_first_not_of(kOfOptions, at));
      if (end == at + 2) continue;
      if (end + 1 < text.size() && text[end] == ' ' && text[end + 1] >= '0' && text[end + 1] <= '9')
        end = text.find_last_not_of(",.;:)", text.find(' ', end + 1) - 1) + 1;  // its number
      add_code(at, end, 0);
    }
  }
  return html + markup_escaped(text.substr(done));
}

std::string as_html(const Paragraph& paragraph) {
  const std::string text = with_code(paragraph.text);
  if (paragraph.is_headline) return "<h1>" + text + "</h1>\n";
  return fmt::format("<p{}>{}</p>\n", paragraph.is_warning ? R"( class="warning")" : "", text);
}

std::string as_html(const Verbatim& verbatim) {
  std::string text = "<pre>";
  for (const std::string& line : verbatim.lines) text += markup_escaped(line) + "\n";
  return text + "</pre>\n";
}

std::string as_html(const Table& table) {
  const auto style = [&](std::size_t column) {
    return table.columns[column].is_number ? R"( class="number")" : "";
  };
  std::string text = R"(<div class="table"><table><thead><tr>)";
  for (std::size_t i = 0; i < table.columns.size(); ++i)
    text += fmt::format(R"(<th scope="col"{}><button type="button">{}</button></th>)", style(i),
                        markup_escaped(table.columns[i].title));
  text += "</tr></thead><tbody>\n";
  for (const std::vector<std::string>& cells : table.rows) {
    text += "<tr>";
    for (std::size_t i = 0; i < table.columns.size(); ++i)
      text +=
          fmt::format("<td{}>{}</td>", style(i), i < cells.size() ? markup_escaped(cells[i]) : "");
    text += "</tr>\n";
  }
  return text + "</tbody></table></div>\n";
}

std::string as_html(const Figure& figure) { return "<figure>" + figure.svg + "</figure>\n"; }

}  // namespace

std::string markup_escaped(std::string_view text) {
  const std::string safe = printable(text);
  std::string escaped;
  for (std::size_t at = 0; at < safe.size(); ++at) {
    const std::string_view rest = std::string_view(safe).substr(at);
    if (rest.starts_with("\xEF\xBF\xBE") ||
        rest.starts_with("\xEF\xBF\xBF")) {  // which XML forbids
      escaped += "&#xFFFD;";
      at += 2;
    } else {
      const char c = rest.front();
      escaped += c == '<'   ? "&lt;"
                 : c == '>' ? "&gt;"
                 : c == '&' ? "&amp;"
                 : c == '"' ? "&quot;"
                            : rest.substr(0, 1);
    }
  }
  return escaped;
}

std::string render_html(const Page& page) {
  std::string title = "Rooftree";
  const auto* first =
      page.front().empty() ? nullptr : std::get_if<Paragraph>(&page.front().front());
  if (first != nullptr) title += ": " + first->text;
  std::string body;
  for (const Section& section : page) {
    if (section.empty()) continue;
    body += "<section>\n";
    for (const auto& block : section)
      body += std::visit([](const auto& one) { return as_html(one); }, block);
    body += "</section>\n";
  }
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}<div id="tip" role="tooltip"></div>
<script>{}</script>
</body>
</html>
)",
                     markup_escaped(title), kStyle, body, kScript);
}

}  // namespace rooftree
