#include "runtime/base/memory_budget.h"

namespace calotype {

MemoryBudget::Share::Share(MemoryBudget& budget, size_t bytes) : budget_(budget), bytes_(bytes) {
  std::unique_lock lock(budget.mutex_);
  budget.released_.wait(lock,
                        [&] { return budget.held_ == 0 || budget.held_ + bytes <= budget.total_; });
  budget.held_ += bytes;
}

MemoryBudget::Share::~Share() {
  const std::scoped_lock lock(budget_.mutex_);
  budget_.held_ -= bytes_;
  budget_.released_.notify_all();
}

}  // namespace calotype
