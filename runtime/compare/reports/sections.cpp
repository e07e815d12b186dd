#include "runtime/compare/reports/sections.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <ranges>

#include "runtime/base/text.h"
#include "runtime/compare/measure/ranking.h"
#include "runtime/compare/reports/explanations.h"

namespace calotype::reports {
namespace {

using namespace measure;
using Measurements = std::span<const Measurement>;

/// A longer sweep's table shows about this many sizes, and those where the winner changes.
constexpr size_t most_rows = 24;

std::string times(double ratio) {
  return ratio < 9.995 ? fmt::format("{:.2f}x", ratio) : three_digits(ratio) + "x";
}

/// Of a whole batch's time, one picture's share.
std::string duration_in(const Subject& what, double seconds) {
  return readable_duration(seconds / static_cast<double>(std::max<int64_t>(what.pictures, 1)));
}

bool is_ranked(const Result& result) {
  return !result.candidate.is_auto;
}

std::string_view mark_of_failure(const Result& result) {
  if (!result.race.empty() && result.difference.empty()) {
    return "RACE";
  }
  return result.error.empty() ? "WRONG" : "FAILED";
}

/// In one line.
std::string cause_of_failure(const Result& result) {
  constexpr size_t longest = 200;
  std::string cause = result.error.empty() ? result.difference : result.error;
  cause = cause.empty() ? result.race : cause;
  if (const size_t cut = cause.find(":\n"); cut < cause.find('\n')) {
    cause[cut + 1] = ' ';
  }
  return printable(cause.substr(0, std::min(cause.find('\n'), longest)));
}

std::string gpu_verdict(const Measurement& measurement, const Result& gpu, Data data) {
  const Result* cpu = fastest_on_cpu(measurement);
  if (cpu == nullptr) {
    return "-";
  }
  const double ratio = cpu->total.median / time_of(gpu, data).median;
  if (is_tie(cpu->total, time_of(gpu, data))) {
    return "tie";
  }
  return ratio > 1 ? times(ratio) + " faster" : times(1 / ratio) + " slower";
}

std::string describe_winners(const std::vector<WinningRange>& winners) {
  if (winners.size() == 1) {
    return fmt::format("The winner never changes: {} wins or ties at every size.",
                       printable(winners[0].candidate.label));
  }
  std::string words = fmt::format("{} leads at first", printable(winners[0].candidate.label));
  for (const WinningRange& range : std::span(winners).subspan(1)) {
    words +=
        fmt::format("; {} from {}", printable(range.candidate.label), readable_number(range.from));
  }
  return fmt::format("The winner changes: {}.", words);
}

std::string describe_winners_on_device(const std::vector<WinningRange>& winners) {
  const auto is_on_cpu = [](const WinningRange& range) { return range.candidate.device.is_cpu(); };
  if (std::ranges::all_of(winners, is_on_cpu)) {
    return "Even with the data on the device, the CPU wins or ties at every size.";
  }
  return "With the data on the device, t" + describe_winners(winners).substr(1);
}

/// Empty unless `auto` ran beside others.
std::string describe_auto(Measurements sweep) {
  double worst = 0;
  int64_t where = 0;
  for (const Measurement& measurement : sweep) {
    const Result* automatic = measurement.find("auto");
    const std::vector<const Result*> best = leaders(measurement);
    if (automatic != nullptr && !best.empty() &&
        automatic->total.median / best[0]->total.median > worst) {
      worst = automatic->total.median / best[0]->total.median;
      where = measurement.subject.elements;
    }
  }
  return worst == 0 ? ""
                    : fmt::format("At its worst, auto takes {} the fastest one's time, at {}.",
                                  times(worst), readable_number(where));
}

class Writer {
 public:
  explicit Writer(const Comparison& comparison)
      : comparison_(comparison),
        machine_(comparison.machine),
        shows_change_(!comparison.earlier.empty()) {}

