#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "runtime/base/function_ref.h"
#include "runtime/sources/listing.h"

namespace calotype {

/// Opens a listing's entries for the tasks of a parallel loop. A compressed tar can only go
/// forward, so if there is one, the tasks open their entries in turn.
class EntryOpener {
 public:
  explicit EntryOpener(const Listing& listing);
  EntryOpener(const EntryOpener&) = delete;
  EntryOpener& operator=(const EntryOpener&) = delete;
  ~EntryOpener();

  [[nodiscard]] bool takes_turns() const { return takes_turns_; }

  /// Every task calls it once. `choose` gives the entry to open, or null for none. Errors give the
  /// cause, and leave the image's name to the caller.
  std::unique_ptr<ByteSource> open(size_t task, FunctionRef<const Entry*()> choose);

 private:
  const Listing& listing_;
  bool takes_turns_;
  std::mutex mutex_;
  std::condition_variable turned_;
  size_t next_ = 0;
  /// The compressed tar that is being read.
  const Archive* streaming_ = nullptr;
};

}  // namespace calotype
