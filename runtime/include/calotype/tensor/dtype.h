#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "calotype/tensor/half.h"

// The types of a tensor's elements.
namespace calotype {

enum class DType { boolean, u8, u16, u32, u64, i8, i16, i32, i64, f16, f32, f64 };

inline constexpr size_t dtype_count = 12;

/// "u8", "f32", "bool": as the command and the variant table spell it.
constexpr std::string_view name(DType dtype) {
  constexpr std::array<std::string_view, dtype_count> names = {
      "bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "f32", "f64"};
  return names[static_cast<size_t>(dtype)];
}

/// "uint8", "float32", "bool": as NumPy and PyTorch spell it.
constexpr std::string_view long_name(DType dtype) {
  constexpr std::array<std::string_view, dtype_count> names = {
      "bool",  "uint8", "uint16", "uint32",  "uint64",  "int8",
      "int16", "int32", "int64",  "float16", "float32", "float64"};
  return names[static_cast<size_t>(dtype)];
}

/// In bytes.
constexpr int size_of(DType dtype) {
  constexpr std::array<int, dtype_count> sizes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8};
  return sizes[static_cast<size_t>(dtype)];
}

constexpr bool is_unsigned(DType dtype) {
  return dtype >= DType::u8 && dtype <= DType::u64;
}
constexpr bool is_integer(DType dtype) {
  return dtype >= DType::u8 && dtype <= DType::i64;
}
constexpr bool is_float(DType dtype) {
  return dtype >= DType::f16;
}

/// A C++ type that a tensor can hold.
template <typename T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::same_as<const T, const Half>;

namespace detail {

/// The integer type of 1, 2, 4 or 8 bytes.
constexpr DType integer_dtype(size_t bytes, bool is_signed) {
  constexpr std::array types = {DType::u8, DType::u16, DType::u32, DType::u64,
                                DType::i8, DType::i16, DType::i32, DType::i64};
  return types[std::countr_zero(bytes | 8) + (is_signed ? 4 : 0)];
}

template <Element T>
consteval DType dtype_for() {
  if (std::same_as<T, bool>) {
    return DType::boolean;
  }
  if (std::integral<T>) {
    return integer_dtype(sizeof(T), std::is_signed_v<T>);
  }
  return static_cast<DType>(static_cast<int>(DType::f16) + std::countr_zero(sizeof(T) / 2));
}

/// Calls `function` with a zero of the C++ type for `dtype`.
template <typename Function>
auto with_type(DType dtype, Function function) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ
  switch (dtype) {
    case DType::boolean:
      return function(false);
    case DType::u8:
      return function(uint8_t{});
    case DType::u16:
      return function(uint16_t{});
    case DType::u32:
      return function(uint32_t{});
    case DType::u64:
      return function(uint64_t{});
    case DType::i8:
      return function(int8_t{});
    case DType::i16:
      return function(int16_t{});
    case DType::i32:
      return function(int32_t{});
    case DType::i64:
      return function(int64_t{});
    case DType::f16:
      return function(Half{});
    case DType::f32:
      return function(float{});
    case DType::f64:
      break;
  }
  // NOLINTEND(bugprone-branch-clone)
  return function(double{});
}

}  // namespace detail

template <Element T>
inline constexpr DType dtype_of = detail::dtype_for<std::remove_cv_t<T>>();

}  // namespace calotype