  [[nodiscard]] Report report() const {
    Report report = comparison_.is_timed ? Report{machine(), {}, remarks()} : Report{};
    if (!comparison_.is_timed) {
      for (const Measurement& measurement : comparison_.measurements) {
        report.chapters.push_back(on_checks(measurement));
      }
    } else if (comparison_.photos) {
      report.chapters.push_back(on_photos(*comparison_.photos));
    } else if (comparison_.is_sweep) {
      for (const Measurements sweep : sweeps_in(comparison_.measurements)) {
        report.chapters.push_back(on_sweep(sweep));
      }
    } else {
      for (const Measurement& measurement : comparison_.measurements) {
        report.chapters.push_back(on_case(measurement));
      }
    }
    if (comparison_.generator) {
      report.ending = explain_generator(comparison_, *comparison_.generator);
    }
    return report;
  }

 private:
  /// One line of a table that has a column for each schedule.
  struct Line {
    std::string label;
    const Measurement* measurement;
  };

  [[nodiscard]] Section machine() const {
    Section section{fmt::format("{}, {}, {} caches", machine_.cpu,
                                counted(machine_.key.threads, "thread"),
                                comparison_.cold ? "cold" : "hot")};
    std::string& memory = section.notes.emplace_back(
        fmt::format("Memory copies at {} GB/s.", three_digits(machine_.bandwidth / 1e9)));
    if (!comparison_.generator) {
      memory += fmt::format(" auto follows {}.",
                            machine_.tuned ? "this machine's profile" : "the built-in rule");
    }
    for (const MachineGpu& gpu : machine_.gpus) {
      section.notes.push_back(fmt::format("{} is {}{}.", name(gpu.device), printable(gpu.name),
                                          gpu.is_cpu ? ": really a CPU, not a GPU" : ""));
    }
    if (shows_change_) {
      section.notes.push_back(fmt::format("The baseline is {}.", printable(comparison_.earlier)));
    }
    return section;
  }

  [[nodiscard]] Section remarks() const {
    Section section{};
    std::map<std::string, std::vector<std::string>> by_reason;
    for (const auto& [candidate, reason, ran_earlier] : comparison_.unavailable) {
      by_reason[reason].push_back(printable(candidate.label));
    }
    for (const auto& [reason, names] : by_reason) {
      section.notes.push_back(
          fmt::format("Cannot run {}: {}.", fmt::join(names, ", "), printable(reason)));
    }
    if (comparison_.photos || comparison_.is_sweep) {
      section.notes.emplace_back("Times are medians. A * marks the winner, or those that tie.");
    } else if (!comparison_.generator || !comparison_.base.empty()) {
      section.notes.push_back(fmt::format(
          "Half the samples lie within the spread. Speed-up is over {}. Memory is GB/s as a share "
          "of the copy's rate; past 100%, the caches serve.",
          comparison_.generator ? printable(comparison_.base) : "scalar"));
    }
    if (shows_change_) {
      section.notes.emplace_back("A change is in time since the baseline: less is faster.");
    }
    return section;
  }

  static Cell change(const Measurement& /*measurement*/, const Result& result) {
    if (!result.earlier || !result.verified) {
      return {"-"};
    }
    const Timing& earlier = result.earlier->total;
    const double ratio = result.total.median / earlier.median;
    if (is_tie(earlier, result.total)) {
      // Wide spreads overlap whatever the change.
      const bool is_close = std::max(ratio, 1 / ratio) < 1.1;
      const char* doubt =
          earlier.spread() > result.total.spread() ? "unsure: noisy baseline" : "unsure: noisy now";
      return {is_close ? "same" : doubt};
    }
    return {fmt::format("{:+.0f}%", 100 * (ratio - 1))};
  }

