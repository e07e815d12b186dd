#pragma once

#include <HalideRuntime.h>
#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calotype/core/error.h"
#include "calotype/tensor/tensor.h"
#include "runtime/base/files/json.h"
#include "runtime/compute/dispatch/halide_hooks.h"

// A user's pipeline in this process, and one call of it.
namespace calotype {

/// The pipeline's bounds, constraints or requirements do not allow these arguments.
class Refusal : public Error {
 public:
  explicit Refusal(const std::string& message) : Error(ErrorCode::invalid_argument, message) {}
};

struct PipelineArgument {
  std::string name;
  bool is_buffer = false;
  bool is_output = false;
  halide_type_t type;
  /// A bfloat16 is its bits in a u16, and a pointer is a u64.
  DType dtype = DType::u8;
  int dimensions = 0;
  /// A scalar's default, or else its estimate.
  std::optional<Scalar> usual = std::nullopt;
  /// A buffer's extents, x first; 0 where it has no estimate.
  Dims estimates = {};
};

/// It stays loaded until the process ends. Any thread may call it.
class LoadedPipeline {
 public:
  /// `built` is what python/calotype_halide/loading.py answers.
  explicit LoadedPipeline(const Json& built);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// The inputs, and then the outputs.
  [[nodiscard]] const std::vector<PipelineArgument>& arguments() const { return arguments_; }
  [[nodiscard]] size_t first_output() const { return first_output_; }
  [[nodiscard]] std::optional<size_t> first_buffer_input() const;
  [[nodiscard]] bool uses_gpu() const { return uses_gpu_; }

 private:
  friend class PipelineCall;

  std::string name_;
  bool uses_gpu_;
  std::vector<PipelineArgument> arguments_;
  size_t first_output_ = 0;
  int (*entry_)(void**) = nullptr;
  decltype(&halide_copy_to_host) copy_to_host_ = nullptr;
  decltype(&halide_device_free) free_on_device_ = nullptr;
};

/// In Halide's order, x first.
using BufferShape = std::vector<halide_dimension_t>;

/// From 0, with dense strides.
BufferShape planar_shape(const Dims& extents);
Dims extents_of(const BufferShape& shape);

/// The minimums and extents of `region`, with the strides that a bounds query's `answer` asks for.
BufferShape laid_out_like(BufferShape region, const BufferShape& answer);

/// With x last, and aligned as any pipeline wants it.
Tensor allocate_buffer(const BufferShape& shape, DType dtype);

/// Arguments are known by their place among the pipeline's.
class PipelineCall {
 public:
  explicit PipelineCall(const LoadedPipeline& pipeline);
  PipelineCall(const PipelineCall&) = delete;
  PipelineCall& operator=(const PipelineCall&) = delete;
  ~PipelineCall() = default;

  [[nodiscard]] const LoadedPipeline& pipeline() const { return pipeline_; }

  /// Throws for a value that the scalar's type cannot hold.
  void set_scalar(size_t k, Scalar value);
  /// `values` has x last, and must outlive the run. `place` gives its minimums, which are else 0.
  void set_buffer(size_t k, const Tensor& values, const BufferShape& place = {});
  /// Makes it a question of the next query().
  void ask_about(size_t k, BufferShape shape);
  [[nodiscard]] const BufferShape& shape(size_t k) const { return slots_[k].shape; }

  /// Gives each buffer that is asked about the shape that it needs. Returns Halide's error code.
  int query();
  /// Returns Halide's error code, once the outputs are on the host.
  int run();
  /// Of the latest query() or run().
  [[nodiscard]] std::string_view message() const { return context_.message(); }
  /// Unless `code` is 0.
  void throw_for(int code, std::string_view advice = "") const;

  /// The extents of each output, for a first input with the extents `like`. `size` has the first
  /// extents of the first output. It leaves the outputs as questions.
  std::vector<BufferShape> output_regions(const Dims& like, const Dims& size);

 private:
  struct Slot {
    halide_buffer_t buffer = {};
    BufferShape shape = {};
    uint64_t scalar = 0;
  };

  void check_shape(size_t k, const Dims& numbers) const;
  /// Puts what the pipeline fixes in the place of guesses.
  void correct_guesses(std::vector<BufferShape>& regions, const Dims& like, const Dims& size);
  bool answers_as_asked(std::span<const BufferShape> regions);
  [[nodiscard]] std::optional<halide_dimension_t> fixed_range(std::span<const BufferShape> least,
                                                              size_t output, int d);

  const LoadedPipeline& pipeline_;
  std::vector<Slot> slots_;
  std::vector<void*> pointers_;
  detail::CallContext context_;
  void* user_context_ = &context_;
};

}  // namespace calotype
