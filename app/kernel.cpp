// The commands gather, square and average.

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "app/commands.h"
#include "app/wording.h"
#include "runtime/base/files/json.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/kernels/array_files/kernels.h"
#include "runtime/store/formats/array_swap.h"

namespace calotype::app {
namespace {

extern "C" void report_lost_input(int /*signal*/) {
  constexpr std::string_view message =
      "calotype: an input file was cut short, or its disk failed, while it was being read\n";
  [[maybe_unused]] const ssize_t ignored = write(STDERR_FILENO, message.data(), message.size());
  _exit(static_cast<int>(Exit::failed));
}

WrittenFile compute(const KernelCommand& command) {
  const std::span inputs = command.inputs;
  const std::filesystem::path output = follow_links(command.in_place ? inputs[0] : command.output);
  if (id_of(output) && (output.native().ends_with(".index.json") ||
                        (is_array_path(output) && id_of(index_path(output))))) {
    throw Error(ErrorCode::conflict, "belongs to a prepared dataset; choose another output")
        .about(output.native());
  }
  if (command.kernel == measure::Kernel::gather) {
    return gather_files(inputs[0], inputs.subspan(1), command.output, command.schedule);
  }
  if (command.kernel == measure::Kernel::average) {
    return average_files(inputs[0], inputs[1], command.output, command.raw, command.schedule);
  }
  return command.in_place ? square_file_in_place(inputs[0], command.schedule)
                          : square_file(inputs[0], command.output, command.schedule);
}

std::string describe(const WrittenFile& file) {
  if (file.kind == FileKind::wav) {
    return fmt::format("{}, {}, {} Hz, {}", file.type, counted(file.shape[1], "channel"),
                       file.sample_rate, counted(file.shape[0], "frame"));
  }
  if (file.kind == FileKind::raw) {
    return counted(file.shape[0], "raw byte");
  }
  return fmt::format("{} {}", file.type, to_string(file.shape));
}

}  // namespace

Exit run(const KernelCommand& command) {
  std::signal(SIGBUS, report_lost_input);
  const Stopwatch watch;
  WrittenFile file;
  try {
    file = compute(command);
  } catch (const Error& error) {
    // The arguments here are files' contents, so no error is one of usage.
    complain(message_of(error));
    return Exit::failed;
  }
  const double seconds = watch.seconds();
  const std::string& output = (command.in_place ? command.inputs[0] : command.output).native();
  if (command.verbose && !file.reason.empty()) {
    say_why(file.schedule, file.reason);
  }
  if (command.json) {
    Json report = {{"output", name_to_json(output)},
                   {"kind", name(file.kind)},
                   {"dtype", file.type},
                   {"shape", std::vector(file.shape.begin(), file.shape.end())},
                   {"schedule", name(file.schedule)},
                   {"seconds", seconds}};
    if (file.kind == FileKind::wav) {
      report["sample_rate"] = file.sample_rate;
    }
    fmt::print("{}\n", dump_json(report, 2));
  } else if (!command.quiet) {
    fmt::print("{}: {}; {}, schedule {}\n", printable(output), describe(file),
               readable_seconds(seconds), name(file.schedule));
  }
  return Exit::done;
}

}  // namespace calotype::app