  [[nodiscard]] Row row_for(const Measurement& measurement, const Result& result) const {
    if (!result.verified) {
      return {
          {label_of(result, machine_)},
          {fmt::format("{}: {}", mark_of_failure(result), cause_of_failure(result)), true, true}};
    }
    const std::vector<const Result*> best = leaders(measurement);
    const bool leads = std::ranges::count(best, &result) > 0;
    const Result* base = measurement.find(comparison_.base);
    const double median = result.total.median;
    const double rate = measurement.subject.bytes / median;
    Row row = {{label_of(result, machine_), leads},
               {readable_duration(median), leads},
               {fmt::format("±{:.{}f}%", 100 * result.total.spread(),
                            result.total.spread() < 0.0995 ? 1 : 0)},
               {base != nullptr && base->verified ? times(base->total.median / median) : "-"},
               {fmt::format("{:.{}f}", rate / 1e9, rate < 99.95e9 ? 1 : 0)},
               {fmt::format("{:.0f}%", 100 * rate / machine_.bandwidth)}};
    if (shows_change_) {
      row.push_back(change(measurement, result));
    }
    if (leads && std::ranges::count_if(measurement.results, is_ranked) > 1) {
      row.push_back({best.size() == 1 ? "winner" : "tie", true});
    } else if (!result.bar.empty()) {
      row.push_back({"cannot win"});
    }
    return row;
  }

  [[nodiscard]] Chapter on_checks(const Measurement& measurement) const {
    Section section{measurement.subject.title, checks_table()};
    for (const Result& result : measurement.results) {
      section.table.rows.push_back(result.verified ? checks_row(result)
                                                   : row_for(measurement, result));
    }
    add_failures(section, {&measurement, 1});
    return {{&measurement, 1}, {section}};
  }

  [[nodiscard]] Chapter on_case(const Measurement& measurement) const {
    Section section{measurement.subject.title,
                    {{"schedule", "median", "spread", "speed-up", "GB/s", "memory"}}};
    if (shows_change_) {
      section.table.headings.emplace_back("change");
    }
    section.table.headings.emplace_back();
    for (const Result& result : measurement.results) {
      section.table.rows.push_back(row_for(measurement, result));
    }
    for (const Result& result : measurement.results) {
      if (const std::optional<GpuTimes>& gpu = result.gpu) {
        section.notes.push_back(fmt::format(
            "{}: upload {}, kernel {}, download {}; first call {}",
            printable(result.candidate.label), readable_duration(gpu->upload.median),
            readable_duration(gpu->kernel.median), readable_duration(gpu->download.median),
            readable_duration(gpu->first_call)));
        if (fastest_on_cpu(measurement) != nullptr) {
          section.notes.push_back(fmt::format("{} vs. the CPU: {} from the host, {} on the device",
                                              printable(result.candidate.label),
                                              gpu_verdict(measurement, result, Data::host),
                                              gpu_verdict(measurement, result, Data::device)));
        }
      }
    }
    add_remarks(section, {&measurement, 1});
    return {{&measurement, 1}, {section}};
  }

  [[nodiscard]] Chapter on_sweep(Measurements sweep) const {
    const std::vector<WinningRange> winners = winning_ranges(sweep);
    const size_t step = (sweep.size() + most_rows - 1) / most_rows;
    std::vector<Line> lines;
    for (size_t k = 0; k < sweep.size(); ++k) {
      const int64_t size = sweep[k].subject.elements;
      if (k % step == 0 || k + 1 == sweep.size() ||
          std::ranges::count(winners, size, &WinningRange::from) > 0) {
        lines.push_back({readable_number(size), &sweep[k]});
      }
    }
    std::string title =
        fmt::format("{}, {}", sweep[0].subject.series, counted(sweep.size(), "size"));
    title += lines.size() < sweep.size() ? fmt::format(" ({} shown; the CSV has all)", lines.size())
                                         : "";
    Chapter chapter{sweep, grids(title, "elements", lines)};
    std::vector<std::string>& notes = chapter.sections[0].notes;
    if (!winners.empty()) {
      notes.push_back(describe_winners(winners));
    }
    if (!winners.empty() && !machine_.gpus.empty()) {
      notes.push_back(describe_winners_on_device(winning_ranges(sweep, Data::device)));
    }
    if (const std::string words = describe_auto(sweep); !words.empty()) {
      notes.push_back(words);
    }
    add_remarks(chapter.sections[0], sweep);
    return chapter;
  }

