#pragma once

#include <vector>

#include "runtime/execute/transforms/family.h"

// Turns a list of transforms into a plan for each picture. A transform comes as a description: a
// JSON object with its "kind", and its members by their names in calotype/loader/transforms.h.
namespace calotype {

/// Any thread may use it.
class TransformList {
 public:
  /// For a part of a longer list, `first_step` is the part's place there, which its draws depend
  /// on. Throws ErrorCode::invalid_argument for wrong numbers, or an order that cannot run.
  explicit TransformList(const Json& descriptions, size_t first_step = 0,
                         DType samples = DType::u8);

  /// Makes the random choices. `record`, if given, gets an object for each transform.
  [[nodiscard]] Plan plan(Size picture, int channels, uint64_t seed, Json* record = nullptr) const;
  /// The same, for a plan that has begun, and that keeps its format.
  void add_to(Plan& plan, uint64_t seed, Json* record = nullptr) const;

  /// plan() in two parts: the leading transforms that draw nothing, which give (H, W, C) samples,
  /// and the others, for that result.
  [[nodiscard]] Plan fixed_plan(Size picture, int channels) const;
  [[nodiscard]] Plan plan_after_fixed(Size picture, int channels, uint64_t seed,
                                      Json* record) const;
  [[nodiscard]] bool has_fixed_steps() const { return fixed_steps_ > 0; }

  [[nodiscard]] DType dtype() const { return format_->normaliser.dtype(); }

 private:
  void add_steps(size_t first, size_t end, Plan& plan, uint64_t seed, Json* record) const;

  std::vector<TransformStep> steps_;
  size_t first_step_;
  size_t fixed_steps_ = 0;
  std::shared_ptr<const OutputFormat> fixed_format_;
  std::shared_ptr<const OutputFormat> format_;
};

/// Why the last transform cannot run after the others; empty if it can. Throws for wrong numbers.
std::string_view obstacle_for_last(const Json& descriptions);

std::vector<TransformKind> transform_kinds();

Json descriptions_of(const transforms::Compose& list);

}  // namespace calotype
