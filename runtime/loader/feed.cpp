#include "runtime/loader/feed.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "calotype/core/thread_pool.h"
#include "runtime/augment/chance.h"
#include "runtime/core/interruption.h"
#include "runtime/core/stopwatch.h"

namespace calotype {
namespace {

constexpr size_t batches_ahead = 3;
/// Small batches need more of them in hand, or threads would stand idle.
constexpr int64_t samples_ahead_per_thread = 4;

}  // namespace

Feed::Feed(std::shared_ptr<LoaderSetup> setup, int threads)
    : setup_(std::move(setup)),
      process_(getpid()),
      threads_(threads),
      prefetcher_(std::make_unique<Prefetcher>(setup_, threads_)) {}

Feed::~Feed() {
  if (!is_usable()) {
    // Its threads could never be joined, and one of them may have held its lock.
    [[maybe_unused]] const Prefetcher* abandoned = prefetcher_.release();
  }
}

bool Feed::is_usable() const {
  return process_ == getpid();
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
  Stack stack;
  stack.members.reserve(setup_->options.one_by_one ? 1 : request.samples.size());
  for (const SampleId& id : request.samples) {
    stack.members.push_back({id});
    if (setup_->options.one_by_one || stack.members.size() == request.samples.size()) {
      prefetcher_->add(std::exchange(stack, {}));
    }
  }
  queued_samples_ += std::ssize(request.samples);
  requests_.push_back(std::move(request));
}

bool Feed::wait(double seconds) {
  check_usable();
  const Stopwatch waiting;
  const bool is_ready = prefetcher_->wait(seconds);
  setup_->stats.waited += waiting.seconds();
  return is_ready;
}

Samples Feed::take() {
  const ThreadLimit alone(1);
  Stack stack = prefetcher_->take();
  const BatchRequest& request = requests_.front();
  taken_ += std::ssize(stack.members);
  Samples samples{.members = std::move(stack.members),
                  .is_complete = taken_ == std::ssize(request.samples)};
  keep_the_readable(samples);
  if (samples.is_complete) {
    add_stand_ins(request, samples);
  }
  stack_up(stack.images, samples);
  delivered_ += std::ssize(samples.members);
  setup_->stats.samples += std::ssize(samples.members);
  if (samples.is_complete) {
    setup_->stats.batches += std::exchange(delivered_, 0) > 0 ? 1 : 0;
    queued_samples_ -= std::exchange(taken_, 0);
    requests_.pop_front();
  }
  return samples;
}

void Feed::keep_the_readable(Samples& samples) {
  LoaderStats& stats = setup_->stats;
  for (const Stack::Member& member : samples.members) {
    if (member.failure) {
      skip(member.failure, member.id.position, samples);
      ++stats.skipped;
    } else if (member.was_made()) {
      setup_->was_loaded[member.id.position].store(true, std::memory_order_relaxed);
      stats.reading += member.times.reading;
      stats.decoding += member.times.decoding;
      stats.transforming += member.times.resizing;
    }
  }
  std::erase_if(samples.members, [](const Stack::Member& member) { return !member.was_made(); });
}

void Feed::skip(const std::exception_ptr& failure, int64_t position, Samples& samples) {
  const auto is_readable = [&](int64_t other) {
    return setup_->is_known_whole[other] || !made_now({other}).failure;
  };
  if (setup_->skips.note(failure, position, is_readable)) {
    samples.newly_skipped.push_back(position);
  }
}

Stack::Member Feed::made_now(const SampleId& id) {
  stop_if_interrupted();
  if (!own_maker_) {
    own_maker_.emplace(*setup_, budget_);
  }
  Stack::Member member{id};
  try {
    member.image = own_maker_->make(id);
    member.mask = own_maker_->mask();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::interrupted) {
      throw;
    }
    member.failure = std::current_exception();
  }
  return member;
}

void Feed::add_stand_ins(const BatchRequest& request, Samples& samples) {
  const auto is_short = [&] { return delivered_ + std::ssize(samples.members) < request.least; };
  const auto offer = [&](int64_t position) {
    if (!is_short() || setup_->skips.has(position) || !setup_->loads(position)) {
      return;
    }
    // Its draws differ from those that it has in its own batch.
    const uint64_t seed =
        augment::branch(request.samples[0].seed, delivered_ + samples.members.size());
    if (Stack::Member member = made_now({position, seed}); member.failure) {
      skip(member.failure, position, samples);
    } else {
      samples.members.push_back(std::move(member));
    }
  };
  const int64_t images = setup_->images.size();
  // A small source may have to go round more than once.
  for (size_t before = SIZE_MAX;
       is_short() && std::exchange(before, samples.members.size()) != samples.members.size();) {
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

void Feed::stack_up(const Tensor& room, Samples& samples) const {
  std::vector<Stack::Member>& members = samples.members;
  const auto is_like_the_first = [&](const Stack::Member& member) {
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
  samples.images = images;
  if (setup_->masks) {
    const Dims& sides = members[0].mask.shape();
    samples.masks = setup_->mask_buffers->take({count, sides[0], sides[1]}, DType::i64);
    for (int64_t k = 0; k < count; ++k) {
      samples.masks[k].copy_(members[k].mask);
    }
  }
}

}  // namespace calotype
