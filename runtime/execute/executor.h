#pragma once

#include <span>

#include "runtime/execute/workspace.h"

// Runs plans: on images, masks and 16-bit samples alike.
namespace calotype {

/// On the CPU. `picture` is the whole one that the plan was made for. `out` is dense, with as many
/// elements as the plan's shape, and of its format's type.
void execute(const Plan& plan, const Pixels& picture, Workspace& workspace, const Tensor& out);

struct PlannedPicture {
  /// It resizes the whole picture, and may then pad it, as frame() does.
  Plan plan;
  /// (H, W, C) bytes with any strides.
  Tensor pixels;
  LumaWeights luma = cvtcolor_weights;
};

/// For plans with one format and shape, on the pictures' device. A GPU resizes all in one launch.
/// `out` is dense, with a row for each picture.
void execute_batch(std::span<const PlannedPicture> pictures, const Tensor& out,
                   const Schedule& schedule);

}  // namespace calotype
