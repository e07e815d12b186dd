#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "runtime/base/function_ref.h"

// Lets a thread read a mapped file that someone may shorten meanwhile.
namespace calotype {

/// Runs `work`. If it reads a page of `mapping` that the file has lost, `has_lost` is set, and the
/// page holds zeros from then on. Any other SIGBUS does what it did before.
void survive_lost_pages(std::span<const uint8_t> mapping, std::atomic<bool>& has_lost,
                        FunctionRef<void()> work);

}  // namespace calotype
