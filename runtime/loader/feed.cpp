#include "runtime/loader/feed.h"

#include <unistd.h>

#include <algorithm>

namespace calotype {
namespace {

constexpr int64_t batches_ahead = 3;
/// For samples that go one by one, which may be whole photos.
constexpr int64_t most_bytes_ahead = 256 << 20;

}  // namespace

Feed::Feed(std::shared_ptr<LoaderSetup> setup, EpochOrder order, int64_t first, bool continues)
    : setup_(std::move(setup)),
      continues_(continues),
      process_(getpid()),
      taken_(std::min(first, order.size())),
      queued_(taken_),
      prefetcher_(std::make_unique<Prefetcher>(setup_)) {
  orders_.push_back(std::move(order));
}

Feed::~Feed() {
  if (!is_usable()) {
    // Its threads could never be joined, and one of them may have held its lock.
    [[maybe_unused]] const Prefetcher* abandoned = prefetcher_.release();
  }
}

bool Feed::is_usable() const {
  return process_ == getpid();
}

void Feed::start() {
  prefetcher_->start();
  fill_queue();
}

Stack Feed::take() {
  Stack stack = prefetcher_->take();
  taken_ += std::ssize(stack.members);
  largest_sample_bytes_ = std::max(largest_sample_bytes_, stack.images.nbytes());
  fill_queue();
  return stack;
}

void Feed::turn_epoch() {
  add_following_epoch();
  queued_ -= order().size();
  taken_ = 0;
  orders_.pop_front();
  prefetcher_->wind_down();
}

void Feed::add_following_epoch() {
  if (orders_.size() == 1) {
    orders_.emplace_back(setup_->images.size(), std::nullopt, order().epoch() + 1, setup_->options);
  }
}

void Feed::fill_queue() {
  const LoaderOptions& options = setup_->options;
  const int64_t size = order().size();
  // Small batches need more of them in hand, or threads would stand idle.
  const int64_t to_keep_busy = int64_t{2} * setup_->threads;
  int64_t ahead = std::max(batches_ahead * std::min(options.batch_size, size), 2 * to_keep_busy);
  if (options.one_by_one) {
    const int64_t fit = largest_sample_bytes_ == 0 ? 0 : most_bytes_ahead / largest_sample_bytes_;
    ahead = std::clamp(fit, to_keep_busy, ahead);
  }
  while (queued_ < (continues_ ? 2 * size : size)) {
    const int64_t first = queued_ % size;
    const int64_t count = std::min(options.one_by_one ? 1 : options.batch_size, size - first);
    if (queued_ + count - taken_ > ahead) {
      return;
    }
    if (queued_ >= size) {
      add_following_epoch();
    }
    Stack stack;
    for (int64_t k = first; k < first + count; ++k) {
      stack.members.push_back({orders_[queued_ / size][k]});
    }
    prefetcher_->add(std::move(stack));
    queued_ += count;
  }
}

}  // namespace calotype
