#include <fmt/core.h>

#include <csignal>

#include "app/commands.h"
#include "app/progress_bar.h"
#include "app/wording.h"
#include "calotype/core/text.h"
#include "calotype/io/json.h"

namespace calotype::app {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<int> interrupting_signal = 0;

/// The first signal stops the run cleanly; a second ends the process at once.
void catch_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    // Under nohup, or in the background of a script, some are meant to be ignored.
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) {
      continue;
    }
    action.sa_handler = [](int received) {
      interrupting_signal = received;
      interrupted = true;
    };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(number, &action, nullptr);
  }
}

PrepSummary prep_with_progress(const PrepCommand& command) {
  ProgressBar bar(!command.quiet, "images");
  PrepOptions options = command.options;
  options.interrupt = &interrupted;
  options.on_progress = [&](size_t done, size_t total) { bar.update(done, total); };
  options.on_skip = [&](const SkippedFile& file) {
    bar.erase();
    complain(fmt::format("skipped {}: {}", printable(file.path.native()), file.reason));
  };
  options.on_warning = [&](const std::string& warning) {
    bar.erase();
    complain(warning);
  };
  return prep(command.sources, command.output, options);
}

double rate_of(const PrepSummary& summary) {
  return static_cast<double>(summary.rows) / summary.seconds;
}

void print_json(const PrepCommand& command, const PrepSummary& summary) {
  const Recipe& recipe = command.options.recipe;
  const StageTimes& times = summary.times;
  const Json report = {{"output", name_to_json(command.output.native())},
                       {"shape", {summary.rows, recipe.height, recipe.width}},
                       {"rows", summary.rows},
                       {"decoded", summary.rows},
                       {"reused", 0},
                       {"skipped", summary.skipped.size()},
                       {"ignored", summary.ignored},
                       {"classes", names_to_json(summary.classes)},
                       {"schedule", name(summary.schedule)},
                       {"threads", summary.threads},
                       {"seconds", summary.seconds},
                       {"images_per_second", rate_of(summary)},
                       {"stage_seconds",
                        {{"reading", times.reading},
                         {"decoding", times.decoding},
                         {"resizing", times.resizing},
                         {"writing", times.writing}}}};
  fmt::print("{}\n", dump_json(report, 2));
}

void print_text(const PrepCommand& command, const PrepSummary& summary) {
  const Recipe& recipe = command.options.recipe;
  const std::string noun = is_array_path(command.output)
                               ? "image"
                               : fmt::format("{} file", name(command.options.format));
  fmt::print("{}: {}, {}x{} gray, {}", printable(command.output.native()),
             counted(summary.rows, noun), recipe.width, recipe.height, name(recipe.filter));
  if (!summary.classes.empty()) {
    fmt::print(", {}", counted(summary.classes.size(), "class", "classes"));
  }
  fmt::print("\n  {}, {:.{}f} images/s, schedule {} on {}\n", readable_seconds(summary.seconds),
             rate_of(summary), rate_of(summary) < 10 ? 1 : 0, name(summary.schedule),
             counted(summary.threads, "thread"));
  const auto [reading, decoding, resizing, writing] = summary.times;
  const double percent = (reading + decoding + resizing + writing) / 100;
  fmt::print("  reading {:.0f}%, decoding {:.0f}%, resizing {:.0f}%, writing {:.0f}%\n",
             reading / percent, decoding / percent, resizing / percent, writing / percent);
  if (!summary.skipped.empty()) {
    fmt::print("  {} skipped, listed with the cause in the index\n",
               counted(summary.skipped.size(), "image"));
  }
  if (summary.ignored > 0) {
    fmt::print("  {} ignored: hidden, or not an image\n", counted(summary.ignored, "file"));
  }
}

}  // namespace

Exit run(const PrepCommand& command) {
  catch_interruptions();
  PrepSummary summary;
  try {
    summary = prep_with_progress(command);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::interrupted) {
      throw;
    }
    complain(error.what());
    // Ending by the signal tells a calling script to stop as well.
    std::raise(interrupting_signal);
    return Exit::failed;
  }
  if (command.verbose) {
    say_why(summary.schedule, summary.reason);
  }
  if (command.json) {
    print_json(command, summary);
  } else if (!command.quiet) {
    print_text(command, summary);
  }
  return summary.skipped.empty() || command.allow_skips ? Exit::done : Exit::done_with_skips;
}

}  // namespace calotype::app
