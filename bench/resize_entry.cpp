// Lets the benchmarks call the library's resize through ctypes, in the same process as the peers.

#include <cstdio>
#include <exception>

#include "calotype/ops/resize.h"
#include "runtime/core/text.h"

namespace {

using namespace calotype;

/// Gives `work` the options, and returns 0 unless something throws.
int with_options(const char* filter, const char* schedule, const auto& work) {
  try {
    work(ResizeOptions{.filter = static_cast<Filter>(position_of(filter, filter_names, "filter")),
                       .schedule = parse_schedule(schedule)});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace

extern "C" {

/// To gray.
int calotype_bench_resize(const uint8_t* source, int source_width, int source_height, int channels,
                          uint8_t* output, int width, int height, const char* filter,
                          const char* schedule) {
  return with_options(filter, schedule, [&](const ResizeOptions& options) {
    resize({source, source_width, source_height, channels}, {output, width, height}, options);
  });
}

/// To as many channels as the source has.
int calotype_bench_resize_channels(const uint8_t* source, int source_width, int source_height,
                                   int channels, uint8_t* output, int width, int height,
                                   const char* filter, const char* schedule) {
  return with_options(filter, schedule, [&](const ResizeOptions& options) {
    resize_channels_out(wrap(output, {height, width, channels}),
                        wrap(source, {source_height, source_width, channels}), options);
  });
}
}
