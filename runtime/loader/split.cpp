#include "runtime/loader/split.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "calotype/core/error.h"
#include "runtime/augment/chance.h"

namespace calotype {

std::pair<std::vector<int64_t>, std::vector<int64_t>> split_positions(
    std::span<const int64_t> labels, double share, uint64_t seed) {
  if (std::isnan(share) || share <= 0 || share >= 1) {
    detail::refuse(fmt::format("the share to split off must be between 0 and 1, not {}", share));
  }
  struct Class {
    std::vector<int64_t> members;
    int64_t taken = 0;
    double owed = 0;
  };
  std::map<int64_t, Class> classes;
  for (int64_t position = 0; position < std::ssize(labels); ++position) {
    classes[labels[position]].members.push_back(position);
  }
  int64_t left = std::llround(share * static_cast<double>(labels.size()));
  std::vector<Class*> in_any_order;
  for (auto& [label, each] : classes) {
    augment::Chance(augment::branch(seed, label)).shuffle(each.members);
    const double exact = share * static_cast<double>(each.members.size());
    each.taken = static_cast<int64_t>(exact);
    each.owed = exact - std::floor(exact);
    left -= each.taken;
    in_any_order.push_back(&each);
  }
  // Rounding down leaves some images over. They go to the classes that lost most by it.
  augment::Chance(seed).shuffle(in_any_order);
  std::multimap<double, Class*, std::greater<>> by_loss;
  for (Class* each : in_any_order) {
    by_loss.emplace(each->owed, each);
  }
  std::vector<int64_t> rest;
  std::vector<int64_t> part;
  for (const auto& [loss, each] : by_loss) {
    if (left > 0 && each->taken + 1 < std::ssize(each->members)) {
      ++each->taken;
      --left;
    }
    const auto middle = each->members.begin() + each->taken;
    part.insert(part.end(), each->members.begin(), middle);
    rest.insert(rest.end(), middle, each->members.end());
  }
  std::ranges::sort(rest);
  std::ranges::sort(part);
  return {std::move(rest), std::move(part)};
}

}  // namespace calotype
