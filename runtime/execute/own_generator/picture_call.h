#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "runtime/execute/own_generator/loaded_pipeline.h"
#include "runtime/execute/workspace.h"

// Calls a user's pipeline on a picture: for `apply`, and as an operation of a plan. The picture
// goes to the first buffer input. docs/reference/generators.md has the rules for types and
// channels.
namespace calotype {

/// (H, W, C) bytes, which an input takes as it would the picture.
struct OtherPicture {
  Tensor pixels;
};

/// For an input; nothing for the one that gets the picture. An array has x last.
using PictureArgument = std::variant<std::monostate, Scalar, Tensor, OtherPicture>;

/// Any thread may use it.
class PicturePipeline {
 public:
  /// Throws unless the pipeline can take a picture.
  explicit PicturePipeline(const Json& built);

  [[nodiscard]] const LoadedPipeline& loaded() const { return loaded_; }
  /// The place of the input that gets the picture.
  [[nodiscard]] size_t input() const { return input_; }
  [[nodiscard]] bool takes_gray() const { return loaded_.arguments()[input_].dimensions == 2; }

  /// An array as the input at `k` must have it: of its type, and in its layout.
  [[nodiscard]] Tensor as_table(size_t k, const Tensor& array) const;

  /// The extents of the first output. `size` has its first ones, or is empty for the picture's.
  [[nodiscard]] Dims output_extents(Size picture, std::span<const PictureArgument> given,
                                    const Dims& size = {}) const;

  /// Returns the first output: (H, W, C) if it has three dimensions, and otherwise with x last.
  /// Where the pipeline reads beyond the picture, its edges repeat. Throws Refusal.
  [[nodiscard]] Tensor run(const Pixels& picture, std::span<const PictureArgument> given,
                           const Dims& size = {}) const;

 private:
  std::vector<BufferShape> ask(PipelineCall& call, Size picture,
                               std::span<const PictureArgument> given, const Dims& size) const;

  std::vector<BufferShape> regions_for(PipelineCall& call, std::span<const PictureArgument> given,
                                       const std::vector<BufferShape>& outputs,
                                       bool has_size) const;
  /// Whether the pipeline's region of a picture reaches beyond it. Throws Refusal if the algorithm
  /// would take that region for the picture.
  [[nodiscard]] bool reads_beyond(size_t k, const BufferShape& own, const BufferShape& read) const;
  void check_does_not_shrink(PipelineCall& call, std::vector<BufferShape> regions) const;

  LoadedPipeline loaded_;
  size_t input_;
  /// Such as "input.extent.0".
  std::vector<std::string> measures_;
};

/// The reverse of what a pipeline is fed: floats run from 0 to 1. Sets `is_clipped` if any value
/// was beyond black or white.
Tensor picture_bytes(const Tensor& output, bool& is_clipped);

}  // namespace calotype
