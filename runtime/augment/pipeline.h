#pragma once

#include <array>

#include "runtime/augment/canvas.h"
#include "runtime/augment/plan.h"
#include "runtime/augment/values.h"
#include "runtime/io/json.h"

// Runs a list of transforms on a picture.
namespace calotype::augment {

/// Any thread may use it, each with a canvas of its own.
class Pipeline {
 public:
  /// For a part of a longer list, `first_step` is the part's place there, which its draws depend
  /// on. Throws ErrorCode::invalid_argument for transforms that cannot run in this order.
  explicit Pipeline(transforms::Compose transforms, size_t first_step = 0, int depth = 8);

  /// Makes the random choices for a picture of this size. `draws`, if given, gets an object for
  /// each transform.
  [[nodiscard]] Plan plan(Size picture, int channels, uint64_t seed, Json* draws = nullptr) const;

  /// (C, H, W) after ToTensor or ToImage, and (H, W, C) otherwise.
  [[nodiscard]] Dims shape_of(const Plan& plan) const;
  [[nodiscard]] DType dtype() const { return values_.dtype(); }

  /// The canvas shows the plan's source. `out` is dense, with the plan's shape.
  void run(const Plan& plan, Canvas& canvas, const Tensor& out) const;

  /// The same for a depth of 16. `picture` is (H, W, C).
  void run_wide(const Plan& plan, const Tensor& picture, const Schedule& schedule,
                const Tensor& out) const;

  /// Moves a mask's pixels as run() moves the image's. The result is (H, W), of uint8 or uint16.
  /// The two bytes of a 16-bit sample are `crop`'s two channels.
  static Tensor run_on_mask(const Plan& plan, const ImageView& crop, Canvas& canvas);

 private:
  void erase(const Erasure& erasure, const Tensor& planes) const;

  transforms::Compose transforms_;
  size_t first_step_;
  Values values_;
  /// For each transform, the number of value steps before it.
  std::vector<size_t> values_done_;
  /// For one channel and for three.
  std::array<Tensor, 2> tables_;
};

}  // namespace calotype::augment
