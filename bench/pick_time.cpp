// Prints the seconds that `auto` takes to pick a variant, for work that changes at every call.

#include <fmt/core.h>

#include <algorithm>

#include "runtime/compare/measure/sampler.h"
#include "runtime/compute/dispatch/pick.h"

int main() {
  using namespace calotype;
  std::vector<Work> works;
  for (int power = 10; power <= 30; ++power) {
    for (const Variants group : variant_groups()) {
      if (std::ranges::count(group, ScheduleKind::parallel, &Variant::schedule) > 0) {
        works.push_back({group, int64_t{1} << power, int64_t{1} << power});
      }
    }
  }
  const auto pick_all = [&] {
    for (const Work& work : works) {
      choose_variant(work.group, pick(work, {}).schedule);
    }
  };
  const double seconds = measure::sample(std::array{measure::Trial{pick_all}}, 1).timings[0].median;
  fmt::print("{}\n", seconds / static_cast<double>(works.size()));
}