  [[nodiscard]] Chapter on_photos(const Photos& photos) const {
    const Measurements all = comparison_.measurements;
    const auto sides_of = [](const Measurement& each) {
      const Json& shape = each.subject.shape;
      return fmt::format("{}x{}", shape.at("width").dump(), shape.at("height").dump());
    };
    const bool one_size = std::ranges::all_of(
        all, [&](const Measurement& each) { return sides_of(each) == sides_of(all[0]); });
    std::vector<Line> lines;
    for (const Measurement& each : all) {
      std::string label = each.subject.filter + (one_size ? "" : " " + sides_of(each));
      if (all.front().subject.threads != all.back().subject.threads) {
        label += ", " + counted(each.subject.threads, "thread");
      }
      lines.push_back({label, &each});
    }
    const std::string title =
        fmt::format("Time to resize a picture{}, over {} of {} in {}",
                    one_size ? " to " + sides_of(all[0]) : "", photos.paths.size(),
                    counted(photos.found, "picture"), printable(photos.folder.native()));
    Chapter chapter{all, grids(title, "filter", lines)};
    std::string decoding =
        fmt::format("Reading and decoding one, which comes on top, takes {} on one thread",
                    duration_in(all[0].subject, photos.decoding_alone.median));
    if (machine_.key.threads > 1) {
      decoding += fmt::format(", and {} on {}", duration_in(all[0].subject, photos.decoding.median),
                              machine_.key.threads);
    }
    chapter.sections[0].notes.push_back(decoding + ".");
    if (!photos.skipped.empty()) {
      chapter.sections[0].notes.push_back(fmt::format("Left out {} that could not be read.",
                                                      counted(photos.skipped.size(), "file")));
    }
    add_remarks(chapter.sections[0], all);
    return chapter;
  }

  /// The times, then any changes since the baseline, then each GPU's steps.
  [[nodiscard]] std::vector<Section> grids(const std::string& title, const std::string& heading,
                                           const std::vector<Line>& lines) const {
    std::vector<Section> sections = {{title, grid(heading, lines, time_cell)}};
    if (shows_change_) {
      sections.push_back({"Change since the baseline", grid(heading, lines, change)});
    }
    for (const Candidate& gpu : candidates_in(lines)) {
      Section section{fmt::format("{} step by step, and against the CPU", printable(gpu.label)),
                      {{heading, "first\ncall", "upload", "kernel", "download", "with\nhost data",
                        "with\ndevice data"}}};
      for (const auto& [label, each] : lines) {
        const Result* result = each->find(gpu.label);
        if (result == nullptr || !result->gpu) {
          continue;
        }
        const GpuTimes& steps = *result->gpu;
        Row& row = section.table.rows.emplace_back(Row{{label}});
        for (const double seconds :
             {steps.first_call, steps.upload.median, steps.kernel.median, steps.download.median}) {
          row.push_back({duration_in(each->subject, seconds)});
        }
        row.push_back({gpu_verdict(*each, *result, Data::host)});
        row.push_back({gpu_verdict(*each, *result, Data::device)});
      }
      if (!section.table.rows.empty()) {
        sections.push_back(section);
      }
    }
    return sections;
  }

  static std::vector<Candidate> candidates_in(const std::vector<Line>& lines) {
    std::vector<Candidate> candidates;
    for (const Line& line : lines) {
      for (const Result& result : line.measurement->results) {
        if (std::ranges::count(candidates, result.candidate) == 0) {
          candidates.push_back(result.candidate);
        }
      }
    }
    return candidates;
  }

  static Cell time_cell(const Measurement& measurement, const Result& result) {
    const bool leads = std::ranges::count(leaders(measurement), &result) > 0;
    return result.verified
               ? Cell{(leads ? "*" : "") + duration_in(measurement.subject, result.total.median),
                      leads}
               : Cell{std::string(mark_of_failure(result)), true};
  }

