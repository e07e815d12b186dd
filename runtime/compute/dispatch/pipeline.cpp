#include "runtime/compute/dispatch/pipeline.h"

#include <HalideRuntime.h>
#include <fmt/core.h>

#include <atomic>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "runtime/base/parallel.h"
#include "runtime/compute/dispatch/halide_hooks.h"
#include "runtime/portable/scratch.h"

namespace calotype::detail {

void keep_first_error(void* user_context, const char* message) noexcept {
  auto* context = static_cast<CallContext*>(user_context);
  if (context != nullptr && !context->has_message.exchange(true)) {
    context->length =
        std::string_view(message).copy(context->letters.data(), context->letters.size());
  }
}

int run_on_pool(void* user_context, halide_task_t task, int first, int count,
                uint8_t* closure) noexcept {
  std::atomic<int> status = halide_error_code_success;
  try {
    parallel_for(count, threads(), [&](size_t index, int /*slot*/) {
      if (const int result = task(user_context, first + static_cast<int>(index), closure)) {
        status = result;
      }
    });
  } catch (...) {
    return halide_error_code_out_of_memory;
  }
  return status;
}

namespace {

bool install_hooks() {
  halide_set_error_handler(keep_first_error);
  halide_set_custom_do_par_for(run_on_pool);
  halide_set_custom_malloc([](void* /*context*/, size_t bytes) { return allocate_scratch(bytes); });
  halide_set_custom_free([](void* /*context*/, void* memory) { release_scratch(memory); });
  return true;
}

}  // namespace

void call_pipeline(std::string_view kernel, PipelineEntry entry, void** arguments) {
  [[maybe_unused]] static const bool installed = install_hooks();
  CallContext context;
  void* user_context = &context;
  arguments[0] = static_cast<void*>(&user_context);
  const int status = entry(arguments);
  if (status == halide_error_code_out_of_memory ||
      status == halide_error_code_buffer_allocation_too_large) {
    throw Error(ErrorCode::too_large, fmt::format("not enough memory for this {}", kernel));
  }
  if (status != halide_error_code_success) {
    throw Error(ErrorCode::internal, fmt::format("{} failed: {}", kernel, context.message()));
  }
}

}  // namespace calotype::detail
