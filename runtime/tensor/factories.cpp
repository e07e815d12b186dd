#include "calotype/tensor/factories.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"

namespace calotype {
namespace {

[[noreturn]] void refuse(const std::string& message) {
  throw Error(ErrorCode::invalid_argument, message);
}

/// The enumeration puts bool before int64 before float32.
template <typename Scalars>
DType widest_default(const Scalars& values, DType least) {
  for (const Scalar& value : values) {
    least = std::max(least, value.default_dtype());
  }
  return least;
}

/// A new tensor whose element number k, in C order, is `formula(k)`.
template <typename Formula>
Tensor tabulate(const Dims& shape, DType dtype, Formula formula) {
  const Tensor result = empty(shape, dtype);
  const Tensor flat = result.flatten();
  const int64_t count = flat.numel();
  constexpr int64_t block = 4096;
  constexpr int64_t least_parallel = 1 << 16;
  const int limit = count < least_parallel ? 1 : threads();
  parallel_for((count + block - 1) / block, limit, [&](size_t index, int /*slot*/) {
    const int64_t first = static_cast<int64_t>(index) * block;
    const int64_t size = std::min(block, count - first);
    std::array<decltype(formula(0)), block> values;
    for (int64_t k = 0; k < size; ++k) {
      values[k] = formula(first + k);
    }
    flat.slice(0, first, first + size).copy_(wrap(values.data(), {size}));
  });
  return result;
}

/// SplitMix64 (Steele, Lea and Flood, 2014), whose draw number k needs no earlier one.
class RandomBits {
 public:
  explicit RandomBits(uint64_t seed) : start_(mix(seed)) {}

  uint64_t operator()(uint64_t k) const { return mix(start_ + (k + 1) * 0x9e3779b97f4a7c15); }

  /// In [0, 1), with few enough digits to be exact in the type that it is for.
  [[nodiscard]] double uniform(uint64_t k, int digits) const {
    const uint64_t kept = (*this)(k) >> (64 - digits) << (53 - digits);
    return static_cast<double>(static_cast<int64_t>(kept)) * 0x1p-53;
  }

 private:
  static uint64_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  uint64_t start_;
};

/// The Box-Muller transform.
template <typename Real>
Tensor normal(const Dims& shape, uint64_t seed, DType dtype) {
  return tabulate(shape, dtype, [bits = RandomBits(seed)](uint64_t k) {
    const auto height = static_cast<Real>(1 - bits.uniform(2 * k, 53));
    const auto angle = static_cast<Real>(2 * std::numbers::pi * bits.uniform(2 * k + 1, 53));
    return std::sqrt(-2 * std::log(height)) * std::cos(angle);
  });
}

void check_float(std::string_view function, DType dtype) {
  if (!is_float(dtype)) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("{} makes floats, not {}; see randint", function, long_name(dtype)));
  }
}

template <typename Formula>
Tensor progression(int64_t count, DType dtype, Formula formula) {
  if (count > 0) {
    Scalar(formula(0)).check_fits(dtype);
    Scalar(formula(count - 1)).check_fits(dtype);
  }
  return tabulate({count}, dtype, formula);
}

}  // namespace

void NestedList::append(const NestedList& item) {
  Dims shape = item.shape_;
  shape.insert(0, shape_[0]);
  if (shape_[0] > 0 && shape != shape_) {
    shape = shape_;
    shape.erase(0);
    refuse(fmt::format("ragged lists: item {} has the shape {}, but those before it {}", shape_[0],
                       to_string(item.shape_), to_string(shape)));
  }
  shape_ = shape;
  ++shape_[0];
  values_.insert(values_.end(), item.values_.begin(), item.values_.end());
}

Tensor tensor(const NestedList& lists, std::optional<DType> dtype) {
  const std::vector<Scalar>& values = lists.values();
  const DType least = values.empty() ? DType::f32 : DType::boolean;
  const Tensor result = empty(lists.shape(), dtype.value_or(widest_default(values, least)));
  detail::with_type(result.dtype(), [&]<typename T>(T) {
    std::ranges::transform(values, result.data<T>(), [](const Scalar& value) {
      value.check_fits(dtype_of<T>);
      return value.to<T>();
    });
  });
  return result;
}

Tensor zeros(const Dims& shape, DType dtype) {
  return full(shape, 0, dtype);
}

Tensor ones(const Dims& shape, DType dtype) {
  return full(shape, 1, dtype);
}

