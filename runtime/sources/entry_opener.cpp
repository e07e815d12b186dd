#include "runtime/sources/entry_opener.h"

#include <algorithm>

namespace calotype {

EntryOpener::EntryOpener(const Listing& listing)
    : listing_(listing), takes_turns_(std::ranges::any_of(listing.entries, &Entry::is_streamed)) {}

EntryOpener::~EntryOpener() {
  if (streaming_ != nullptr) {
    streaming_->close_stream();
  }
}

std::unique_ptr<ByteSource> EntryOpener::open(size_t task, FunctionRef<const Entry*()> choose) {
  const auto open_now = [&](const Entry* entry) {
    return entry == nullptr ? nullptr : listing_.open(*entry);
  };
  if (!takes_turns_) {
    return open_now(choose());
  }
  std::unique_lock lock(mutex_);
  turned_.wait(lock, [&] { return next_ == task; });
  // The next task wakes when the lock is free, however this one ends.
  ++next_;
  turned_.notify_all();
  const Entry* entry = choose();
  if (entry != nullptr && entry->is_streamed()) {
    const Archive* archive = listing_.sources[entry->source].archive.get();
    if (const Archive* before = std::exchange(streaming_, archive);
        before != nullptr && before != archive) {
      before->close_stream();
    }
  }
  return open_now(entry);
}

}  // namespace calotype
