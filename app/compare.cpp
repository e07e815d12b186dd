#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <list>

#include "app/commands.h"
#include "app/progress_bar.h"
#include "app/wording.h"
#include "runtime/base/files/atomic_file.h"
#include "runtime/base/files/format.h"
#include "runtime/compare/changes.h"
#include "runtime/compare/compare.h"
#include "runtime/compare/measure/ranking.h"
#include "runtime/compare/reports/files.h"
#include "runtime/compare/results_file.h"

// `compare` and `check`: measures, prints the table, and writes the files that were asked for.
namespace calotype::app {
namespace {

namespace fs = std::filesystem;
using namespace measure;

/// A file that was asked for. It is opened first, so that a bad path costs no measuring.
class Output {
 public:
  Output(const fs::path& path, std::function<std::string()> content)
      : content_(std::move(content)) {
    if (path != "-") {
      file_.emplace(path);
    }
  }

  [[nodiscard]] bool is_standard_output() const { return !file_; }

  void write() {
    if (file_) {
      file_->write_at(0, bytes_of(content_()));
      file_->sync();
    } else {
      fmt::print("{}", content_());
    }
  }

  void commit() {
    if (file_) {
      file_->commit();
    }
  }

 private:
  std::function<std::string()> content_;
  std::optional<AtomicFile> file_;
};

void check_outputs_differ(const CompareCommand& command) {
  std::vector<fs::path> places;
  const auto place_of = [](const fs::path& path) {
    std::error_code unreachable;
    return path == "-" ? path : fs::weakly_canonical(fs::absolute(follow_links(path)), unreachable);
  };
  for (const fs::path* path : {&command.json, &command.csv, &command.plot, &command.html}) {
    if (path->empty()) {
      continue;
    }
    const fs::path place = place_of(*path);
    for (const fs::path& source : command.request.generator.paths_read()) {
      places.push_back(place_of(source));
    }
    if (!command.request.against.empty()) {
      places.push_back(place_of(command.request.against));
    }
    // New results may replace the baseline, but nothing else may.
    const bool hits_baseline =
        path != &command.json && !command.baseline.empty() && place == place_of(command.baseline);
    if (!place.empty() && (hits_baseline || std::ranges::count(places, place) > 0)) {
      detail::refuse(fmt::format("{} is named for two purposes", printable(path->native())));
    }
    places.push_back(place);
  }
}

/// A slip here would put SVG in a picture's place.
void check_plot_name(const fs::path& path) {
  if (path.has_extension() && path.extension() != ".svg" && path.extension() != ".SVG") {
    detail::refuse(
        fmt::format("--plot writes SVG, so {} should end in .svg", printable(path.native())));
  }
}

void print(const reports::Report& report) {
  const char* no_colour = std::getenv("NO_COLOR");
  const bool bold = isatty(STDOUT_FILENO) == 1 && (no_colour == nullptr || *no_colour == '\0');
  fmt::print("{}", to_text(report, terminal_columns(STDOUT_FILENO), bold));
  std::fflush(stdout);
}

void warn_about(const Comparison& comparison, const std::optional<Baseline>& baseline,
                const CompareCommand& command) {
  for (const Measurement& measurement : comparison.measurements) {
    for (const Result& result : measurement.results) {
      if (const std::vector<std::string> lost = lost_sizes(result); !lost.empty()) {
        complain(fmt::format("{} now refuses {}, such as {}; --must-run names those that matter",
                             printable(result.candidate.label), counted(lost.size(), "size"),
                             printable(lost[0])));
      }
      if (command.verbose && result.candidate.is_auto) {
        say_why(parse_schedule(result.picked), result.reason, measurement.subject.title);
      }
    }
  }
  if (baseline && !has_earlier_times(comparison)) {
    complain(fmt::format("{} has none of these cases", printable(baseline->path().native())));
  } else if (baseline && !baseline->has_settings_of(comparison)) {
    complain(fmt::format("{} was measured with other --threads or --cache",
                         printable(baseline->path().native())));
  }
  const auto noisy = std::ranges::count_if(comparison.measurements, is_noisy);
  // Among hundreds of sizes a few are always noisy, and their neighbours make up for them.
  if (10 * noisy > std::ssize(comparison.measurements)) {
    const size_t cases = comparison.measurements.size();
    complain(
        fmt::format("the machine was too noisy to tell the fastest apart{}; stop other work, or "
                    "raise --seconds",
                    cases == 1 ? "" : fmt::format(" in {} of {} cases", noisy, cases)));
  }
}

}  // namespace

Exit run(const CompareCommand& command) {
  check_outputs_differ(command);
  check_plot_name(command.plot);
  const std::optional<Baseline> baseline =
      command.baseline.empty() ? std::nullopt : std::optional(Baseline(command.baseline));
  Comparison comparison;
  reports::Report report;
  std::list<Output> outputs;
  const auto add = [&](const fs::path& path, const std::function<std::string()>& content) {
    if (!path.empty()) {
      outputs.emplace_back(path, content);
    }
  };
  add(command.csv, [&] { return reports::to_csv(comparison); });
  add(command.json, [&] { return results_to_json(comparison); });
  add(command.plot, [&] { return reports::to_svg(comparison, comparison.measurements); });
  add(command.html, [&] { return reports::to_html(comparison, report); });
  {
    ProgressBar bar(!command.quiet, "cases");
    Request request = command.request;
    request.explains_all = command.verbose || !command.html.empty();
    comparison = compare(request, [&](size_t done, size_t total, std::string_view unit) {
      bar.update(done, total, unit);
    });
  }
  if (baseline) {
    baseline->add_to(comparison, command.request.tolerance);
  }
  report = reports::make_report(comparison);
  std::ranges::for_each(outputs, &Output::write);
  std::ranges::for_each(outputs, &Output::commit);
  if (!command.quiet && std::ranges::none_of(outputs, &Output::is_standard_output)) {
    print(report);
  }
  warn_about(comparison, baseline, command);
  const std::optional<double>& limit = command.request.max_slowdown;
  std::vector<std::string> complaints =
      limit ? regressions(comparison, *limit) : std::vector<std::string>();
  if (const std::string complaint = comparison.complaint(); !complaint.empty()) {
    complaints.push_back(complaint);
  }
  for (const std::string& complaint : complaints) {
    complain(complaint);
  }
  if (!complaints.empty()) {
    return Exit::failed;
  }
  return comparison.skipped.empty() ? Exit::done : Exit::done_with_skips;
}

}  // namespace calotype::app
