#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/engine/engine.h"
#include "runtime/engine/loader/sample_maker.h"

// The engine's work for a loader: requests for batches go in, and their pictures come out in order.
namespace calotype {

/// A batch, or a part of one. Skipped images are not in it.
struct Delivery {
  std::vector<MadeSample> samples = {};
  /// The samples' pictures as one tensor, and their masks as one of i64, if they have one shape.
  std::optional<Tensor> images = std::nullopt;
  Tensor masks = {};
  bool is_complete = true;
  /// The images that were skipped for the first time.
  std::vector<int64_t> newly_skipped = {};
};

/// One thread at a time calls the methods.
class Feed {
 public:
  /// `one_by_one` hands out each sample as soon as it is ready, for a caller with transforms of its
  /// own. Such samples may be whole photos, so few are held.
  Feed(std::shared_ptr<LoaderSetup> setup, int threads, bool one_by_one = false);

  /// False in a forked child, which has none of the threads.
  [[nodiscard]] bool is_usable() const { return engine_.is_usable(); }
  /// Starts the threads that are not running.
  void start() { engine_.start(); }
  /// The threads end once they have made what is queued.
  void wind_down() { engine_.wind_down(); }

  /// Whether another request is needed to keep the threads ahead of the caller.
  [[nodiscard]] bool has_room() const;
  void add(BatchRequest request);
  [[nodiscard]] const std::deque<BatchRequest>& requests() const { return requests_; }

  /// Says whether take() would return at once. A request must be queued.
  bool wait(double seconds);
  Delivery take();

 private:
  struct Workers;
  struct Stack;

  void check_usable() const;
  [[nodiscard]] size_t next_count() const { return one_by_one_ ? 1 : requests_[0].samples.size(); }
  void keep_the_readable(Delivery& delivery);
  void add_stand_ins(const BatchRequest& request, Delivery& delivery);
  void skip(const std::exception_ptr& failure, int64_t position, Delivery& delivery);
  void stack_up(const Tensor& room, Delivery& delivery) const;
  /// On the caller's thread.
  MadeSample made_now(const SampleId& id);

  std::shared_ptr<LoaderSetup> setup_;
  int threads_;
  bool one_by_one_;
  std::shared_ptr<Workers> workers_;
  std::deque<BatchRequest> requests_;
  std::deque<std::shared_ptr<Stack>> stacks_;
  int64_t queued_samples_ = 0;
  /// Of the first request's samples.
  int64_t taken_ = 0;
  int64_t delivered_ = 0;
  Engine engine_;
};

}  // namespace calotype
