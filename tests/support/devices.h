#pragma once

#include <functional>
#include <vector>

#include "runtime/compute/dispatch/variants.h"
#include "tests/support/tensors.h"

namespace calotype::test {

using Tensors = std::vector<Tensor>;

/// Calls `work` with the same elements in the same layouts on `device`, and brings back what it
/// wrote. Writes just outside them fail the test.
void on_device(const Device& device, const Tensors& tensors,
               const std::function<void(const Tensors&)>& work);

/// Runs on CUDA and on OpenCL. Without the device it skips, or fails if it is the required one.
class EachGpu : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override;

  const Device device = GetParam();
  const Schedule schedule{schedule_for(device.kind)};
};

}  // namespace calotype::test
