#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/engine/engine.h"
#include "runtime/engine/loader/sample_maker.h"

// The engine's work for a loader: requests for batches go in, and their pictures come out in order.
namespace calotype {

/// A batch. Skipped images are not in it.
struct Delivery {
  std::vector<MadeSample> samples = {};
  /// The samples' pictures as one tensor, and their masks as one of i64, if they have one shape.
  std::optional<Tensor> images = std::nullopt;
  Tensor masks = {};
  /// The images that were skipped for the first time.
  std::vector<int64_t> newly_skipped = {};
};

/// One thread at a time calls the methods.
class Feed {
 public:
  Feed(std::shared_ptr<LoaderSetup> setup, int threads);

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

  /// In place of add(), for a caller with transforms of its own, who makes the samples.
  void expect(BatchRequest request);
  /// In place of take(), for that caller. It says, in order, which samples failed or had a remark.
  /// Those are read again here, to be skipped, replaced or warned of as usual.
  Delivery settle(const std::vector<size_t>& doubted);

 private:
  struct Workers;
  struct Stack;

  void check_usable() const;
  /// Ends the first request.
  Delivery delivery_of(std::vector<MadeSample> samples);
  void keep_the_readable(Delivery& delivery);
  void add_stand_ins(const BatchRequest& request, Delivery& delivery);
  void skip(const std::exception_ptr& failure, int64_t position, Delivery& delivery);
  void stack_up(const Tensor& room, Delivery& delivery) const;
  /// On the caller's thread.
  MadeSample made_now(const SampleId& id);

  std::shared_ptr<LoaderSetup> setup_;
  int threads_;
  std::shared_ptr<Workers> workers_;
  std::deque<BatchRequest> requests_;
  std::deque<std::shared_ptr<Stack>> stacks_;
  int64_t queued_samples_ = 0;
  Engine engine_;
};

}  // namespace calotype
