#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "calotype/core/error.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/random.h"
#include "runtime/sources/images/images.h"

namespace calotype {
namespace {

uint64_t rank_of(std::string_view name, uint64_t seed) {
  return branch(seed, hash_of(bytes_of(composed(name))));
}

/// Sorts a class's images by a hash of their paths inside the class's folder, which a folder, its
/// archive and its prepared dataset have alike.
void sort_by_rank(std::vector<int64_t>& members, const Catalog& source,
                  const std::string& class_name, uint64_t seed) {
  const std::string folder = '/' + composed(class_name) + '/';
  std::vector<std::pair<uint64_t, int64_t>> ranks;
  std::map<uint64_t, int> uses;
  for (const int64_t position : members) {
    const std::string name = '/' + composed(source.identity(position));
    const size_t start = name.rfind(folder);
    const uint64_t rank =
        rank_of(name.substr(start == std::string::npos ? 1 : start + folder.size()), seed);
    ranks.emplace_back(rank, position);
    ++uses[rank];
  }
  // Files of one name, in a list or in several sources, are told apart by their folders.
  for (auto& [rank, position] : ranks) {
    if (uses[rank] > 1) {
      const std::filesystem::path parent = source.path(position).parent_path();
      rank = rank_of((parent.parent_path().filename() / parent.filename()).native(), rank);
    }
  }
  std::ranges::sort(ranks);
  std::ranges::transform(ranks, members.begin(), [](const auto& each) { return each.second; });
}

}  // namespace

std::pair<std::vector<int64_t>, std::vector<int64_t>> split_positions(const Catalog& source,
                                                                      double share, uint64_t seed) {
  if (std::isnan(share) || share <= 0 || share >= 1) {
    detail::refuse(fmt::format("the share to split off must be between 0 and 1, not {}", share));
  }
  struct Class {
    std::vector<int64_t> members;
    int64_t taken = 0;
    double owed = 0;
  };
  std::map<int64_t, Class> classes;
  for (int64_t position = 0; position < source.size(); ++position) {
    classes[source.label(position)].members.push_back(position);
  }
  int64_t left = std::llround(share * static_cast<double>(source.size()));
  std::multimap<uint64_t, Class*> in_any_order;
  for (auto& [label, each] : classes) {
    const std::string name = label < 0 ? "" : source.class_names()[label];
    sort_by_rank(each.members, source, name, rank_of(name, seed));
    const double exact = share * static_cast<double>(each.members.size());
    each.taken = static_cast<int64_t>(exact);
    each.owed = exact - std::floor(exact);
    left -= each.taken;
    in_any_order.emplace(rank_of(name, seed), &each);
  }
  // Rounding down leaves some images over. They go to the classes that lost most by it.
  std::multimap<double, Class*, std::greater<>> by_loss;
  for (const auto& [rank, each] : in_any_order) {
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
