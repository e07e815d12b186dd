#pragma once

#include <array>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "calotype_kernels.h"
#include "runtime/portable/halide_buffer.h"

// Finding and calling a generated function, on Halide's own runtime.
namespace calotype::standalone {

using detail::Buffer;

struct Failure : std::runtime_error {
  Failure(calotype_status kind, const std::string& message)
      : std::runtime_error(message), status(kind) {}

  calotype_status status;
};

inline void require(bool condition, const char* message) {
  if (!condition) {
    throw Failure{CALOTYPE_BAD_ARGUMENT, message};
  }
}

/// Turns the exception in flight into a status and the last error.
calotype_status report_failure() noexcept;

struct Variant {
  std::string_view kernel;
  std::string_view dtype;
  std::string_view method;
  std::string_view schedule;
  int (*entry)(void**);

  [[nodiscard]] bool is_for_gpu() const { return schedule == "cuda" || schedule == "opencl"; }
};

/// Null if there is none. `auto` takes threads if they are `worth_it`.
const Variant* find_variant(std::string_view kernel, std::string_view dtype,
                            std::string_view method, const char* schedule, bool worth_threads);

[[noreturn]] void fail_as_missing(const std::string& what, const char* schedule);

/// Calls `task` with each number below `count`, on Halide's threads.
void run_tasks(int count, const std::function<void(int)>& task);

/// The host's memory that a call uses. For a GPU's variant it goes there, and the output comes
/// back.
class Operands {
 public:
  explicit Operands(const Variant& variant) : variant_(variant) {}
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;
  ~Operands();

  /// The buffers must outlive this.
  const halide_buffer_t* input(const Buffer& buffer);
  /// `windows` reach beyond the memory, so it is `whole` that is copied.
  const halide_buffer_t* input(const Buffer& windows, const Buffer& whole);
  const halide_buffer_t* output(const Buffer& buffer);

  /// Takes a pointer to each of the generator's inputs and outputs, in order.
  template <typename... Argument>
  void run(const Argument*... arguments) {
    std::array<void*, 1 + sizeof...(Argument)> pointers{nullptr,
                                                        const_cast<Argument*>(arguments)...};
    call(pointers.data());
  }

 private:
  void call(void** arguments);

  const Variant& variant_;
  std::array<halide_buffer_t*, 4> on_device_{};
  size_t count_ = 0;
  halide_buffer_t* output_ = nullptr;
};

}  // namespace calotype::standalone
