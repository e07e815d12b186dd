#include "runtime/engine/loader/feed.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "calotype/core/thread_pool.h"
#include "runtime/base/interruption.h"
#include "runtime/base/random.h"
#include "runtime/base/stopwatch.h"

namespace calotype {
namespace {

constexpr size_t batches_ahead = 3;
/// Small batches need more of them in hand, or threads would stand idle.
constexpr int64_t samples_ahead_per_thread = 4;

constexpr int64_t most_bytes_one_by_one = 256 << 20;

}  // namespace

/// A maker for each thread, and a last one for the caller's.
struct Feed::Workers {
  Workers(std::shared_ptr<LoaderSetup> shared, int threads) : setup(std::move(shared)) {
    while (std::ssize(makers) <= threads) {
      makers.emplace_back(*setup, budget);
    }
  }

  std::shared_ptr<LoaderSetup> setup;
  MemoryBudget budget{decoding_budget};
  std::deque<SampleMaker> makers;
};

/// A request's samples, and the tensor that they go into.
struct Feed::Stack {
  std::vector<MadeSample> samples;
  /// It has the shape of whichever sample was ready first.
  Tensor images;
  std::mutex mutex;

  /// A view of `images`, or memory of its own for another shape.
  Tensor place(size_t k, const Dims& shape, const LoaderSetup& setup) {
    const DType dtype = setup.transforms.dtype();
    const std::scoped_lock lock(mutex);
    if (images.numel() == 0) {
      // A short last batch takes a whole batch's memory, which the pool can use again.
      const int64_t count = std::ssize(samples);
      const int64_t whole = setup.options.batch_size;
      const int64_t room = setup.images.size() > whole ? std::max(whole, count) : count;
      images = setup.buffers->take({room, shape[0], shape[1], shape[2]}, dtype).slice(0, 0, count);
    }
    const Tensor slot = images[static_cast<int64_t>(k)];
    return slot.shape() == shape ? slot : empty(shape, dtype);
  }
};

Feed::Feed(std::shared_ptr<LoaderSetup> setup, int threads, bool one_by_one)
    : setup_(std::move(setup)),
      threads_(threads),
      one_by_one_(one_by_one),
      workers_(std::make_shared<Workers>(setup_, threads)),
      engine_(threads, {one_by_one ? most_bytes_one_by_one : INT64_MAX}) {}

void Feed::check_usable() const {
  if (!is_usable()) {
    throw Error(ErrorCode::unavailable, "a pass cannot go on after a fork; start a new one");
  }
}

bool Feed::has_room() const {
  return requests_.size() < batches_ahead || queued_samples_ < samples_ahead_per_thread * threads_;
}

void Feed::add(BatchRequest request) {
  check_usable();
  const std::shared_ptr<Stack> stack = stacks_.emplace_back(std::make_shared<Stack>());
  stack->samples.reserve(request.samples.size());
  for (const SampleId& id : request.samples) {
    stack->samples.push_back({id});
  }
  const auto make = [stack, workers = workers_, is_alone = one_by_one_](size_t k, int slot) {
    const LoaderSetup& setup = *workers->setup;
    MadeSample& sample = stack->samples[k];
    if (setup.loads(sample.id.position)) {
      workers->makers[slot].make(sample, [&](const Dims& shape) {
        return is_alone ? setup.buffers->take(shape, setup.transforms.dtype())
                        : stack->place(k, shape, setup);
      });
    }
    return sample.image.nbytes();
  };
  engine_.add(request.samples.size(), make);
  queued_samples_ += std::ssize(request.samples);
  requests_.push_back(std::move(request));
}

bool Feed::wait(double seconds) {
  check_usable();
  const Stopwatch waiting;
  const bool is_ready = engine_.wait(next_count(), seconds);
  setup_->stats.waited += waiting.seconds();
  return is_ready;
}

Delivery Feed::take() {
  while (!wait(0.05)) {
    stop_if_interrupted();
  }
  const ThreadLimit alone(1);
  const BatchRequest& request = requests_.front();
  Stack& stack = *stacks_.front();
  engine_.take(next_count());
  Delivery delivery;
  Tensor room = stack.images;
  if (one_by_one_) {
    room = delivery.samples.emplace_back(std::move(stack.samples[taken_])).image.unsqueeze(0);
  } else {
    delivery.samples = std::move(stack.samples);
  }
  taken_ += std::ssize(delivery.samples);
  delivery.is_complete = taken_ == std::ssize(request.samples);
  keep_the_readable(delivery);
  if (delivery.is_complete) {
    add_stand_ins(request, delivery);
  }
  stack_up(room, delivery);
  delivered_ += std::ssize(delivery.samples);
  setup_->stats.samples += std::ssize(delivery.samples);
  if (delivery.is_complete) {
    setup_->stats.batches += std::exchange(delivered_, 0) > 0 ? 1 : 0;
    queued_samples_ -= std::exchange(taken_, 0);
    requests_.pop_front();
    stacks_.pop_front();
  }
  return delivery;
}

void Feed::keep_the_readable(Delivery& delivery) {
  LoaderStats& stats = setup_->stats;
  for (const MadeSample& member : delivery.samples) {
    if (member.failure) {
      skip(member.failure, member.id.position, delivery);
      ++stats.skipped;
    } else if (member.was_made()) {
      setup_->was_loaded[member.id.position].store(true, std::memory_order_relaxed);
      stats.reading += member.times.reading;
      stats.decoding += member.times.decoding;
      stats.transforming += member.times.resizing;
    }
  }
  std::erase_if(delivery.samples, [](const MadeSample& member) { return !member.was_made(); });
}

void Feed::skip(const std::exception_ptr& failure, int64_t position, Delivery& delivery) {
  const auto is_readable = [&](int64_t other) {
    return setup_->is_known_whole[other] || !made_now({other}).failure;
  };
  if (setup_->skips.note(failure, position, is_readable)) {
    delivery.newly_skipped.push_back(position);
  }
}

MadeSample Feed::made_now(const SampleId& id) {
  MadeSample member{id};
  workers_->makers.back().make(member);
  stop_if_interrupted();
  return member;
}

void Feed::add_stand_ins(const BatchRequest& request, Delivery& delivery) {
  const auto is_short = [&] { return delivered_ + std::ssize(delivery.samples) < request.least; };
  const auto offer = [&](int64_t position) {
    if (!is_short() || setup_->skips.has(position) || !setup_->loads(position)) {
      return;
    }
    // Its draws differ from those that it has in its own batch.
    const uint64_t seed = branch(request.samples[0].seed, delivered_ + delivery.samples.size());
    if (MadeSample member = made_now({position, seed}); member.failure) {
      skip(member.failure, position, delivery);
    } else {
      delivery.samples.push_back(std::move(member));
    }
  };
  const int64_t images = setup_->images.size();
  // A small source may have to go round more than once.
  for (size_t before = SIZE_MAX;
       is_short() && std::exchange(before, delivery.samples.size()) != delivery.samples.size();) {
    std::ranges::for_each(request.spares, offer);
    for (int64_t k = 1; k <= images && is_short() && !setup_->skips.has_all(); ++k) {
      if (const int64_t other = (request.samples[0].position + k) % images;
          request.takes_any_image || setup_->was_loaded[other]) {
        offer(other);
      }
    }
    for (const BatchRequest& coming : requests_) {
      std::ranges::for_each(coming.spares, offer);
    }
  }
  if (is_short() && !setup_->options.skips_any_number) {
    throw Error(ErrorCode::bad_data, "no image could be read for a batch");
  }
}

void Feed::stack_up(const Tensor& room, Delivery& delivery) const {
  std::vector<MadeSample>& members = delivery.samples;
  const auto is_like_the_first = [&](const MadeSample& member) {
    return member.image.shape() == members[0].image.shape();
  };
  if (members.empty() || !std::ranges::all_of(members, is_like_the_first)) {
    return;
  }
  const int64_t count = std::ssize(members);
  const Dims& shape = members[0].image.shape();
  const bool fits = room.numel() > 0 && count <= room.size(0) && room[0].shape() == shape;
  const Tensor images =
      fits ? room.slice(0, 0, count)
           : empty({count, shape[0], shape[1], shape[2]}, members[0].image.dtype());
  const int64_t bytes = members[0].image.nbytes();
  for (int64_t k = 0; k < count; ++k) {
    // Only the members after a gap move.
    if (members[k].image.data_ptr() !=
        static_cast<const std::byte*>(images.data_ptr()) + k * bytes) {
      images[k].copy_(members[k].image);
      members[k].image = images[k];
    }
  }
  delivery.images = images;
  if (setup_->masks) {
    const Dims& sides = members[0].mask.shape();
    delivery.masks = setup_->mask_buffers->take({count, sides[0], sides[1]}, DType::i64);
    for (int64_t k = 0; k < count; ++k) {
      delivery.masks[k].copy_(members[k].mask);
    }
  }
}

}  // namespace calotype
