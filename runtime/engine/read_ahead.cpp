#include "runtime/engine/read_ahead.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <ctime>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "runtime/base/files/buffered_source.h"
#include "runtime/base/interruption.h"
#include "runtime/base/stopwatch.h"
#include "runtime/codecs/pixel_source.h"

namespace calotype {
namespace {

using namespace std::chrono_literals;

constexpr int64_t most_bytes_ahead = 64 << 20;
/// A larger file is read as it is decoded.
constexpr int64_t most_file_bytes = 16 << 20;
/// Storage is slow if a file means waiting for twice as long, and each such wait earns a reader.
constexpr double seconds_per_reader = 50e-6;
/// So that a thread that once lost its CPU does not pass for slow storage.
constexpr double longest_counted_wait = 64 * seconds_per_reader;
constexpr int reads_per_probe = 8;

bool is_unread(const ByteSource* source) {
  return source != nullptr && source->in_memory().empty() &&
         dynamic_cast<const PixelSource*>(source) == nullptr;
}

std::unique_ptr<ByteSource> read_whole(std::unique_ptr<ByteSource> source) {
  if (!is_unread(source.get()) || std::cmp_greater(source->size(), most_file_bytes)) {
    return source;
  }
  try {
    auto whole = std::make_unique<BufferedSource>(source->size());
    if (source->read_at(0, whole->room()) < whole->size()) {
      return source;
    }
    whole->set_version(source->version());
    return whole;
  } catch (const Error&) {
    // The decoder meets it too, and knows whether it matters.
    return source;
  }
}

/// Of this thread.
int64_t sleeps() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

double cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

class ReadAhead::State : public std::enable_shared_from_this<State> {
 public:
  [[nodiscard]] bool is_slow() const { return wait_ >= 2 * seconds_per_reader; }

  void foresee(int64_t key, std::function<Open> open) {
    const auto request = std::make_shared<Request>(Request{.open = std::move(open)});
    const std::scoped_lock lock(mutex_);
    foreseen_.emplace(key, request);
    queue_.push_back(request);
    find_a_reader();
  }

  void forget(int64_t key) {
    const std::scoped_lock lock(mutex_);
    if (const std::shared_ptr<Request> request = claim(key)) {
      drop(*request);
    }
  }

  std::unique_ptr<ByteSource> take(int64_t key, FunctionRef<Open> open) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Request> request = claim(key);
    while (request && !request->is_read && (request->has_begun || find_a_reader())) {
      if (!is_read_.wait_for(lock, 20ms, [&] { return request->is_read; })) {
        // The poll may take Python's lock.
        lock.unlock();
        stop_if_interrupted();
        lock.lock();
      }
    }
    if (request) {
      drop(*request);
    }
    const bool is_probe = wait_ > seconds_per_reader / 2 || ++reads_ % reads_per_probe == 0;
    lock.unlock();
    if (!request || !request->has_begun || request->is_given_up) {
      return is_probe ? timed_read(open) : open();
    }
    if (request->failure) {
      std::rethrow_exception(request->failure);
    }
    return std::move(request->source);
  }

  void put_back(int64_t key, std::unique_ptr<ByteSource> source) {
    Request request{.open = {}, .source = std::move(source), .has_begun = true, .is_read = true};
    const std::scoped_lock lock(mutex_);
    foreseen_.emplace(key, std::make_shared<Request>(std::move(request)));
  }

  void stop() {
    // A forked child has no readers, and one of them may have held the lock.
    if (process_ != getpid()) {
      return;
    }
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    // So that no reader is the last to hold the caller's objects.
    const auto held = std::pair(std::exchange(queue_, {}), std::exchange(foreseen_, {}));
    has_work_.notify_all();
    is_read_.wait_for(lock, 200ms, [this] { return readers_ == 0; });
    lock.unlock();
  }

 private:
  struct Request {
    std::function<Open> open;
    std::unique_ptr<ByteSource> source = nullptr;
    std::exception_ptr failure = nullptr;
    /// Its part of `bytes_`.
    int64_t bytes = 0;
    bool has_begun = false;
    bool is_read = false;
    bool is_claimed = false;
    bool is_dropped = false;
    /// Its taker opens it again, so that no descriptor is held meanwhile.
    bool is_given_up = false;
  };

  std::unique_ptr<ByteSource> timed_read(FunctionRef<Open> open) {
    const Stopwatch watch;
    const double start = cpu_seconds();
    const int64_t sleeps_before = sleeps();
    std::unique_ptr<ByteSource> source = read_whole(open());
    // On a busy machine a thread waits for a CPU too, in proportion to its work.
    const double work = cpu_seconds() - start;
    // A thread that never slept lost its CPU, to the other readers or to the host. Some sandboxes
    // count no sleeps at all.
    const bool may_have_slept = sleeps_before == 0 || sleeps() > sleeps_before;
    const double wait =
        may_have_slept ? std::clamp(watch.seconds() - 2 * work, 0.0, longest_counted_wait) : 0;
    // A clear answer at the start weighs more, so that a short job soon has its readers, or none.
    const bool is_clear = wait < seconds_per_reader || wait == longest_counted_wait;
    wait_ = wait_ + (wait - wait_) / (is_clear && ++clear_reads_ <= 8 ? 2 : 32);
    return source;
  }

