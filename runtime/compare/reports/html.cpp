#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <sstream>

#include "runtime/compare/reports/escaping.h"
#include "runtime/compare/reports/files.h"

// A comparison as one HTML page.
namespace calotype::reports {
namespace {

using namespace measure;

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Schedules compared by Calotype</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 1100px;
  margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h2 { font-size: 1.1em; margin: 1.4em 0 .5em }
section { border-top: 1px solid #bbb; margin-top: 1.5em }
p { margin: .4em 0 }
.wide, pre { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: .6em }
th, td { padding: .15em .7em; text-align: right; white-space: nowrap }
th { vertical-align: bottom; border-bottom: 1px solid #888 }
th:first-child, td:first-child { text-align: left }
td[colspan] { text-align: left; white-space: normal }
td[colspan] b { color: #a11 }
tbody tr:nth-child(even) { background: #f4f4f4 }
svg { max-width: 100%; height: auto }
summary { cursor: pointer }
pre { background: #f4f4f4; padding: .7em; font-size: 13px }
</style>
</head>
<body>
<h1>Schedules compared by Calotype</h1>
)";

/// Each line apart, since as_markup() would spell out the line breaks.
std::string lines_as_markup(std::string_view text, std::string_view line_break) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(as_markup(line));
  }
  return fmt::format("{}", fmt::join(lines, line_break));
}

std::string code_html(std::string_view code) {
  std::string spaced;
  for (const char letter : code) {
    if (letter != '\r') {
      spaced += letter == '\t' ? "    " : std::string(1, letter);
    }
  }
  return fmt::format("<pre>{}</pre>\n", lines_as_markup(spaced, "\n"));
}

std::string table_html(const Table& table) {
  std::string html = "<div class=\"wide\"><table>\n<thead><tr>";
  for (const std::string& heading : table.headings) {
    html += fmt::format("<th>{}</th>", lines_as_markup(heading, "<br>"));
  }
  html += "</tr></thead>\n<tbody>\n";
  for (Row row : table.rows) {
    const size_t spare = table.headings.size() - row.size();
    row.resize(row.back().runs_on ? row.size() : table.headings.size());
    html += "<tr>";
    for (const Cell& cell : row) {
      const std::string text = as_markup(cell.text);
      html += fmt::format("<td{}>{}</td>",
                          cell.runs_on ? fmt::format(" colspan=\"{}\"", spare + 1) : "",
                          cell.stands_out ? fmt::format("<b>{}</b>", text) : text);
    }
    html += "</tr>\n";
  }
  return html + "</tbody>\n</table></div>\n";
}

std::string section_html(const Section& section) {
  std::string html =
      section.title.empty() ? "" : fmt::format("<h2>{}</h2>\n", as_markup(section.title));
  html += section.table.rows.empty() ? "" : table_html(section.table);
  for (const std::string& note : section.notes) {
    html += fmt::format("<p>{}</p>\n", as_markup(note));
  }
  return section.code.empty() ? html : html + code_html(section.code);
}

std::string listings_html(const Comparison& comparison, std::span<const Measurement> measurements) {
  std::set<std::string_view> shown;
  std::string html;
  for (const Measurement& measurement : measurements) {
    const auto found = comparison.listings.find(measurement.subject.series);
    if (found == comparison.listings.end()) {
      continue;
    }
    for (const auto& [title, text] : found->second) {
      if (shown.insert(title).second) {
        html += fmt::format("<details><summary>{}</summary>{}</details>\n", as_markup(title),
                            code_html(text));
      }
    }
  }
  return html.empty() ? html : "<h2>Loop nests and sources</h2>\n" + html;
}

}  // namespace

std::string to_html(const Comparison& comparison, const Report& report) {
  std::string html =
      std::string(head) + section_html(report.machine) + section_html(report.remarks);
  for (const Chapter& chapter : report.chapters) {
    html += "<section>\n";
    std::string tables;
    for (const Section& section : chapter.sections) {
      tables += section_html(section);
    }
    // A sweep is read from its plot.
    const std::string plot = to_svg(comparison, chapter.measurements);
    html += comparison.is_sweep ? plot + tables : tables + plot;
    html += listings_html(comparison, chapter.measurements) + "</section>\n";
  }
  for (const Section& section : report.ending) {
    html += section_html(section);
  }
  return html + "</body>\n</html>\n";
}

}  // namespace calotype::reports
