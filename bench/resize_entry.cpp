// Lets the benchmarks call the library's resize through ctypes, in the same process as the peers.

#include <cstdio>
#include <exception>

#include "calotype/core/text.h"
#include "calotype/ops/resize.h"

extern "C" int calotype_bench_resize(const uint8_t* source, int source_width, int source_height,
                                     int channels, uint8_t* output, int width, int height,
                                     const char* filter, const char* schedule) {
  using namespace calotype;
  try {
    resize({source, source_width, source_height, channels}, {output, width, height},
           {.filter = static_cast<Filter>(position_of(filter, filter_names, "filter")),
            .schedule = parse_schedule(schedule)});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
