#include "runtime/compute/gpu/cuda_api.h"

#include <gtest/gtest.h>

#include <string>
#include <type_traits>
#include <vector>

#if __has_include(<cuda.h>)
#include <cuda.h>

namespace calotype::detail::cuda {
namespace {

/// All that the calling convention sees of a parameter, and the size of what it points to.
template <typename T>
std::string shape_of() {
  using Target = std::remove_pointer_t<T>;
  if constexpr (!std::is_pointer_v<T>) {
    return "integer of " + std::to_string(sizeof(T));
  } else if constexpr (std::is_scalar_v<Target>) {
    return "pointer to " + shape_of<Target>();
  } else {
    return "pointer";
  }
}

template <typename Result, typename... Parameter>
std::vector<std::string> signature_of(Result (* /*function*/)(Parameter...)) {
  return {shape_of<Result>(), shape_of<Parameter>()...};
}

// cuda.h turns each name into its versioned symbol.
#define CALOTYPE_TEXT_OF(symbol) #symbol
// NOLINTBEGIN(bugprone-macro-parentheses): one is a list of parameters
#define CALOTYPE_COMPARE(name, suffix, parameters)              \
  EXPECT_STREQ(#name suffix, CALOTYPE_TEXT_OF(name));           \
  EXPECT_EQ(signature_of(std::add_pointer_t<int parameters>()), \
            signature_of(decltype (&::name)()))                 \
      << #name;
// NOLINTEND(bugprone-macro-parentheses)

TEST(CudaApi, MatchesTheToolkitsHeader) {
  CALOTYPE_CUDA_CALLS(CALOTYPE_COMPARE)
  EXPECT_EQ(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(not_initialized, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(no_device, CUDA_ERROR_NO_DEVICE);
  EXPECT_EQ(capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(per_thread_stream, reinterpret_cast<Address>(CU_STREAM_PER_THREAD));
  EXPECT_EQ(event_without_timing, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(error_log_option, CU_JIT_ERROR_LOG_BUFFER);
  EXPECT_EQ(error_log_size_option, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
}

}  // namespace
}  // namespace calotype::detail::cuda

#else

TEST(CudaApi, MatchesTheToolkitsHeader) {
  GTEST_SKIP() << "skipped: the CUDA toolkit's cuda.h is not installed";
}

#endif
