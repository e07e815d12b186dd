#include "runtime/compute/tensor/planes.h"

#include <cmath>
#include <cstdlib>

#include "calotype/core/thread_pool.h"
#include "runtime/base/parallel.h"
#include "runtime/compute/dispatch/variants.h"

namespace calotype::detail {
namespace {

int64_t pieces(int64_t size, int64_t piece) {
  return size <= piece ? 1 : (size + piece - 1) / piece;
}

}  // namespace

Planes::Planes(std::initializer_list<const Tensor*> tensors, int64_t most_elements) {
  for (const Tensor* tensor : tensors) {
    data_[operand_count_] = static_cast<std::byte*>(tensor->data_ptr());
    element_sizes_[operand_count_++] = tensor->element_size();
  }
  const Tensor& leader = **tensors.begin();
  if (leader.numel() == 0) {
    return;
  }
  for (const int64_t k : innermost_first(leader.strides())) {
    Axis axis{leader.shape()[k], {}};
    std::ranges::transform(tensors, axis.strides.begin(),
                           [k](const Tensor* tensor) { return tensor->strides()[k]; });
    add_axis(axis);
  }
  x_ = take_side(0);
  const int crosswise = crosswise_axis();
  y_ = take_side(std::max(crosswise, 0));

  plane_width_ = std::min(x_.size, most_elements);
  if (crosswise >= 0) {
    const auto side = static_cast<int64_t>(std::sqrt(most_elements));
    plane_width_ = std::min(x_.size, std::max(side, most_elements / y_.size));
  }
  plane_height_ = std::min(y_.size, most_elements / plane_width_);
  count_ = pieces(x_.size, plane_width_) * pieces(y_.size, plane_height_);
  for (int k = 0; k < outer_count_; ++k) {
    count_ *= outer_[k].size;
  }
}

void Planes::add_axis(const Axis& axis) {
  if (axis.size == 1) {
    return;
  }
  if (outer_count_ > 0) {
    Axis& inner = outer_[outer_count_ - 1];
    const auto continues = [&](int64_t outer, int64_t stride) {
      return outer == stride * inner.size;
    };
    if (std::ranges::equal(axis.strides, inner.strides, continues)) {
      inner.size *= axis.size;
      return;
    }
  }
  outer_[outer_count_++] = axis;
}

Planes::Axis Planes::take_side(int from) {
  const auto fits = [](int64_t stride) { return std::abs(stride) <= INT32_MAX; };
  for (int k = from; k < outer_count_; ++k) {
    if (const Axis axis = outer_[k]; std::ranges::all_of(axis.strides, fits)) {
      std::copy(outer_.begin() + k + 1, outer_.begin() + outer_count_, outer_.begin() + k);
      --outer_count_;
      return axis;
    }
  }
  return {1, {}};
}

/// An axis along which some tensor lies closer than along x, as a transposed one does; else -1.
int Planes::crosswise_axis() const {
  int best = -1;
  for (int operand = 1; operand < operand_count_ && best < 0; ++operand) {
    int64_t closest = std::abs(x_.strides[operand]);
    for (int k = 0; k < outer_count_; ++k) {
      if (const int64_t stride = std::abs(outer_[k].strides[operand]);
          stride != 0 && stride < closest) {
        closest = stride;
        best = k;
      }
    }
  }
  return best;
}

Plane Planes::plane(int64_t index) const {
  Plane result{};
  for (int operand = 0; operand < operand_count_; ++operand) {
    result.operands[operand] = {data_[operand], x_.strides[operand], y_.strides[operand]};
  }
  // Takes the next digit of `index`, moves that many pieces along the axis, and says what is left.
  const auto move_along = [&](const Axis& axis, int64_t piece) {
    if (index == 0) {
      return piece;
    }
    const int64_t count = pieces(axis.size, piece);
    const int64_t start = index % count * piece;
    index /= count;
    for (int operand = 0; operand < operand_count_; ++operand) {
      result.operands[operand].data += start * axis.strides[operand] * element_sizes_[operand];
    }
    return std::min(piece, axis.size - start);
  };
  result.width = move_along(x_, plane_width_);
  result.height = move_along(y_, plane_height_);
  for (int k = 0; k < outer_count_; ++k) {
    move_along(outer_[k], 1);
  }
  return result;
}

/// A GPU takes a dense row in whole pieces of 16 bytes, or else element by element.
void Planes::visit_for_gpu(Plane plane, FunctionRef<void(const Plane&)> visit) const {
  constexpr int64_t worth_two_launches = 1 << 16;
  const int64_t rest = plane.width % (16 / element_sizes_[0]);
  if (rest > 0 && plane.height == 1 && plane.width >= worth_two_launches &&
      std::ranges::count(x_.strides, 1) == operand_count_) {
    plane.width -= rest;
    visit(plane);
    for (int operand = 0; operand < operand_count_; ++operand) {
      plane.operands[operand].data += plane.width * element_sizes_[operand];
    }
    plane.width = rest;
  }
  visit(plane);
}

void Planes::for_each(ScheduleKind schedule, FunctionRef<void(const Plane&)> visit) const {
  constexpr int64_t task_elements = 1 << 16;
  const int64_t elements = plane_width_ * plane_height_;
  const bool on_gpu = !device_for(schedule).is_cpu();
  if (schedule != ScheduleKind::parallel || count_ == 1 ||
      (elements > task_elements && count_ < int64_t{4} * threads())) {
    for (int64_t index = 0; index < count_; ++index) {
      on_gpu ? visit_for_gpu(plane(index), visit) : visit(plane(index));
    }
    return;
  }
  const int64_t per_task = pieces(task_elements / 4, elements);
  parallel_for(pieces(count_, per_task), threads(), [&](size_t task, int /*slot*/) {
    const int64_t first = static_cast<int64_t>(task) * per_task;
    for (int64_t index = first; index < std::min(first + per_task, count_); ++index) {
      visit(plane(index));
    }
  });
}

}  // namespace calotype::detail
