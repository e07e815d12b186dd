#include "runtime/base/interruption.h"

#include <utility>

#include "calotype/core/error.h"

namespace calotype {
namespace {

thread_local Interruption* innermost = nullptr;

}  // namespace

Interruption::Interruption(const std::atomic<bool>* flag, std::function<bool()> poll)
    : flag_(flag), poll_(std::move(poll)), outer_(std::exchange(innermost, this)) {}

Interruption::Interruption(Interruption* lender)
    : lender_(lender), outer_(std::exchange(innermost, this)) {}

Interruption::~Interruption() {
  innermost = outer_;
}

Interruption* Interruption::current() {
  return innermost;
}

bool Interruption::is_requested(bool may_poll) noexcept {
  if (may_poll && poll_ && !poll_said_so_ && since_poll_.seconds() > 0.05) {
    // The poll may call the library, which must not poll again.
    Interruption* const own = std::exchange(innermost, nullptr);
    poll_said_so_ = poll_();
    innermost = own;
    since_poll_ = Stopwatch();
  }
  return poll_said_so_ || (flag_ != nullptr && *flag_) ||
         (lender_ != nullptr && lender_->is_requested(false)) ||
         (outer_ != nullptr && outer_->is_requested(may_poll));
}

bool is_interrupted() noexcept {
  return innermost != nullptr && innermost->is_requested();
}

void stop_if_interrupted() {
  if (is_interrupted()) {
    throw Error(ErrorCode::interrupted, "interrupted");
  }
}

}  // namespace calotype
