#include "runtime/compare/reports/explanations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "runtime/base/text.h"

namespace calotype::reports {
namespace {

using namespace measure;

constexpr size_t most_funcs = 8;
constexpr size_t most_loop_lines = 30;

Section checks(const Comparison& comparison, const GeneratorFindings& generator) {
  Section section{"", {}, generator.notes};
  if (const Result* base = comparison.measurements.front().find(comparison.base)) {
    section.notes.push_back(fmt::format(
        "The reference is {}. Outputs were checked at {}, wherever a schedule allows the size.",
        printable(comparison.base), fmt::join(base->checked_sizes, ", ")));
  }
  if (const std::optional<Searched>& search = generator.search) {
    section.notes.push_back(fmt::format(
        "The search tried {}: {} lost clearly, and {} failed. The table times {} afresh.",
        counted(search->tried, "candidate"), search->clear_losers, search->failures.size(),
        counted(search->finalists.size(), "finalist")));
  }
  return section;
}

/// The messages that are too long for a row, each once.
void add_errors(std::vector<Section>& sections, const Comparison& comparison) {
  std::set<std::string_view> shown;
  for (const Measurement& measurement : comparison.measurements) {
    for (const Result& result : measurement.results) {
      if (std::ranges::count(result.error, '\n') > 1 && shown.insert(result.error).second) {
        sections.push_back({fmt::format("Why {} failed", printable(result.candidate.label)),
                            {},
                            {},
                            printable_lines(result.error)});
      }
    }
  }
}

Section costs_in(const Measurement& measurement) {
  Section section{"Costs", {{"schedule", "peak heap", "code", "compile time"}}};
  for (const Result& result : measurement.results) {
    if (result.costs && result.verified) {
      section.table.rows.push_back({{printable(result.candidate.label)},
                                    {readable_bytes(result.costs->peak_bytes)},
                                    {readable_bytes(result.costs->code_bytes)},
                                    {readable_duration(result.costs->compile_seconds)}});
    }
  }
  return section;
}

Section funcs_of(const Explanation& explanation, const Result& result) {
  Section section{fmt::format("Where {} spends its time", printable(explanation.label)),
                  {{"Func", "time", "share", "peak heap"}}};
  std::vector<FuncCost> funcs = explanation.funcs;
  std::ranges::sort(funcs, {},
                    [](const FuncCost& func) { return std::pair(-func.share, func.name); });
  if (funcs.size() > most_funcs) {
    FuncCost rest{fmt::format("{} others", funcs.size() - most_funcs + 1)};
    for (; funcs.size() >= most_funcs; funcs.pop_back()) {
      rest.share += funcs.back().share;
      rest.peak_bytes = std::max(rest.peak_bytes, funcs.back().peak_bytes);
    }
    funcs.push_back(rest);
  }
  for (const auto& [name, share, peak_bytes] : funcs) {
    section.table.rows.push_back(
        {{printable(name)},
         {share > 0 ? readable_duration(share * result.total.median) : "-"},
         {fmt::format("{:.0f}%", 100 * share)},
         {readable_bytes(peak_bytes)}});
  }
  return section;
}

Section loops_of(const Explanation& explanation) {
  std::string loops = printable_lines(explanation.loop_nest);
  size_t end = 0;
  for (size_t line = 0; line < most_loop_lines && end != std::string::npos; ++line) {
    end = loops.find('\n', end + 1);
  }
  if (end < loops.size() - 1) {
    loops = loops.substr(0, end) + "\n... --html and --json have the rest";
  }
  return {fmt::format("The loops of {}", printable(explanation.label)), {}, {}, loops};
}

}  // namespace

std::vector<Section> explain_generator(const Comparison& comparison,
                                       const GeneratorFindings& generator) {
  std::vector<Section> sections = {checks(comparison, generator)};
  add_errors(sections, comparison);
  if (generator.explanations.empty()) {
    return sections;
  }
  const Explanation& winner = generator.explanations.front();
  const Measurement& last = comparison.measurements.at(generator.explained_case);
  sections.push_back(costs_in(last));
  if (comparison.measurements.size() > 1) {
    sections.back().title += fmt::format(", and all below, for {}", last.subject.title);
  }
  for (const Explanation& explanation : generator.explanations) {
    if (!explanation.funcs.empty()) {
      sections.push_back(funcs_of(explanation, *last.find(explanation.label)));
    }
  }
  sections.push_back(loops_of(winner));
  sections.push_back({fmt::format("To use {}:", printable(winner.label)),
                      {},
                      {},
                      printable_lines(generator.paste)});
  return sections;
}

}  // namespace calotype::reports
