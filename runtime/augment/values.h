#pragma once

#include <concepts>
#include <span>
#include <variant>
#include <vector>

#include "calotype/loader/transforms.h"
#include "runtime/images/normaliser.h"

// The steps from bytes to a network's numbers. Each changes a value by its channel alone, so all of
// them together are one table, and any move of pixels may come before or after them.
namespace calotype::augment {

template <typename Step>
concept changes_only_values =
    std::same_as<Step, transforms::ToImage> || std::same_as<Step, transforms::ToTensor> ||
    std::same_as<Step, transforms::ToDtype> || std::same_as<Step, transforms::Normalize>;

class Values {
 public:
  using Step = std::variant<transforms::ToImage, transforms::ToTensor, transforms::ToDtype,
                            transforms::Normalize>;

  /// `samples` is u8 or u16.
  explicit Values(DType samples = DType::u8) : dtypes_{samples} {}

  void add(const Step& step);

  [[nodiscard]] size_t size() const { return steps_.size(); }
  [[nodiscard]] bool are_wide() const { return dtypes_[0] == DType::u16; }
  /// Of the result.
  [[nodiscard]] DType dtype() const { return dtypes_.back(); }

  /// Whether every Normalize has numbers for so many channels.
  [[nodiscard]] bool suit(int channels) const;
  /// What a value that was written after the first `done` steps ends up as.
  [[nodiscard]] float finish(float value, int channel, size_t done) const;
  /// terms_or_table() of each channel's 256 results. For 16-bit samples, all their 65,536.
  [[nodiscard]] Tensor table(int channels) const;

 private:
  [[nodiscard]] Formula formula(int channel) const;

  std::vector<Step> steps_;
  /// Before each step, and after the last.
  std::vector<DType> dtypes_;
};

}  // namespace calotype::augment
