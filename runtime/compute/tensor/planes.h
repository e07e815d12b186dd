#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "calotype/dispatch/schedule.h"
#include "calotype/tensor/tensor.h"
#include "runtime/base/function_ref.h"
#include "runtime/portable/array_rules.h"

// Cuts tensors of any shape into the rectangles that a kernel takes.
namespace calotype::detail {

inline constexpr int max_operands = 4;

/// The same rectangle of elements in each of several tensors. Sizes and strides fit 32 bits.
struct Plane {
  struct Operand {
    std::byte* data;
    /// In elements.
    int64_t x_stride;
    int64_t y_stride;
  };

  int64_t width;
  int64_t height;
  std::array<Operand, max_operands> operands;

  [[nodiscard]] Buffer buffer(const Operand& operand, DType dtype) const {
    return {operand.data, dtype, {{width, operand.x_stride}, {height, operand.y_stride}}};
  }
};

/// Cuts tensors of one shape into as few planes as their strides allow. Rows run the way that the
/// first tensor lies in memory.
class Planes {
 public:
  static constexpr int64_t largest = most_elements_per_call;

  Planes(std::initializer_list<const Tensor*> tensors, int64_t most_elements = largest);

  /// For `parallel`, planes that are many or small go to the threads, and a few large ones are
  /// visited in turn, for a kernel to spread each.
  void for_each(ScheduleKind schedule, FunctionRef<void(const Plane&)> visit) const;

  /// They all have the same strides.
  [[nodiscard]] Plane first() const { return plane(0); }

 private:
  struct Axis {
    int64_t size;
    std::array<int64_t, max_operands> strides;
  };

  void add_axis(const Axis& axis);
  /// Removes and returns the first axis at or after `from` that can be a side of a plane.
  Axis take_side(int from);
  [[nodiscard]] int crosswise_axis() const;
  [[nodiscard]] Plane plane(int64_t index) const;
  void visit_for_gpu(Plane plane, FunctionRef<void(const Plane&)> visit) const;

  int operand_count_ = 0;
  std::array<std::byte*, max_operands> data_{};
  std::array<int, max_operands> element_sizes_{};
  Axis x_{};
  Axis y_{};
  /// From the inside out.
  std::array<Axis, max_dims> outer_;
  int outer_count_ = 0;
  int64_t plane_width_ = 1;
  int64_t plane_height_ = 1;
  int64_t count_ = 0;
};

}  // namespace calotype::detail
