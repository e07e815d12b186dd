#pragma once

// What the host tells the generators convert and tabulate. They include this file too.
namespace calotype::detail {

/// With a width, it makes a DType.
enum NumberKind : int { boolean_kind, unsigned_kind, signed_kind, float_kind };

/// Element k of a new tensor, from the words `start`, `first` and `step`. A draw is one of
/// SplitMix64 from the state `start`. factories.cpp has the same formulas for the CPU.
enum FormulaCode : int {
  integer_steps,     ///< first + k * step
  real_steps,        ///< The same, with the words as doubles.
  uniform_integers,  ///< From `first`, over a range of `step`.
  uniform_reals,     ///< With `step` binary digits.
  /// `step` is 2 pi as a double; Halide would round that constant to a float in OpenCL.
  normal_floats,
  normal_doubles,
};

}  // namespace calotype::detail