Tensor full(const Dims& shape, Scalar value, std::optional<DType> dtype) {
  return empty(shape, dtype.value_or(value.default_dtype())).fill_(value);
}

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype) {
  const std::array given = {start, stop, step};
  const DType natural = widest_default(given, DType::i64);
  const double steps = std::ceil((stop.to<double>() - start.to<double>()) / step.to<double>());
  if (!(std::abs(steps) < 0x1p62) || !std::isfinite(step.to<double>())) {
    refuse(fmt::format("arange cannot go from {} to {} in steps of {}", start.to<double>(),
                       stop.to<double>(), step.to<double>()));
  }
  if (natural == DType::f32) {
    return progression(static_cast<int64_t>(std::max(steps, 0.0)), dtype.value_or(natural),
                       [first = start.to<double>(), stride = step.to<double>()](int64_t k) {
                         return first + static_cast<double>(k) * stride;
                       });
  }
  for (const Scalar& value : given) {
    value.check_fits(DType::i64);
  }
  // Exactly, which doubles are not past 2^53.
  const auto first = start.to<int64_t>();
  const auto stride = step.to<int64_t>();
  const __int128_t span = __int128_t{stop.to<int64_t>()} - first + stride - (stride > 0 ? 1 : -1);
  return progression(
      std::max<int64_t>(static_cast<int64_t>(span / stride), 0), dtype.value_or(natural),
      [first, stride](uint64_t k) { return static_cast<int64_t>(first + k * stride); });
}

Tensor arange(Scalar stop, std::optional<DType> dtype) {
  return arange(0, stop, 1, dtype);
}

Tensor rand(const Dims& shape, uint64_t seed, DType dtype) {
  check_float("rand", dtype);
  constexpr std::array<int, 3> digits_by_type = {11, 24, 53};
  const int digits = digits_by_type[size_of(dtype) / 4];
  return tabulate(shape, dtype, [bits = RandomBits(seed), digits](uint64_t k) {
    return bits.uniform(k, digits);
  });
}

Tensor randn(const Dims& shape, uint64_t seed, DType dtype) {
  check_float("randn", dtype);
  return dtype == DType::f64 ? normal<double>(shape, seed, dtype)
                             : normal<float>(shape, seed, dtype);
}

Tensor randint(int64_t low, int64_t high, const Dims& shape, uint64_t seed, DType dtype) {
  if (low >= high) {
    refuse(fmt::format("randint needs low < high, not {} and {}", low, high));
  }
  Scalar(low).check_fits(dtype);
  Scalar(high - 1).check_fits(dtype);
  const uint64_t range = static_cast<uint64_t>(high) - low;
  // Each value's chance is within 2^-64 of even.
  return tabulate(shape, dtype, [bits = RandomBits(seed), low, range](uint64_t k) {
    return static_cast<int64_t>(low + static_cast<uint64_t>((__uint128_t{bits(k)} * range) >> 64));
  });
}

Tensor empty_like(const Tensor& like, std::optional<DType> dtype) {
  TensorMemory memory = empty(like.shape(), dtype.value_or(like.dtype())).memory();
  // A broadcast dimension has no place in memory.
  if (!like.is_contiguous() && std::ranges::count(like.strides(), 0) == 0) {
    Dims strides = like.strides();
    int64_t stride = 1;
    for (const int64_t k : detail::innermost_first(like.strides())) {
      strides[k] = stride;
      stride *= like.shape()[k];
    }
    memory.strides = strides;
  }
  return Tensor(memory);
}

Tensor zeros_like(const Tensor& like, std::optional<DType> dtype) {
  return full_like(like, 0, dtype);
}

Tensor ones_like(const Tensor& like, std::optional<DType> dtype) {
  return full_like(like, 1, dtype);
}

Tensor full_like(const Tensor& like, Scalar value, std::optional<DType> dtype) {
  return empty_like(like, dtype).fill_(value);
}

Tensor rand_like(const Tensor& like, uint64_t seed, std::optional<DType> dtype) {
  return rand(like.shape(), seed, dtype.value_or(like.dtype()));
}

Tensor randn_like(const Tensor& like, uint64_t seed, std::optional<DType> dtype) {
  return randn(like.shape(), seed, dtype.value_or(like.dtype()));
}

Tensor randint_like(const Tensor& like, int64_t low, int64_t high, uint64_t seed,
                    std::optional<DType> dtype) {
  return randint(low, high, like.shape(), seed, dtype.value_or(like.dtype()));
}

}  // namespace calotype
