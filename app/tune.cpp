#include <fmt/core.h>
#include <unistd.h>

#include "app/commands.h"
#include "app/progress_bar.h"
#include "app/wording.h"
#include "runtime/base/stopwatch.h"
#include "runtime/compare/reports/table.h"

// `calotype tune`: measures the schedules, and prints what `auto` will pick.
namespace calotype::app {
namespace {

/// "simd.avx2; from 1.0 MB parallel.avx2".
std::string describe(const std::vector<TunedSize>& sizes) {
  std::string words = name(sizes[0].best);
  for (size_t k = 1; k < sizes.size(); ++k) {
    if (sizes[k].best != sizes[k - 1].best) {
      words += fmt::format("; from {} {}", readable_bytes(sizes[k].bytes), name(sizes[k].best));
    }
  }
  return words;
}

reports::Section picks_in(const Profile& profile) {
  reports::Section section{"The fastest on the CPU, by the bytes that a call reads and writes"};
  for (const Variants group : variant_groups()) {
    if (!profile.sizes(group).empty()) {
      const Variant& first = group[0];
      section.notes.push_back(fmt::format("{} {}{}{}: {}", first.kernel, first.dtype,
                                          first.method.empty() ? "" : ", method ", first.method,
                                          describe(profile.sizes(group))));
    }
  }
  return section;
}

}  // namespace

Exit run(const TuneCommand& command) {
  const Stopwatch watch;
  const measure::Tuned tuned = [&] {
    ProgressBar bar(!command.quiet, "steps");
    return measure::tune(command.seconds, [&](size_t done, size_t total, std::string_view) {
      bar.update(done, total);
    });
  }();
  const Profile& profile = tuned.profile;
  if (command.verbose) {
    fmt::print("{}\n", to_text(picks_in(profile), terminal_columns(STDOUT_FILENO), false));
  }
  if (!command.quiet) {
    fmt::print("Tuned for {} on {} in {}.\n", profile.key.cpu,
               counted(profile.key.threads, "thread"), readable_seconds(watch.seconds()));
    if (profile.gpu) {
      fmt::print("{} copies at {} GB/s, and takes {} to start.\n", profile.gpu->name,
                 three_digits(profile.gpu->bytes_per_second / 1e9),
                 readable_duration(profile.gpu->start_seconds));
    }
    fmt::print("auto now follows this profile, until you delete it:\n{}\n",
               printable(tuned.path.native()));
  }
  if (tuned.noisy) {
    complain("the machine was noisy; for a better profile, stop other work and tune again");
  }
  return Exit::done;
}

}  // namespace calotype::app
