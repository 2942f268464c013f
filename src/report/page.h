#pragma once

#include <string>
#include <variant>
#include <vector>

// A document for people, and its spellings. Any text may come from a user's file.
namespace rooftree {

struct Paragraph {
  std::string text;
  bool is_headline = false;
  bool is_warning = false;
  bool begins_advice = false;
};

// Lines whose spacing matters: a command, or arithmetic.
struct Verbatim {
  std::vector<std::string> lines;
};

struct Table {
  struct Column {
    std::string title;
    bool is_number = false;
  };
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
};

// A chart, which only HTML shows.
struct Figure {
  std::string svg;
};

// Blocks of one section stand together, and a blank line parts the sections.
using Section = std::vector<std::variant<Paragraph, Verbatim, Table, Figure>>;
using Page = std::vector<Section>;

// Without its empty columns, and with its first one shortened until the table fits 100 columns.
Table fitted(Table table);

// Paragraphs wrap at 100 columns.
std::string render_text(const Page& page);
std::string render_markdown(const Page& page);
// One file that needs nothing else. Its tables can be sorted.
std::string render_html(const Page& page);

// As the text of an HTML or SVG element, or of a quoted attribute.
std::string markup_escaped(std::string_view text);

// RFC 4180. Text that a spreadsheet would take for a formula gets a leading apostrophe.
std::string render_csv(const Table& table);

}  // namespace rooftree
