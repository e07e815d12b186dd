#pragma once

#include <cstddef>

// Memory for the pipelines' intermediate results. Each thread keeps a few freed blocks, because
// malloc hands blocks of this size back to the system, and the page faults cost more than a resize.
namespace calotype::detail {

/// Aligned for any vector. Null if there is no memory.
void* allocate_scratch(size_t bytes) noexcept;
void release_scratch(void* memory) noexcept;

struct ReleaseScratch {
  void operator()(void* memory) const { release_scratch(memory); }
};

}  // namespace calotype::detail
