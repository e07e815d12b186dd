#pragma once

#include <sys/types.h>

#include <memory>

#include "runtime/loader/prefetcher.h"

// Keeps a prefetcher's queue a few batches ahead of the caller, across the ends of epochs too.
namespace calotype {

class Feed {
 public:
  /// Starts at sample `first` of the order. With `continues`, the following epochs' own orders come
  /// after it.
  Feed(std::shared_ptr<LoaderSetup> setup, EpochOrder order, int64_t first, bool continues);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  /// False in a forked child, which has none of the threads.
  [[nodiscard]] bool is_usable() const;

  /// The epoch that is being taken, and how many of its samples have been.
  [[nodiscard]] const EpochOrder& order() const { return orders_.front(); }
  [[nodiscard]] int64_t taken() const { return taken_; }
  [[nodiscard]] bool is_at_end() const { return taken_ >= order().size(); }

  void start();
  /// Says whether take() can be called. The epoch must not be at its end.
  bool wait(double seconds) { return prefetcher_->wait(seconds); }
  Stack take();
  /// At the end of an epoch, for a feed that continues. The threads end once they have made the
  /// next epoch's first batches, and start() brings them back.
  void turn_epoch();

 private:
  void fill_queue();
  void add_following_epoch();

  std::shared_ptr<LoaderSetup> setup_;
  bool continues_;
  pid_t process_;
  /// This epoch's, and perhaps the next one's.
  std::deque<EpochOrder> orders_;
  int64_t taken_;
  /// The next sample to queue, counted from the start of this epoch.
  int64_t queued_;
  int64_t largest_sample_bytes_ = 0;
  std::unique_ptr<Prefetcher> prefetcher_;
};

}  // namespace calotype
