#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "calotype/core/function_ref.h"
#include "runtime/sources/listing.h"

namespace calotype {

/// Opens a listing's entries for the tasks of a parallel loop. A compressed tar can only go
/// forward, so if there is one, the tasks open their entries in turn.
class EntryOpener {
 public:
  /// `first` is the first task's number.
  explicit EntryOpener(const Listing& listing, size_t first = 0);
  EntryOpener(const EntryOpener&) = delete;
  EntryOpener& operator=(const EntryOpener&) = delete;
  ~EntryOpener();

  /// Every task calls it once. `choose` gives the entry to open, or null for none. Errors give the
  /// cause, and leave the image's name to the caller.
  std::unique_ptr<ByteSource> open(size_t task, FunctionRef<const Entry*()> choose);

 private:
  std::unique_ptr<ByteSource> open_now(const Entry* entry);

  const Listing& listing_;
  bool takes_turns_;
  std::mutex mutex_;
  std::condition_variable turned_;
  size_t next_;
  /// The compressed tar that is being read.
  const Archive* streaming_ = nullptr;
};

}  // namespace calotype
