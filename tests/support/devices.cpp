#include "tests/support/devices.h"

#include "runtime/compute/tensor/overlap.h"

namespace calotype::test {
namespace {

/// A host tensor's bytes on a device, at the same alignment, between two margins.
class Mirror {
 public:
  Mirror(const Tensor& tensor, const Device& device) : view(tensor.to(device)) {
    if (tensor.numel() == 0) {
      return;
    }
    const auto [lowest, highest] = detail::reach_of(tensor);
    const int64_t size = tensor.element_size();
    uint8_t* start = static_cast<uint8_t*>(tensor.data_ptr()) + lowest * size;
    bytes_ = wrap(start, {(highest - lowest + 1) * size});
    before_ = margin + static_cast<int64_t>(reinterpret_cast<uintptr_t>(start) % 16);
    const Tensor padded = full({before_ + bytes_.numel() + margin}, filler, DType::u8);
    padded.slice(0, before_, -margin).copy_(bytes_);
    there_ = padded.to(device);
    TensorMemory memory = tensor.memory();
    memory.data = there_.data<uint8_t>() + before_ - lowest * size;
    memory.device = device;
    view = Tensor(memory);
  }

  void bring_back() const {
    if (bytes_.numel() > 0) {
      const Tensor padded = there_.cpu();
      bytes_.copy_(padded.slice(0, before_, -margin));
      EXPECT_THAT(padded.slice(0, 0, before_).to_vector<uint8_t>(), testing::Each(filler));
      EXPECT_THAT(padded.slice(0, -margin).to_vector<uint8_t>(), testing::Each(filler));
    }
  }

  Tensor view;

 private:
  static constexpr int64_t margin = 64;
  static constexpr uint8_t filler = 0xa5;
  Tensor bytes_;
  Tensor there_;
  int64_t before_ = 0;
};

}  // namespace

void on_device(const Device& device, const Tensors& tensors,
               const std::function<void(const Tensors&)>& work) {
  if (device.is_cpu()) {
    work(tensors);
    return;
  }
  // PoCL runs on the host's memory, so every third time its kernels face the real guard pages.
  static int turn = 0;
  const bool directly =
      detail::gpu_of(device).info().name.starts_with("pthread") && ++turn % 3 == 0;
  std::vector<Mirror> mirrors;
  Tensors views;
  for (const Tensor& tensor : tensors) {
    TensorMemory memory = tensor.memory();
    memory.device = device;
    views.push_back(directly ? Tensor(memory) : mirrors.emplace_back(tensor, device).view);
  }
  work(views);
  synchronize(device);
  std::ranges::for_each(mirrors, &Mirror::bring_back);
}

void EachGpu::SetUp() {
  const std::string reason = unavailable_reason(device);
  ASSERT_TRUE(reason.empty() || required_gpu() != name(device.kind)) << reason;
  if (!reason.empty()) {
    GTEST_SKIP() << "skipped: " << reason;
  }
}

}  // namespace calotype::test
