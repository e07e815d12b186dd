#include "calotype/tensor/factories.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <numbers>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "runtime/base/interruption.h"
#include "runtime/base/parallel.h"
#include "runtime/base/random.h"
#include "runtime/compute/gpu/gpu.h"
#include "runtime/compute/tensor/on_device.h"

namespace calotype {
namespace {

using detail::refuse;

/// The enumeration puts bool before int64 before float32.
template <typename Scalars>
DType widest_default(const Scalars& values, DType least) {
  for (const Scalar& value : values) {
    least = std::max(least, value.default_dtype());
  }
  return least;
}

/// A new tensor whose element number k, in C order, is `formula(k)`. `on_gpu` says the same.
template <typename Formula>
Tensor tabulate(const Dims& shape, const TensorOptions& options, const detail::Formula& on_gpu,
                Formula formula) {
  const Device device = options.device.value_or(Device());
  if (!device.is_cpu() && !detail::gpu_of(device).info().has_doubles) {
    return tabulate(shape, {options.dtype.value_or(DType::f32)}, on_gpu, formula).to(device);
  }
  const Tensor result = empty(shape, options);
  if (!device.is_cpu()) {
    detail::tabulate_on_device(result, on_gpu);
    return result;
  }
  const Tensor flat = result.flatten();
  const int64_t count = flat.numel();
  constexpr int64_t block = 4096;
  constexpr int64_t least_parallel = 1 << 16;
  const int limit = count < least_parallel ? 1 : threads();
  parallel_for((count + block - 1) / block, limit, [&](size_t index, int /*slot*/) {
    stop_if_interrupted();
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
  explicit RandomBits(uint64_t seed) : start_(scrambled(seed)) {}

  [[nodiscard]] uint64_t start() const { return start_; }
  uint64_t operator()(uint64_t k) const { return scrambled(start_ + (k + 1) * golden_step); }

  /// In [0, 1), with few enough digits to be exact in the type that it is for.
  [[nodiscard]] double uniform(uint64_t k, int digits) const {
    const uint64_t kept = (*this)(k) >> (64 - digits) << (53 - digits);
    return static_cast<double>(static_cast<int64_t>(kept)) * 0x1p-53;
  }

 private:
  uint64_t start_;
};

/// The Box-Muller transform.
template <typename Real>
Tensor normal(const Dims& shape, const RandomBits& bits, const TensorOptions& options) {
  constexpr double turn = 2 * std::numbers::pi;
  const auto code = std::same_as<Real, float> ? detail::normal_floats : detail::normal_doubles;
  return tabulate(shape, options, {code, bits.start(), 0, std::bit_cast<uint64_t>(turn)},
                  [bits](uint64_t k) {
                    const auto height = static_cast<Real>(1 - bits.uniform(2 * k, 53));
                    const auto angle = static_cast<Real>(turn * bits.uniform(2 * k + 1, 53));
                    return std::sqrt(-2 * std::log(height)) * std::cos(angle);
                  });
}

DType float_dtype(std::string_view function, const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(DType::f32);
  if (!is_float(dtype)) {
    throw Error(ErrorCode::wrong_type,
                fmt::format("{} makes floats, not {}; see randint", function, long_name(dtype)));
  }
  return dtype;
}

/// Of the fraction and the bit before it.
int binary_digits(DType float_type) {
  return std::array{11, 24, 53}[size_of(float_type) / 4];
}

/// `Number` is double, or uint64_t for integers, whose products may wrap.
template <typename Number>
Tensor progression(int64_t count, const TensorOptions& options, Number first, Number step) {
  constexpr bool real = std::same_as<Number, double>;
  const auto formula = [=](int64_t k) {
    return static_cast<std::conditional_t<real, double, int64_t>>(first +
                                                                  static_cast<Number>(k) * step);
  };
  const DType dtype = options.dtype.value_or(real ? DType::f32 : DType::i64);
  if (count > 0) {
    Scalar(formula(0)).check_fits(dtype);
    Scalar(formula(count - 1)).check_fits(dtype);
  }
  return tabulate({std::max<int64_t>(count, 0)}, options.or_else(dtype),
                  {real ? detail::real_steps : detail::integer_steps, 0,
                   std::bit_cast<uint64_t>(first), std::bit_cast<uint64_t>(step)},
                  formula);
}

TensorOptions options_like(const Tensor& like, const TensorOptions& options) {
  return options.or_else(like.dtype(), like.device());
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
  dtype_ = shape_[0] == 0 || dtype_ == item.dtype_ ? item.dtype_ : std::nullopt;
  shape_ = shape;
  ++shape_[0];
  values_.insert(values_.end(), item.values_.begin(), item.values_.end());
}

Tensor tensor(const NestedList& lists, const TensorOptions& options) {
  const std::vector<Scalar>& values = lists.values();
  const DType natural =
      lists.dtype().value_or(widest_default(values, values.empty() ? DType::f32 : DType::boolean));
  const Tensor result = empty(lists.shape(), options.dtype.value_or(natural));
  detail::with_type(result.dtype(), [&]<typename T>(T) {
    std::ranges::transform(values, result.data<T>(), [](const Scalar& value) {
      value.check_fits(dtype_of<T>);
      return value.to<T>();
    });
  });
  return result.to(options);
}

Tensor zeros(const Dims& shape, const TensorOptions& options) {
  return empty(shape, options).fill_(0);
}

Tensor ones(const Dims& shape, const TensorOptions& options) {
  return empty(shape, options).fill_(1);
}

Tensor full(const Dims& shape, Scalar value, const TensorOptions& options) {
  return empty(shape, options.or_else(value.default_dtype())).fill_(value);
}

Tensor arange(Scalar start, Scalar stop, Scalar step, const TensorOptions& options) {
  const std::array given = {start, stop, step};
  const double steps = std::ceil((stop.to<double>() - start.to<double>()) / step.to<double>());
  if (!(std::abs(steps) < 0x1p62) || !std::isfinite(step.to<double>())) {
    refuse(fmt::format("arange cannot go from {} to {} in steps of {}", start.to<double>(),
                       stop.to<double>(), step.to<double>()));
  }
  if (widest_default(given, DType::i64) == DType::f32) {
    return progression(static_cast<int64_t>(steps), options, start.to<double>(), step.to<double>());
  }
  for (const Scalar& value : given) {
    value.check_fits(DType::i64);
  }
  // Exactly, which doubles are not past 2^53.
  const auto stride = step.to<int64_t>();
  const __int128_t span =
      __int128_t{stop.to<int64_t>()} - start.to<int64_t>() + stride - (stride > 0 ? 1 : -1);
  return progression(static_cast<int64_t>(span / stride), options, start.to<uint64_t>(),
                     step.to<uint64_t>());
}

Tensor arange(Scalar start, Scalar stop, const TensorOptions& options) {
  return arange(start, stop, 1, options);
}

Tensor arange(Scalar stop, const TensorOptions& options) {
  return arange(0, stop, 1, options);
}

Tensor rand(const Dims& shape, uint64_t seed, const TensorOptions& options) {
  const int digits = binary_digits(float_dtype("rand", options));
  const RandomBits bits(seed);
  return tabulate(shape, options,
                  {detail::uniform_reals, bits.start(), 0, static_cast<uint64_t>(digits)},
                  [=](uint64_t k) { return bits.uniform(k, digits); });
}

Tensor randn(const Dims& shape, uint64_t seed, const TensorOptions& options) {
  return float_dtype("randn", options) == DType::f64
             ? normal<double>(shape, RandomBits(seed), options)
             : normal<float>(shape, RandomBits(seed), options);
}

Tensor randint(int64_t low, int64_t high, const Dims& shape, uint64_t seed,
               const TensorOptions& options) {
  if (low >= high) {
    refuse(fmt::format("randint needs low < high, not {} and {}", low, high));
  }
  const DType dtype = options.dtype.value_or(DType::i64);
  Scalar(low).check_fits(dtype);
  Scalar(high - 1).check_fits(dtype);
  if (!is_integer(dtype)) {
    const int64_t most = is_float(dtype) ? int64_t{1} << binary_digits(dtype) : 1;
    if (high - 1 > most || low < (is_float(dtype) ? -most : 0)) {
      refuse(fmt::format("{} cannot hold every integer from {} to {}", long_name(dtype), low,
                         high - 1));
    }
  }
  const uint64_t first = low;
  const uint64_t range = high - first;
  const RandomBits bits(seed);
  // Each value's chance is within 2^-64 of even.
  return tabulate(shape, options.or_else(dtype),
                  {detail::uniform_integers, bits.start(), first, range}, [=](uint64_t k) {
                    return static_cast<int64_t>(
                        first + static_cast<uint64_t>((__uint128_t{bits(k)} * range) >> 64));
                  });
}

Tensor empty_like(const Tensor& like, const TensorOptions& options) {
  TensorMemory memory = empty(like.shape(), options_like(like, options)).memory();
  // A broadcast dimension has no place in memory.
  const auto is_stored = [](int64_t size, int64_t stride) { return size == 1 || stride != 0; };
  if (!like.is_contiguous() && std::ranges::equal(like.shape(), like.strides(), is_stored)) {
    int64_t stride = 1;
    for (const int64_t k : detail::innermost_first(like.strides())) {
      memory.strides[k] = stride;
      stride *= like.shape()[k];
    }
  }
  return Tensor(memory);
}

Tensor zeros_like(const Tensor& like, const TensorOptions& options) {
  return full_like(like, 0, options);
}

Tensor ones_like(const Tensor& like, const TensorOptions& options) {
  return full_like(like, 1, options);
}

Tensor full_like(const Tensor& like, Scalar value, const TensorOptions& options) {
  return empty_like(like, options).fill_(value);
}

Tensor rand_like(const Tensor& like, uint64_t seed, const TensorOptions& options) {
  return rand(like.shape(), seed, options_like(like, options));
}

Tensor randn_like(const Tensor& like, uint64_t seed, const TensorOptions& options) {
  return randn(like.shape(), seed, options_like(like, options));
}

Tensor randint_like(const Tensor& like, int64_t low, int64_t high, uint64_t seed,
                    const TensorOptions& options) {
  return randint(low, high, like.shape(), seed, options_like(like, options));
}

}  // namespace calotype
