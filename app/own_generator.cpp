#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "app/commands.h"
#include "app/progress_bar.h"
#include "app/wording.h"
#include "runtime/execute/own_generator/python.h"

// `calotype apply` and `calotype generate`.
namespace calotype::app {

Exit run(const ApplyCommand& command) {
  const ApplySummary summary = [&] {
    ProgressBar bar(!command.quiet, "images");
    ApplyOptions options = command.options;
    options.reading = command.choices.applied_to({}).prep;
    options.on_progress = [&](size_t done, size_t total) { bar.update(done, total); };
    options.on_warning = [&](const std::string& warning) {
      bar.erase();
      complain(warning);
    };
    options.on_skip = [&](const SkippedFile& file) {
      options.on_warning(fmt::format("skipped {}: {}", printable(file.path.native()), file.reason));
    };
    return apply(command.sources, command.output, options);
  }();
  if (!command.quiet) {
    fmt::print("{}: {} through {}, in {} ({:.1f} images/s){}\n", printable(command.output.native()),
               counted(summary.rows, "image"), summary.generator, readable_seconds(summary.seconds),
               static_cast<double>(summary.rows) / summary.seconds,
               summary.skipped > 0 ? fmt::format("; {} skipped", summary.skipped) : "");
  }
  return summary.skipped == 0 || command.allow_skips ? Exit::done : Exit::done_with_skips;
}

Exit run(const GenerateCommand& command) {
  std::vector<std::string> words = halide_job("generate", {});
  words.insert(words.end(), command.arguments.begin(), command.arguments.end());
  execvp(words[0].c_str(), argument_vector(words).data());
  fail_to_start(words[0], errno);
}

}  // namespace calotype::app
