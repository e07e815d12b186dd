#include "runtime/loader/prefetcher.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "calotype/core/thread_pool.h"
#include "runtime/core/interruption.h"

namespace calotype {
namespace {

/// For samples that go one by one, which may be whole photos.
constexpr int64_t most_bytes_ahead = 256 << 20;

}  // namespace

Prefetcher::Prefetcher(std::shared_ptr<LoaderSetup> setup, int threads) : setup_(std::move(setup)) {
  for (int k = 0; k < threads; ++k) {
    hands_.emplace_back(*setup_, budget_);
  }
}

Prefetcher::~Prefetcher() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  work_added_.notify_all();
  for (Hand& hand : hands_) {
    if (hand.thread.joinable()) {
      hand.thread.join();
    }
  }
}

void Prefetcher::start() {
  const std::scoped_lock lock(mutex_);
  is_winding_down_ = false;
  for (Hand& hand : hands_) {
    if (hand.is_running) {
      continue;
    }
    if (hand.thread.joinable()) {
      hand.thread.join();
    }
    try {
      hand.thread = std::thread([this, &hand] { work(hand); });
      hand.is_running = true;
    } catch (const std::system_error& error) {
      // The threads that exist do the work.
      if (std::ranges::none_of(hands_, &Hand::is_running)) {
        throw system_failure("cannot start a thread", error.code().value());
      }
    }
  }
}

void Prefetcher::wind_down() {
  const std::scoped_lock lock(mutex_);
  is_winding_down_ = true;
  work_added_.notify_all();
}

void Prefetcher::add(Stack stack) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(stack));
  queue_.back().members.size() == 1 ? work_added_.notify_one() : work_added_.notify_all();
}

bool Prefetcher::wait(double seconds) {
  std::unique_lock lock(mutex_);
  return stack_finished_.wait_for(lock, std::chrono::duration<double>(seconds), [this] {
    return queue_.front().finished == queue_.front().members.size();
  });
}

Stack Prefetcher::take() {
  const std::scoped_lock lock(mutex_);
  Stack stack = std::move(queue_.front());
  queue_.pop_front();
  --open_;
  bytes_ -= stack.images.nbytes();
  if (has_work()) {
    work_added_.notify_one();
  }
  return stack;
}

bool Prefetcher::has_work() const {
  return open_ < queue_.size() &&
         (!setup_->options.one_by_one || bytes_ < most_bytes_ahead || open_ < 2 * hands_.size());
}

void Prefetcher::work(Hand& hand) {
  const ThreadLimit alone(1);
  const Interruption interruption(&is_stopping_);
  std::unique_lock lock(mutex_);
  while (true) {
    work_added_.wait(lock, [this] { return is_stopping_ || is_winding_down_ || has_work(); });
    if (is_stopping_ || !has_work()) {
      hand.is_running = false;
      return;
    }
    // A deque keeps its elements in place, and an unfinished stack is never taken.
    Stack& stack = queue_[open_];
    Stack::Member& member = stack.members[stack.started++];
    open_ += stack.started == stack.members.size() ? 1 : 0;
    lock.unlock();
    make(stack, member, hand.maker);
    lock.lock();
    if (++stack.finished == stack.members.size()) {
      stack_finished_.notify_one();
    }
  }
}

void Prefetcher::make(Stack& stack, Stack::Member& member, SampleMaker& maker) {
  if (!setup_->loads(member.id.position)) {
    return;
  }
  const DType dtype = setup_->pipeline.dtype();
  const auto place = [&](const Dims& shape) {
    const std::scoped_lock lock(mutex_);
    if (stack.images.numel() == 0) {
      // A short last batch takes a whole batch's memory, which the pool can use again.
      const LoaderOptions& options = setup_->options;
      const int64_t count = std::ssize(stack.members);
      const bool is_pooled = !options.one_by_one && setup_->images.size() > options.batch_size;
      const int64_t room = is_pooled ? std::max(options.batch_size, count) : count;
      stack.images =
          setup_->buffers->take({room, shape[0], shape[1], shape[2]}, dtype).slice(0, 0, count);
      bytes_ += stack.images.nbytes();
    }
    const Tensor slot = stack.images[&member - stack.members.data()];
    return member.image = slot.shape() == shape ? slot : empty(shape, dtype);
  };
  try {
    maker.make(member.id, place);
    member.times = maker.times();
    member.mask = maker.mask();
  } catch (...) {
    member.failure = std::current_exception();
  }
}

}  // namespace calotype
