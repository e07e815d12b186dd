#pragma once

#include <functional>
#include <vector>

#include "runtime/compare/kernels/case.h"

// Makes the inputs of a case.
namespace calotype::measure {

/// A case with its data, on the host.
struct KernelWorkload {
  Case what;
  Tensors inputs;
  Tensor out;
  /// The library's call, on these tensors or on copies of them. Returns the schedule that ran.
  std::function<Schedule(const Tensor& out, const Tensors& inputs, const Schedule&)> run;
  /// Writes the right result.
  std::function<void(const Tensor& out, const Tensors& inputs)> reference;
  /// By how much an element may differ from it. With 0, every bit must match.
  double tolerance = 0;
};

/// Fills inputs with seeded noise.
class WorkloadMaker {
 public:
  KernelWorkload make(const Case& what);

 private:
  KernelWorkload make_gather(const Case& what);

  /// The last that gather used, which takes longer to make than a small case takes to measure.
  Tensor matrix_;
};

/// Resizes (H, W, C) pictures as one batch.
KernelWorkload workload_on_pictures(const Case& what, const Tensors& pictures);

}  // namespace calotype::measure
