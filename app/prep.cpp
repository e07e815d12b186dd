#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <cstdio>

#include "app/commands.h"
#include "app/progress_bar.h"
#include "app/wording.h"
#include "runtime/base/files/format.h"
#include "runtime/base/files/json.h"
#include "runtime/base/text.h"
#include "runtime/store/prep/prep_summary.h"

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

PrepOptions options_of(const PrepCommand& command) {
  PrepOptions options = command.options;
  if (!command.other_dataset.empty()) {
    PrepOptions other = options_like(command.other_dataset, complain);
    options.recipe = other.recipe;
    options.chosen = other.chosen;
    options.classes = std::move(other.classes);
  }
  return command.choices.applied_to({options}).prep;
}

PrepSummary prep_with_progress(const PrepCommand& command) {
  ProgressBar bar(!command.quiet, "images");
  PrepOptions options = command.options;
  options.interrupt = &interrupted;
  options.on_progress = [&](size_t done, size_t total) { bar.update(done, total); };
  options.on_skip = [&](const SkippedFile& file) {
    bar.erase();
    complain(fmt::format("skipped {}: {}", printable(file.path.native()),
                         reason_with_flags(file.reason)));
  };
  options.on_warning = [&](const std::string& warning) {
    bar.erase();
    complain(warning);
  };
  if (!command.quiet) {
    options.on_note = options.on_warning;
  }
  if (!command.quiet && !command.json && !options.dry_run) {
    options.on_start = [](const std::string& size) {
      std::printf("%s\n", size.c_str());
      std::fflush(stdout);
    };
  }
  return prep(command.sources, command.output, options);
}

void print_contents(const PrepCommand& command, const PrepSummary& summary) {
  const Recipe& recipe = command.options.recipe;
  const std::string noun = is_array_path(command.output)
                               ? "image"
                               : fmt::format("{} file", name(command.options.format));
  fmt::print("{}: {}{}, {}x{} {}", printable(command.output.native()),
             summary.up_to_date ? "up to date, " : "", counted(summary.rows, noun), recipe.width,
             recipe.height, color_names[static_cast<size_t>(recipe.color)]);
  if (recipe.dtype != DType::u8) {
    fmt::print(" {}", name(recipe.dtype));
  }
  fmt::print(", {}", name(recipe.filter));
  if (!summary.classes.empty()) {
    fmt::print(", {}", counted(summary.classes.size(), "class", "classes"));
  }
  fmt::print(", {}{}\n", readable_bytes(summary.bytes),
             is_array_path(command.output) ? "" : " of pixels");
}

void print_work(const PrepSummary& summary) {
  if (summary.reused > 0) {
    fmt::print("  {} decoded and {} reused, in {}\n", summary.decoded, summary.reused,
               readable_seconds(summary.seconds));
    return;
  }
  fmt::print("  {}, {:.{}f} images/s, schedule {} on {}\n", readable_seconds(summary.seconds),
             rate_of(summary), rate_of(summary) < 10 ? 1 : 0, name(summary.schedule),
             counted(summary.threads, "thread"));
  const auto [reading, decoding, resizing, writing] = summary.times;
  const double percent = (reading + decoding + resizing + writing) / 100;
  fmt::print("  reading {:.0f}%, decoding {:.0f}%, resizing {:.0f}%, writing {:.0f}%\n",
             reading / percent, decoding / percent, resizing / percent, writing / percent);
}

void print_oddities(const Oddities& odd) {
  std::vector<std::string> kinds;
  for (const auto& [count, kind] : {std::pair(odd.rotated, "rotated"),
                                    {odd.sixteen_bit, "16-bit"},
                                    {odd.cmyk, "CMYK"},
                                    {odd.misnamed, "misnamed"}}) {
    if (count > 0) {
      kinds.push_back(fmt::format("{} {}", count, kind));
    }
  }
  if (!kinds.empty()) {
    fmt::print("  other loaders may get wrong: {}\n", fmt::join(kinds, ", "));
  }
}

void print_text(const PrepCommand& command, const PrepSummary& summary) {
  print_contents(command, summary);
  if (command.options.dry_run) {
    fmt::print("  a dry run, so nothing was written\n");
    return;
  }
  if (!summary.up_to_date && summary.rows > 0) {
    print_work(summary);
  }
  print_oddities(summary.oddities);
  if (!summary.skipped.empty()) {
    fmt::print("  {} skipped, listed with the cause in the index\n",
               counted(summary.skipped.size(), "image"));
  }
  if (summary.ignored > 0) {
    fmt::print("  {} ignored: hidden, or not an image\n", counted(summary.ignored, "file"));
  }
}

}  // namespace

Exit run(const PrepCommand& given) {
  PrepCommand command = given;
  command.options = options_of(given);
  catch_interruptions();
  PrepSummary summary;
  try {
    summary = prep_with_progress(command);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::interrupted) {
      throw;
    }
    complain(fmt::format("{}{}", message_of(error),
                         is_array_path(command.output) ? ", and the same command resumes" : ""));
    // Ending by the signal tells a calling script to stop as well.
    std::raise(interrupting_signal);
    return Exit::failed;
  }
  if (command.verbose && !command.options.dry_run) {
    say_why(summary.schedule, summary.reason);
  }
  if (command.json) {
    fmt::print("{}\n", dump_json(summary_to_json(command.output, command.options, summary), 2));
  } else if (!command.quiet) {
    print_text(command, summary);
  }
  return summary.skipped.empty() || command.allow_skips || command.options.dry_run
             ? Exit::done
             : Exit::done_with_skips;
}

}  // namespace calotype::app
