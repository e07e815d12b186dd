#pragma once

#include <Halide.h>

#include <map>
#include <string>

// The sums and roundings that the CPU's and the GPU's resize share.
namespace calotype::generators {

/// A filter is a table of weights and one of these ways to sum them.
enum class ResizeMethod {
  nearest,  ///< One tap and no weight.
  linear,   ///< Two taps in OpenCV's truncating 16-bit arithmetic.
  wide,     ///< 16-bit weights, with 32 bits between the passes.
  area,     ///< Float sums, in OpenCV's order.
  pillow,   ///< 22-bit weights, with a byte between the passes.
  real,     ///< Float sums of uint16 or float32 samples, tap after tap.
};

std::map<std::string, ResizeMethod> resize_method_names();

constexpr bool sums_floats(ResizeMethod method) {
  return method == ResizeMethod::area || method == ResizeMethod::real;
}

/// The three are 16-bit samples; the weights are those of runtime/include/calotype/core/luma.h.
Halide::Expr to_gray(const Halide::Expr& red, const Halide::Expr& green, const Halide::Expr& blue,
                     const Halide::Expr& red_weight, const Halide::Expr& blue_weight);

/// How a method starts and rounds its sums, which is all that decides the pixels. The generators
/// resize and resize_batch lay these sums out, for a CPU and for a GPU.
struct ResizeArithmetic {
  ResizeMethod method;
  Halide::Type sample;
  /// See runtime/portable/resize_tables.h.
  Halide::Expr between_shift;
  Halide::Expr rounds_between;
  Halide::Expr ties_to_even;
  Halide::Expr area_scale;

  [[nodiscard]] Halide::Expr x_start() const;
  [[nodiscard]] Halide::Expr x_term(const Halide::Expr& value, const Halide::Expr& weight) const;
  [[nodiscard]] Halide::Expr x_finish(const Halide::Expr& sum) const;
  /// `linear` has none: its two terms are simply added.
  [[nodiscard]] Halide::Expr y_start() const;
  [[nodiscard]] Halide::Expr y_term(const Halide::Expr& row, const Halide::Expr& weight) const;
  [[nodiscard]] Halide::Expr y_finish(const Halide::Expr& sum) const;
};

}  // namespace calotype::generators
