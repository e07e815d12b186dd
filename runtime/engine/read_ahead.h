#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "runtime/base/files/byte_source.h"
#include "runtime/base/function_ref.h"

namespace calotype {

/// Keeps many reads in flight while storage is slow. While it is fast, each thread reads its own
/// file. Any thread may call the methods.
class ReadAhead {
 public:
  /// May give null.
  using Open = std::unique_ptr<ByteSource>();

  ReadAhead();
  /// Leaves a stalled read behind.
  ~ReadAhead();
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  /// Whether foresee() is worth calling.
  [[nodiscard]] bool is_slow() const;

  /// Call it in the order of need, and follow it with one take() or forget() of that key. `open`
  /// must own whatever it uses.
  void foresee(int64_t key, std::function<Open> open);
  void forget(int64_t key);

  /// What was foreseen for the key, or else what `open` gives. It heeds an interruption while it
  /// waits for another thread.
  std::unique_ptr<ByteSource> take(int64_t key, FunctionRef<Open> open);
  /// For another take() of that key.
  void put_back(int64_t key, std::unique_ptr<ByteSource> source);

 private:
  class State;

  std::shared_ptr<State> state_;
};

}  // namespace calotype