  std::shared_ptr<Request> claim(int64_t key) {
    const auto found = foreseen_.lower_bound(key);
    if (found == foreseen_.end() || found->first != key) {
      return nullptr;
    }
    found->second->is_claimed = true;
    return std::move(foreseen_.extract(found).mapped());
  }

  void drop(Request& request) {
    request.is_dropped = true;
    bytes_ -= std::exchange(request.bytes, 0);
    find_a_reader();
  }

  [[nodiscard]] bool can_begin() {
    while (!queue_.empty() && queue_.front()->is_dropped) {
      queue_.pop_front();
    }
    return !is_stopping_ && !queue_.empty() && is_slow() &&
           (bytes_ < most_bytes_ahead || queue_.front()->is_claimed);
  }

  /// Says whether a reader will come to the queue.
  bool find_a_reader() {
    if (!can_begin()) {
      return false;
    }
    if (idle_ > 0) {
      has_work_.notify_one();
    } else if (readers_ < wait_ / seconds_per_reader * std::max(threads_ / 16, 1)) {
      try {
        std::thread([self = shared_from_this()] { self->serve(); }).detach();
        ++readers_;
        ++idle_;
      } catch (const std::system_error&) {
        return readers_ > 0;
      }
    }
    return true;
  }

  void serve() {
    const Interruption interruption(&is_stopping_);
    std::unique_lock lock(mutex_);
    while (has_work_.wait_for(lock, 20ms, [this] { return is_stopping_ || can_begin(); }) &&
           !is_stopping_) {
      --idle_;
      read_next(lock);
      ++idle_;
    }
    --idle_;
    --readers_;
    is_read_.notify_all();
  }

  std::unique_ptr<ByteSource> open_if_it_fits(Request& request) {
    std::unique_ptr<ByteSource> source = request.open();
    const std::scoped_lock lock(mutex_);
    latest_bytes_ = source ? static_cast<int64_t>(source->size()) : 0;
    bytes_ -= std::exchange(request.bytes, 0);
    request.is_given_up =
        is_unread(source.get()) &&
        (latest_bytes_ > most_file_bytes || bytes_ + latest_bytes_ > 2 * most_bytes_ahead);
    if (request.is_given_up || request.is_dropped) {
      return nullptr;
    }
    bytes_ += request.bytes = latest_bytes_;
    return source;
  }

  void read_next(std::unique_lock<std::mutex>& lock) {
    const std::shared_ptr<Request> request = std::move(queue_.front());
    queue_.pop_front();
    request->has_begun = true;
    // Until its size is known, it counts as much as the file before it.
    bytes_ += request->bytes = latest_bytes_;
    find_a_reader();
    lock.unlock();
    try {
      request->source = timed_read([&] { return open_if_it_fits(*request); });
    } catch (...) {
      request->failure = std::current_exception();
    }
    request->open = nullptr;
    lock.lock();
    request->is_read = true;
    if (request->is_claimed) {
      is_read_.notify_all();
    }
  }

  pid_t process_ = getpid();
  int threads_ = threads();
  /// The recent mean for one file. It starts slow, so that no caller is stuck in a first read.
  std::atomic<double> wait_ = 3 * seconds_per_reader;
  std::atomic<int64_t> clear_reads_ = 0;
  std::atomic<bool> is_stopping_ = false;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_read_;
  std::multimap<int64_t, std::shared_ptr<Request>> foreseen_;
  /// Those that have not begun.
  std::deque<std::shared_ptr<Request>> queue_;
  int64_t bytes_ = 0;
  int64_t latest_bytes_ = most_file_bytes;
  int64_t reads_ = 0;
  int readers_ = 0;
  int idle_ = 0;
};

ReadAhead::ReadAhead() : state_(std::make_shared<State>()) {}

ReadAhead::~ReadAhead() {
  state_->stop();
}

bool ReadAhead::is_slow() const {
  return state_->is_slow();
}

void ReadAhead::foresee(int64_t key, std::function<Open> open) {
  state_->foresee(key, std::move(open));
}

void ReadAhead::forget(int64_t key) {
  state_->forget(key);
}

std::unique_ptr<ByteSource> ReadAhead::take(int64_t key, FunctionRef<Open> open) {
  return state_->take(key, open);
}

void ReadAhead::put_back(int64_t key, std::unique_ptr<ByteSource> source) {
  state_->put_back(key, std::move(source));
}

}  // namespace calotype
