// The members of Tensor that look at the same elements another way.

#include <fmt/core.h>

#include <bitset>
#include <utility>

#include "calotype/core/error.h"
#include "calotype/tensor/tensor.h"

namespace calotype {
namespace {

[[noreturn]] void cannot(std::string_view verb, const Dims& from, const Dims& to) {
  throw Error(ErrorCode::invalid_argument,
              fmt::format("cannot {} the shape {} to {}", verb, to_string(from), to_string(to)));
}

/// `wanted` with its -1, if any, worked out.
Dims complete_shape(const Tensor& tensor, const Dims& wanted) {
  Dims shape = wanted;
  if (int64_t* open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const int64_t others = std::ranges::min(shape) > 0 ? detail::count_elements(shape, 1) : 0;
    if (others == 0) {
      cannot("reshape", tensor.shape(), wanted);
    }
    *open = tensor.numel() / others;
  }
  if (detail::count_elements(shape, tensor.element_size()) != tensor.numel()) {
    cannot("reshape", tensor.shape(), wanted);
  }
  return shape;
}

}  // namespace

void Tensor::advance(int64_t elements) {
  // An empty tensor's pointer may be null.
  if (numel() > 0) {
    data_ += elements * element_size();
  }
}

Tensor Tensor::slice(int dim, std::optional<int64_t> start, std::optional<int64_t> stop,
                     int64_t step) const {
  if (step == 0) {
    throw Error(ErrorCode::invalid_argument, "a slice's step cannot be 0");
  }
  const int k = axis(dim);
  const int64_t size = shape_[k];
  const int64_t direction = step > 0 ? 1 : -1;
  const int64_t before = step > 0 ? 0 : -1;
  const auto place = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, before, before + size);
  };
  const int64_t first = place(start.value_or(step > 0 ? 0 : size));
  const int64_t distance = (place(stop.value_or(step > 0 ? size : -size - 1)) - first) * direction;

  Tensor result = *this;
  result.shape_[k] = distance > 0 ? (distance - 1) * direction / step + 1 : 0;
  result.strides_[k] *= result.shape_[k] > 1 ? step : 1;
  result.advance(first * strides_[k]);
  return result;
}

Tensor Tensor::select(int dim, int64_t index) const {
  const int k = axis(dim);
  Tensor result = *this;
  result.advance(offset_along(k, index));
  result.shape_.erase(k);
  result.strides_.erase(k);
  return result;
}

Tensor Tensor::transpose(int first, int second) const {
  Tensor result = *this;
  std::swap(result.shape_[axis(first)], result.shape_[axis(second)]);
  std::swap(result.strides_[axis(first)], result.strides_[axis(second)]);
  return result;
}

Tensor Tensor::permute(const Dims& order) const {
  Tensor result = *this;
  std::bitset<max_dims> taken;
  for (int k = 0; k < std::min(order.size(), dim()); ++k) {
    const int from = axis(order[k]);
    taken.set(from);
    result.shape_[k] = shape_[from];
    result.strides_[k] = strides_[from];
  }
  if (order.size() != dim() || std::cmp_not_equal(taken.count(), dim())) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} does not name each dimension of the shape {} once",
                            to_string(order), to_string(shape_)));
  }
  return result;
}

Tensor Tensor::t() const {
  Tensor result = *this;
  std::ranges::reverse(result.shape_);
  std::ranges::reverse(result.strides_);
  return result;
}

Tensor Tensor::unsqueeze(int dim) const {
  const int rank = shape_.size();
  const int k = dim < 0 ? dim + rank + 1 : dim;
  if (k < 0 || k > rank) {
    throw Error(ErrorCode::out_of_range,
                fmt::format("{} cannot gain a dimension {}", to_string(shape_), dim));
  }
  Tensor result = *this;
  result.shape_.insert(k, 1);
  result.strides_.insert(k, k < rank ? shape_[k] * strides_[k] : 1);
  return result;
}

Tensor Tensor::squeeze(std::optional<int> dim) const {
  if (dim) {
    return size(*dim) == 1 ? select(*dim, 0) : *this;
  }
  Tensor result = *this;
  for (int k = shape_.size() - 1; k >= 0; --k) {
    result = result.squeeze(k);
  }
  return result;
}

Tensor Tensor::expand(const Dims& shape) const {
  const int added = shape.size() - dim();
  if (added < 0) {
    cannot("broadcast", shape_, shape);
  }
  Tensor result = *this;
  result.shape_ = result.strides_ = shape;
  for (int k = 0; k < shape.size(); ++k) {
    const int own = k - added;
    if (own >= 0 && (shape[k] == shape_[own] || shape[k] == -1)) {
      result.shape_[k] = shape_[own];
      result.strides_[k] = strides_[own];
    } else if (own < 0 || shape_[own] == 1) {
      result.strides_[k] = 0;
    } else {
      cannot("broadcast", shape_, shape);
    }
  }
  detail::count_elements(result.shape_, element_size());
  return result;
}

std::optional<Tensor> Tensor::try_view(const Dims& shape) const {
  Tensor result = *this;
  result.shape_ = complete_shape(*this, shape);
  result.strides_ = detail::dense_strides(result.shape_);
  if (is_contiguous()) {
    return result;
  }
  // From the inside out, each new dimension is cut from a run of evenly spaced elements.
  int own = dim();
  int64_t run = 1;
  int64_t stride = 1;
  for (int k = shape.size() - 1; k >= 0; --k) {
    const int64_t size = result.shape_[k];
    while (run % size != 0) {
      --own;
      if (run == 1) {
        stride = strides_[own];
      } else if (shape_[own] != 1 && strides_[own] != run * stride) {
        return std::nullopt;
      }
      run *= shape_[own];
    }
    result.strides_[k] = stride;
    stride *= size;
    run /= size;
  }
  return result;
}

Tensor Tensor::view(const Dims& shape) const {
  if (const std::optional<Tensor> result = try_view(shape)) {
    return *result;
  }
  throw Error(ErrorCode::invalid_argument,
              fmt::format("the shape {} with strides {} has no view of shape {}; use reshape()",
                          to_string(shape_), to_string(strides_), to_string(shape)));
}

Tensor Tensor::reshape(const Dims& shape) const {
  const std::optional<Tensor> result = try_view(shape);
  return result ? *result : clone().view(shape);
}

}  // namespace calotype
