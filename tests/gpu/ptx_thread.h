#pragma once

// NOLINTBEGIN(modernize-*): the C that ptx_to_c.py writes includes this too
#include <stdint.h>

struct PtxThread {
  uint64_t tid_x, tid_y, ctaid_x;
  /// The thread returns 1 when it meets one barrier more than this, and 0 when it ends.
  int barriers_open;
  void** parameters;
  /// These check an access, and give where it goes.
  void* (*global)(struct PtxThread*, uint64_t address, int bytes);
  void* (*shared)(struct PtxThread*, uint64_t address, int bytes);
};
// NOLINTEND(modernize-*)
