#pragma once

#include "runtime/execute/workspace.h"

// Each of a plan's operations, on the CPU. With Pillow's filters, they give Pillow's very bytes.
namespace calotype {

void perform(const Crop& crop, Workspace& workspace);
/// With 1 as `channels`, it also turns RGB bytes gray, in the same pass. 0 keeps the picture's.
void perform(const Rescale& rescale, Workspace& workspace, int channels = 0);
void perform(const Flips& flips, Workspace& workspace);
void perform(const Warp& warp, Workspace& workspace);
/// By the picture's own weights.
void perform(MakeGray /*operation*/, Workspace& workspace);

inline void perform(const Adjustment& adjustment, Workspace& workspace) {
  adjustment(workspace);
}

SampleView flipped(const Pixels& picture, const Flips& flips);

/// Writes Pillow's gray of a dense RGB picture of bytes to a scratch().
void write_gray(const Pixels& rgb, const Pixels& gray, const Workspace& workspace);

}  // namespace calotype
