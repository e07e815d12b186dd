#include "runtime/compare/reports/explanations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "runtime/base/text.h"
#include "runtime/plan/option_values.h"

namespace calotype::reports {
namespace {

using namespace measure;

constexpr size_t most_funcs = 8;
constexpr size_t most_loop_lines = 30;

/// Sentences about a result, without their subject.
std::vector<std::string> remarks_on(const Result& result) {
  std::vector<std::string> sentences;
  if (!result.race.empty()) {
    sentences.push_back(fmt::format(
        "may race, since {}.{}", result.race,
        result.verified || !result.difference.empty() ? "" : " If it cannot, give --allow-races."));
  }
  if (!result.verified || !result.coverage) {
    return sentences;
  }
  const Coverage& coverage = *result.coverage;
  if (!coverage.variations.empty()) {
    sentences.push_back(fmt::format("also right with {}.", fmt::join(coverage.variations, ", ")));
  }
  if (coverage.left_out > 0) {
    sentences.push_back(
        fmt::format("there was no time for {}.", counted(coverage.left_out, "more check")));
  }
  if (!result.bar.empty()) {
    sentences.push_back(fmt::format("cannot win, since {}.", result.bar));
  }
  return sentences;
}

/// Each sentence, with the labels of those that it is about.
using SharedLines = std::vector<std::pair<std::string, std::vector<std::string>>>;

void add_remarks(SharedLines& lines, const Result& result) {
  for (const std::string& sentence : remarks_on(result)) {
    auto line = std::ranges::find(lines, sentence, [](const auto& each) { return each.first; });
    line = line == lines.end() ? lines.insert(line, {sentence, {}}) : line;
    line->second.push_back(result.candidate.label);
  }
}

/// Each candidate is described by its first case.
Section checks(const Comparison& comparison, const GeneratorFindings& generator) {
  Section section{comparison.is_timed ? "Checks" : "", checks_table(), generator.notes};
  SharedLines lines;
  std::set<std::string> described;
  size_t right = 0;
  for (const Measurement& measurement : comparison.measurements) {
    for (const Result& result : measurement.results) {
      if (!described.insert(result.candidate.label).second) {
        continue;
      }
      right += result.verified ? 1 : 0;
      if (result.verified && comparison.is_timed) {
        section.table.rows.push_back(checks_row(result));
      }
      add_remarks(lines, result);
    }
  }
  section.title = right == 0 && lines.empty() ? "" : section.title;
  for (const auto& [sentence, labels] : lines) {
    const bool is_about_all =
        labels.size() > 1 && labels.size() == right && right == described.size();
    const std::string subject = is_about_all ? "All" : fmt::format("{}", fmt::join(labels, ", "));
    section.notes.push_back(printable(fmt::format("{}: {}", subject, sentence)));
  }
  return section;
}

Section search_of(const GeneratorFindings& generator, const Searched& search) {
  Section section{"Search"};
  section.notes.push_back(fmt::format(
      "It tried {}: {} lost clearly, {} refused a size, and {} failed. The table times {} afresh.",
      counted(search.tried, "candidate"), search.clear_losers, search.refusers,
      search.failures.size(), counted(search.finalists.size(), "finalist")));
  if (generator.tried_earlier > 0) {
    section.notes.push_back(
        fmt::format("It went on from earlier searches, which tried {}.", generator.tried_earlier));
  }
  if (!generator.untried.empty()) {
    section.notes.push_back(
        printable(fmt::format("Never tried: {}. The same command goes on from here.",
                              fmt::join(generator.untried, "; "))));
  }
  for (const Candidate& finalist : search.finalists) {
    if (!finalist.edits.empty()) {
      section.notes.push_back(
          printable(fmt::format("{}: {}.", finalist.label, fmt::join(finalist.edits, "; "))));
    }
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

/// Those of the slowest Funcs first.
Section hindrances_of(const Explanation& explanation) {
  const auto share_of = [&](const Hindrance& each) {
    const auto func = std::ranges::find(explanation.funcs, each.func, &FuncCost::name);
    return func == explanation.funcs.end() ? 0 : func->share;
  };
  std::vector<Hindrance> hindrances = explanation.hindrances;
  std::ranges::sort(hindrances, {}, [&](const Hindrance& each) {
    return std::tuple(-share_of(each), each.func, each.words);
  });
  Section section{fmt::format("What may slow {}", printable(explanation.label))};
  for (const auto& [func, words] : hindrances) {
    if (section.notes.size() == most_funcs) {
      section.notes.push_back(fmt::format("--json has {} more.", hindrances.size() - most_funcs));
      break;
    }
    section.notes.push_back(printable(fmt::format("{}: {}.", func, words)));
  }
  return section;
}

/// Marks each line that computes the Func, and the lines that enclose it.
void mark_loops_of(const std::string& func, const std::vector<std::string_view>& lines,
                   std::vector<bool>& is_shown) {
  size_t depth = 0;
  for (size_t k = lines.size(); k-- > 0;) {
    const size_t indent = std::min(lines[k].find_first_not_of(' '), lines[k].size());
    if (indent < depth || lines[k].substr(indent).starts_with(func + "(")) {
      is_shown[k] = true;
      depth = indent;
    }
  }
}

}  // namespace

Table checks_table() {
  return {{"schedule", "sizes\nright", "sizes\nrefused", ""}};
}

Row checks_row(const Result& result) {
  const Coverage coverage = result.coverage.value_or(Coverage());
  return {{printable(result.candidate.label)},
          {std::to_string(coverage.checked_sizes.size())},
          {std::to_string(coverage.refused_sizes.size())},
          {coverage.needs.empty() ? "" : "needs " + printable(coverage.needs), false, true}};
}

std::string shortened_loops(const Explanation& explanation) {
  std::string loops = printable_lines(explanation.loop_nest);
  const std::vector<std::string_view> lines = split(loops, '\n');
  if (lines.size() <= most_loop_lines || explanation.funcs.empty()) {
    return loops;
  }
  std::vector<FuncCost> funcs = explanation.funcs;
  std::ranges::sort(funcs, {},
                    [](const FuncCost& each) { return std::pair(-each.share, each.name); });
  std::vector<bool> is_shown(lines.size());
  for (const FuncCost& func : funcs) {
    std::vector<bool> more = is_shown;
    mark_loops_of(func.name, lines, more);
    if (std::ranges::count(is_shown, true) > 0 &&
        std::cmp_greater(std::ranges::count(more, true), most_loop_lines)) {
      break;
    }
    is_shown = more;
  }
  std::string text;
  for (size_t k = 0; k < lines.size(); ++k) {
    if (is_shown[k]) {
      text.append(lines[k]) += '\n';
    } else if (!lines[k].empty() && (k == 0 || is_shown[k - 1])) {
      text.append(lines[k].substr(0, lines[k].find_first_not_of(' '))) += "...\n";
    }
  }
  return text + "These are the slowest Funcs; --html and --json have every loop.";
}

std::vector<Section> explain_generator(const Comparison& comparison,
                                       const GeneratorFindings& generator) {
  std::vector<Section> sections = {checks(comparison, generator)};
  if (generator.search) {
    sections.push_back(search_of(generator, *generator.search));
  }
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
    if (!explanation.hindrances.empty()) {
      sections.push_back(hindrances_of(explanation));
    }
  }
  sections.push_back(
      {fmt::format("The loops of {}", printable(winner.label)), {}, {}, shortened_loops(winner)});
  sections.push_back({fmt::format("To use {}:", printable(winner.label)),
                      {},
                      {},
                      printable_lines(generator.paste)});
  return sections;
}

}  // namespace calotype::reports
