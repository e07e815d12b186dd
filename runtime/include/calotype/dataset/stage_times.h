#pragma once

// Where the time of a run went.
namespace calotype {

/// Seconds, summed over threads.
struct StageTimes {
  double reading = 0;
  double decoding = 0;
  double resizing = 0;
  double writing = 0;
};

}  // namespace calotype