  [[nodiscard]] Table grid(
      const std::string& heading, const std::vector<Line>& lines,
      const std::function<Cell(const Measurement&, const Result&)>& cell) const {
    Table table{{heading}};
    const std::vector<Candidate> columns = candidates_in(lines);
    for (const Candidate& candidate : columns) {
      std::string& label = table.headings.emplace_back(label_of({candidate}, machine_));
      if (const size_t cut = label.find_first_of(". "); cut != std::string::npos) {
        label[cut] = '\n';
      }
    }
    for (const auto& [label, measurement] : lines) {
      Row& row = table.rows.emplace_back(Row{{label}});
      for (const Candidate& candidate : columns) {
        const Result* result = measurement->find(candidate.label);
        row.push_back(result == nullptr ? Cell{"-"} : cell(*measurement, *result));
      }
    }
    return table;
  }

  void add_remarks(Section& section, Measurements measurements) const {
    if (const auto noisy = std::ranges::count_if(measurements, is_noisy); noisy > 0) {
      section.notes.push_back(
          measurements.size() == 1
              ? "Too noisy to tell the fastest apart."
              : fmt::format("Too noisy to tell the fastest apart in {} of {} cases.", noisy,
                            measurements.size()));
    }
    add_failures(section, measurements);
  }

  /// Each schedule's first, with how often it failed.
  void add_failures(Section& section, Measurements measurements) const {
    std::map<std::string, std::pair<std::string, size_t>> failures;
    const auto add = [&](const std::string& key, const std::string& words) {
      ++failures.try_emplace(key, words, 0).first->second.second;
    };
    for (const Measurement& measurement : measurements) {
      for (const auto& [candidate, reason, ran_earlier] : measurement.unavailable) {
        // A kernel's reason opens by naming the schedule.
        const std::string cause = comparison_.generator ? "refuses this size: " + reason
                                                        : reason.substr(reason.rfind(": ") + 1);
        add(candidate.label, printable(fmt::format("{}: {}", candidate.label, cause)));
      }
      for (const Result& result : measurement.results) {
        const std::string label = printable(result.candidate.label);
        if (!result.verified && (comparison_.is_sweep || comparison_.photos)) {
          add(label + " failed", fmt::format("{}: {} on {}: {}", label, mark_of_failure(result),
                                             measurement.subject.title, cause_of_failure(result)));
        } else if (result.verified && !result.difference.empty()) {
          add(label + " rounds", fmt::format("{} {}.", label, result.difference));
        }
        if (result.earlier && !result.earlier->difference.empty()) {
          add(label + " changed", fmt::format("{} has other outputs than the baseline: {}.", label,
                                              printable(result.earlier->difference)));
        }
      }
    }
    for (const auto& [words, count] : failures | std::views::values) {
      section.notes.push_back(
          measurements.size() == 1
              ? words
              : fmt::format("{} (in {} of {} cases)", words, count, measurements.size()));
    }
  }

  const Comparison& comparison_;
  const Machine& machine_;
  bool shows_change_;
};

}  // namespace

std::string label_of(const Result& result, const Machine& machine) {
  const Candidate& candidate = result.candidate;
  if (!result.picked.empty()) {
    return "auto: " + result.picked;
  }
  const MachineGpu* gpu = machine.find_gpu(candidate.device);
  if (gpu != nullptr && gpu->is_cpu) {
    return printable(candidate.label) + " (a CPU)";
  }
  // It has one instruction set, whose name says nothing.
  return candidate.name == "scalar" ? "scalar" : printable(candidate.label);
}

Report make_report(const Comparison& comparison) {
  return Writer(comparison).report();
}

std::string to_text(const Report& report, size_t columns, bool may_use_bold) {
  std::string text;
  const auto add = [&](const Section& section) {
    const std::string more = to_text(section, columns, may_use_bold);
    text += (text.empty() || more.empty() ? "" : "\n") + more;
  };
  add(report.machine);
  for (const Chapter& chapter : report.chapters) {
    std::ranges::for_each(chapter.sections, add);
  }
  add(report.remarks);
  std::ranges::for_each(report.ending, add);
  return text;
}

}  // namespace calotype::reports
