#include "runtime/engine/loader/feed.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "calotype/core/thread_pool.h"
#include "runtime/base/interruption.h"
#include "runtime/base/machine.h"
#include "runtime/base/random.h"
#include "runtime/base/stopwatch.h"

namespace calotype {
namespace {

constexpr size_t batches_ahead = 3;
/// Small batches need more of them in hand, or threads would stand idle.
constexpr int64_t samples_ahead_per_thread = 4;

}  // namespace

/// A maker for each thread, and a last one for the caller's.
struct Feed::Workers {
  Workers(std::shared_ptr<LoaderSetup> shared, int threads) : setup(std::move(shared)) {
    while (std::ssize(makers) <= threads) {
      makers.emplace_back(*setup, budget, ahead);
    }
  }

  std::shared_ptr<LoaderSetup> setup;
  MemoryBudget budget{decoding_budget};
  ReadAhead ahead;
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

Feed::Feed(std::shared_ptr<LoaderSetup> setup, int threads)
    : setup_(std::move(setup)),
      threads_(threads),
      workers_(std::make_shared<Workers>(setup_, threads)),
      engine_(threads) {
  // A launcher may have named the ranks only after the loader was made.
  if (!setup_->options.cache_bytes) {
    setup_->cache.share_among(ranks_on_this_machine());
  }
}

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
    foresee_sample(setup_, id.position, workers_->ahead);
  }
  const auto make = [stack, workers = workers_](size_t k, int slot) {
    const LoaderSetup& setup = *workers->setup;
    MadeSample& sample = stack->samples[k];
    if (setup.loads(sample.id.position)) {
      workers->makers[slot].make(sample,
                                 [&](const Dims& shape) { return stack->place(k, shape, setup); });
    }
    return sample.image.nbytes();
  };
  engine_.add(request.samples.size(), make);
  expect(std::move(request));
}

void Feed::expect(BatchRequest request) {
  check_usable();
  queued_samples_ += std::ssize(request.samples);
  requests_.push_back(std::move(request));
}

bool Feed::wait(double seconds) {
  check_usable();
  const Stopwatch waiting;
  const bool is_ready = engine_.wait(requests_.front().samples.size(), seconds);
  setup_->stats.waited += waiting.seconds();
  return is_ready;
}

Delivery Feed::take() {
  while (!wait(0.05)) {
    stop_if_interrupted();
  }
  const ThreadLimit alone(1);
  const std::shared_ptr<Stack> stack = stacks_.front();
  engine_.take(stack->samples.size());
  Delivery delivery = delivery_of(std::move(stack->samples));
  stacks_.pop_front();
  stack_up(stack->images, delivery);
  return delivery;
}

Delivery Feed::settle(const std::vector<size_t>& doubted) {
  check_usable();
  const ThreadLimit alone(1);
  std::vector<MadeSample> samples;
  for (const SampleId& id : requests_.front().samples) {
    if (!setup_->loads(id.position)) {
      samples.push_back({id});
    } else if (std::ranges::binary_search(doubted, samples.size())) {
      samples.push_back(made_now(id));
    } else {
      samples.push_back({.id = id, .is_the_callers = true});
      setup_->is_known_whole[id.position] = true;
    }
  }
  return delivery_of(std::move(samples));
}

Delivery Feed::delivery_of(std::vector<MadeSample> samples) {
  const BatchRequest& request = requests_.front();
  Delivery delivery{std::move(samples)};
  keep_the_readable(delivery);
  add_stand_ins(request, delivery);
  setup_->stats.samples += std::ssize(delivery.samples);
  setup_->stats.batches += delivery.samples.empty() ? 0 : 1;
  queued_samples_ -= std::ssize(request.samples);
  requests_.pop_front();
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
  const auto is_short = [&] { return std::ssize(delivery.samples) < request.least; };
  const auto offer = [&](int64_t position) {
    if (!is_short() || setup_->skips.has(position) || !setup_->loads(position)) {
      return;
    }
    // Its draws differ from those that it has in its own batch.
    const uint64_t seed = branch(request.samples[0].seed, delivery.samples.size());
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
