#include "runtime/augment/rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "calotype/core/error.h"
#include "runtime/augment/values.h"

namespace calotype::augment {
namespace {

using namespace transforms;

template <typename Step, typename... Kinds>
concept one_of = (std::same_as<Step, Kinds> || ...);

void require(bool holds, std::string_view rule) {
  if (!holds) {
    detail::refuse(std::string(rule));
  }
}

void check_range(const std::optional<Range>& range, std::string_view name, double least,
                 double most) {
  const bool holds =
      !range || (least <= range->low && range->low <= range->high && range->high <= most);
  if (!holds) {
    detail::refuse(fmt::format("{} must be (low, high) within {:g} and {:g}, not ({}, {})", name,
                               least, most, range->low, range->high));
  }
}

bool is_side(int64_t side) {
  return side >= 1 && side <= max_image_side;
}

bool is_per_channel(const std::vector<double>& numbers) {
  return numbers.size() == 1 || numbers.size() == 3;
}

template <typename Step>
void check_shared_members(const Step& step) {
  if constexpr (one_of<Step, CenterCrop, RandomCrop, RandomResizedCrop>) {
    require(is_side(step.size.width) && is_side(step.size.height),
            "a crop's size must be from 1 to 16777216 a side");
  }
  if constexpr (requires { step.p; }) {
    require(step.p >= 0 && step.p <= 1, "p must be from 0 to 1");
  }
  if constexpr (requires { step.ratio; }) {
    check_range(step.scale, "scale", 0, 1e6);
    check_range(step.ratio, "ratio", 1e-6, 1e6);
  }
  if constexpr (requires { step.options; }) {
    require(step.options.bins >= 2, "there must be at least 2 magnitude bins");
  }
}

void check_own_members(const auto& /*step*/) {}

void check_own_members(const Resize& step) {
  const bool by_side = step.size == Size();
  require(by_side ? is_side(step.short_side) || (step.short_side == 0 && is_side(step.max_size))
                  : is_side(step.size.width) && is_side(step.size.height),
          "Resize's size must be from 1 to 16777216 a side");
  require(step.max_size == 0 || (by_side && step.max_size > step.short_side),
          "Resize's max_size must be larger than its size, which must be one number");
}

void check_own_members(const RandomCrop& step) {
  require(std::ranges::all_of(step.padding, [](int side) { return side == 0 || is_side(side); }),
          "RandomCrop's padding must be from 0 to 16777216");
}

void check_own_members(const Grayscale& step) {
  require(step.channels == 1 || step.channels == 3, "Grayscale gives 1 or 3 channels");
}

void check_own_members(const ColorJitter& step) {
  check_range(step.brightness, "brightness", 0, 1e6);
  check_range(step.contrast, "contrast", 0, 1e6);
  check_range(step.saturation, "saturation", 0, 1e6);
  check_range(step.hue, "hue", -0.5, 0.5);
}

void check_own_members(const RandAugment& step) {
  require(step.operations >= 0 && step.magnitude >= 0 && step.magnitude < step.options.bins,
          "RandAugment needs 0 or more operations, and a magnitude below its number of bins");
}

void check_own_members(const Normalize& step) {
  require(is_per_channel(step.mean) && is_per_channel(step.std),
          "Normalize's mean and std must have 1 or 3 numbers each");
  require(std::ranges::count(step.std, 0) == 0, "Normalize's std must not be 0");
}

void check_own_members(const RandomErasing& step) {
  require(step.value.empty() || is_per_channel(step.value),
          "RandomErasing's value must have 1 or 3 numbers");
}

void check_own_members(const RandomApply& step) {
  std::ranges::for_each(step.transforms, check_numbers);
}

}  // namespace

void check_numbers(const Transform& transform) {
  std::visit(
      [](const auto& step) {
        check_shared_members(step);
        check_own_members(step);
      },
      transform.step);
}

template <typename Step>
std::string_view Stage::enter_value_step(const Step& step) {
  if (is_optional_) {
    return "it changes the values' type or scale inside RandomApply";
  }
  if constexpr (std::same_as<Step, ToImage>) {
    is_tensor_ = true;
  } else if constexpr (std::same_as<Step, ToTensor>) {
    dtype_ = DType::f32;
    return std::exchange(is_tensor_, true) ? "it follows ToTensor or ToImage" : "";
  } else if constexpr (std::same_as<Step, ToDtype>) {
    if (!is_tensor_) {
      return "it comes before ToImage";
    }
    if (step.dtype != DType::f32 && step.dtype != DType::f16 && step.dtype != dtype_) {
      return "it converts to another type than float32 or float16";
    }
    dtype_ = step.dtype;
  } else {
    is_normalized_ = true;
    return dtype_ == DType::u8 ? "it comes before the values are floats" : "";
  }
  return "";
}

template <typename Step>
std::string_view Stage::enter_step(const Step& step) {
  if constexpr (changes_only_values<Step>) {
    return enter_value_step(step);
  } else if constexpr (std::same_as<Step, RandomApply>) {
    const bool outer = std::exchange(is_optional_, true);
    std::string_view reason;
    for (const Transform& inner : step.transforms) {
      reason = reason.empty() ? enter(inner) : reason;
    }
    is_optional_ = outer;
    return reason;
  } else if constexpr (std::same_as<Step, RandomErasing>) {
    is_erased_ = true;
    const bool are_bytes = !step.value.empty() && std::ranges::all_of(step.value, [](double value) {
      return value >= 0 && value <= 255;
    });
    return is_tensor_ && (dtype_ != DType::u8 || are_bytes)
               ? ""
               : "it comes before the values are floats";
  } else {
    // Moving pixels gives the same result before and after the table, and so does black padding
    // while black is 0.
    bool fills_black = one_of<Step, CenterCrop>;  // NOLINT(misc-const-correctness): by Step
    if constexpr (std::same_as<Step, RandomCrop>) {
      fills_black = step.fill == Fill();
    }
    const bool only_moves =
        one_of<Step, RandomHorizontalFlip, RandomVerticalFlip> || (fills_black && !is_normalized_);
    if (is_erased_) {
      return "it follows RandomErasing";
    }
    return dtype_ == DType::u8 || only_moves ? "" : "it works on floats; put it before ToTensor";
  }
}

std::string_view Stage::enter(const Transform& transform) {
  return std::visit([this](const auto& step) { return this->enter_step(step); }, transform.step);
}

}  // namespace calotype::augment
