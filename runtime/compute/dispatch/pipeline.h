#pragma once

#include <HalideRuntime.h>

#include <array>
#include <string_view>

// Calls a generated Halide function, and turns its errors into exceptions.
namespace calotype {

/// A generated Halide function in its type-erased form.
using PipelineEntry = int (*)(void** arguments);

namespace detail {
void call_pipeline(std::string_view kernel, PipelineEntry entry, void** arguments);
}

/// Calls a pipeline on Calotype's thread pool and throws its errors. Takes a pointer to each of the
/// generator's inputs and outputs, in order.
template <typename... Argument>
void run_pipeline(std::string_view kernel, PipelineEntry entry, const Argument*... arguments) {
  // The first place is for the user context.
  std::array<void*, 1 + sizeof...(Argument)> pointers{nullptr, const_cast<Argument*>(arguments)...};
  detail::call_pipeline(kernel, entry, pointers.data());
}

}  // namespace calotype
