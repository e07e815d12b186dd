#pragma once

#include <vector>

#include "calotype/dataset/prep.h"
#include "runtime/plan/plan.h"

namespace calotype::python {

/// A plan, and the picture's size that it is for.
struct SizedPlan {
  Size picture;
  Plan plan;
};

/// A loader's file, for plans to run on.
struct ReadFile {
  std::vector<uint8_t> bytes;
  Size size;
  bool is_known_whole = false;
  /// What the plans have found, and what they took.
  bool has_remark = false;
  StageTimes times = {};
};

/// Throws unless transforms take a picture of this shape.
Size checked_picture(int height, int width, int channels);

}  // namespace calotype::python
