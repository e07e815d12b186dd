#pragma once

#include <optional>
#include <vector>

#include "runtime/execute/own_generator/loaded_pipeline.h"

// Calls a user's pipeline on arrays as they lie in memory, with x last. An array is copied only if
// the pipeline refuses its strides or its alignment, or if an output overlaps another array.
namespace calotype {

class ArrayCall {
 public:
  explicit ArrayCall(const LoadedPipeline& pipeline)
      : call_(pipeline), given_(pipeline.arguments().size()), used_(given_.size()) {}

  void set_scalar(size_t k, Scalar value) { call_.set_scalar(k, value); }
  /// An input, or an output to write to. Throws unless its type and dimensions are right.
  void set_array(size_t k, const Tensor& array);

  /// Returns the outputs. `size` has the first extents of the first, x first.
  std::vector<Tensor> run(const Dims& size);

 private:
  [[nodiscard]] const PipelineArgument& argument(size_t k) const {
    return call_.pipeline().arguments()[k];
  }
  void make_outputs(const Dims& size);
  void use(size_t k, const Tensor& array);
  [[nodiscard]] bool must_be_copied(size_t k) const;
  std::vector<BufferShape> wanted_shapes();
  void copy(size_t k, const BufferShape& wanted);
  bool copy_what_was_refused(std::vector<bool>& is_copied);
  void move_inputs_back();
  void run_with_copies();

  PipelineCall call_;
  std::vector<std::optional<Tensor>> given_;
  /// What the pipeline gets, and where that lies. A scalar's array is empty.
  struct Used {
    Tensor array;
    BufferShape place;
  };
  std::vector<Used> used_;
};

}  // namespace calotype
