#pragma once

#include <string_view>

#include "calotype/loader/transforms.h"

// Which transforms are valid, and in which order the library can run them.
namespace calotype::augment {

/// Throws ErrorCode::invalid_argument for a size, a range or another number that cannot be right.
void check_numbers(const transforms::Transform& transform);

/// Follows a pipeline from one transform to the next.
class Stage {
 public:
  /// Moves past the transform. Returns why it cannot run here, or nothing if it can.
  std::string_view enter(const transforms::Transform& transform);

  /// Whether the channels have been put first.
  [[nodiscard]] bool is_tensor() const { return is_tensor_; }

 private:
  template <typename Step>
  std::string_view enter_step(const Step& step);
  template <typename Step>
  std::string_view enter_value_step(const Step& step);

  bool is_tensor_ = false;
  DType dtype_ = DType::u8;
  /// Whether a byte of 0 no longer gives 0.
  bool is_normalized_ = false;
  bool is_erased_ = false;
  bool is_optional_ = false;
};

}  // namespace calotype::augment
