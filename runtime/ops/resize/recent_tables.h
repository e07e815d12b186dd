#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <utility>

#include "calotype/ops/filter.h"
#include "runtime/portable/resize_shape.h"

// A cache of weight tables.
namespace calotype::detail {

/// `Make(filter, shape)`, remembered by each thread: photos come in few sizes, and building tables
/// can take as long as the resize itself.
template <auto Make>
const auto& recent_tables(Filter filter, const ResizeShape& shape) {
  constexpr size_t most_entries = 16;
  constexpr size_t most_weights = 1 << 20;
  using Key = std::pair<Filter, ResizeShape>;
  using Tables = decltype(Make(filter, shape));
  using Entry = std::pair<Key, std::shared_ptr<const Tables>>;
  thread_local std::list<Entry> recent;

  const Key key{filter, shape};
  if (const auto found = std::ranges::find(recent, key, &Entry::first); found != recent.end()) {
    recent.splice(recent.begin(), recent, found);
  } else {
    std::erase_if(recent, [](const Entry& entry) { return entry.second->size() > most_weights; });
    recent.emplace_front(key, std::make_shared<const Tables>(Make(filter, shape)));
    if (recent.size() > most_entries) {
      recent.pop_back();
    }
  }
  return recent.front().second;
}

}  // namespace calotype::detail
