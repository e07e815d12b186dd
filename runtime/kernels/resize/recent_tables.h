#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <utility>

#include "runtime/portable/resize_shape.h"

// A cache of weight tables.
namespace calotype::detail {

/// `Make(spec)`, remembered by each thread: photos come in few sizes, and building tables
/// can take as long as the resize itself.
template <auto Make>
const auto& recent_tables(const ResizeSpec& spec) {
  constexpr size_t most_entries = 16;
  constexpr size_t most_weights = 1 << 20;
  using Tables = decltype(Make(spec));
  using Entry = std::pair<ResizeSpec, std::shared_ptr<const Tables>>;
  thread_local std::list<Entry> recent;

  if (const auto found = std::ranges::find(recent, spec, &Entry::first); found != recent.end()) {
    recent.splice(recent.begin(), recent, found);
  } else {
    std::erase_if(recent, [](const Entry& entry) { return entry.second->size() > most_weights; });
    recent.emplace_front(spec, std::make_shared<const Tables>(Make(spec)));
    if (recent.size() > most_entries) {
      recent.pop_back();
    }
  }
  return recent.front().second;
}

}  // namespace calotype::detail
