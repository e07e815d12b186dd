#pragma once

#include <sys/types.h>

#include <deque>
#include <memory>

#include "runtime/loader/prefetcher.h"

// Requests for batches go in, and their pictures come out in the same order.
namespace calotype {

/// A batch, or with `one_by_one` a part of one. Skipped images are not in it.
struct Samples {
  std::vector<Stack::Member> members = {};
  /// The members' pictures as one tensor, and their masks as one of i64, if they have one shape.
  std::optional<Tensor> images = std::nullopt;
  Tensor masks = {};
  bool is_complete = true;
  /// The images that were skipped for the first time.
  std::vector<int64_t> newly_skipped = {};
};

/// One thread at a time calls the methods.
class Feed {
 public:
  Feed(std::shared_ptr<LoaderSetup> setup, int threads);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  /// False in a forked child, which has none of the threads.
  [[nodiscard]] bool is_usable() const;

  /// Starts the threads that are not running.
  void start() { prefetcher_->start(); }
  /// The threads end once they have made what is queued.
  void wind_down() { prefetcher_->wind_down(); }

  /// Whether another request is needed to keep the threads ahead of the caller.
  [[nodiscard]] bool has_room() const;
  void add(BatchRequest request);
  [[nodiscard]] const std::deque<BatchRequest>& requests() const { return requests_; }

  /// Says whether take() can be called. A request must be queued.
  bool wait(double seconds);
  Samples take();

 private:
  void check_usable() const;
  void keep_the_readable(Samples& samples);
  void add_stand_ins(const BatchRequest& request, Samples& samples);
  void skip(const std::exception_ptr& failure, int64_t position, Samples& samples);
  void stack_up(const Tensor& room, Samples& samples) const;
  /// On the caller's thread.
  Stack::Member made_now(const SampleId& id);

  std::shared_ptr<LoaderSetup> setup_;
  pid_t process_;
  int threads_;
  std::unique_ptr<Prefetcher> prefetcher_;
  std::deque<BatchRequest> requests_;
  int64_t queued_samples_ = 0;
  /// Of the first request's samples.
  int64_t taken_ = 0;
  int64_t delivered_ = 0;
  MemoryBudget budget_{decoding_budget};
  std::optional<SampleMaker> own_maker_;
};

}  // namespace calotype
