#include "runtime/kernels/array_files/slab_writer.h"

namespace calotype::detail {

void SlabWriter::append(std::span<const uint8_t> bytes) {
  file_.write_at(size_, bytes);
  file_.start_write_back(size_, bytes.size());
  size_ += bytes.size();
}

void SlabWriter::append(const Dims& shape, DType dtype,
                        FunctionRef<void(const Slab&, const Tensor&)> fill) {
  constexpr int64_t slab_bytes = 4 << 20;
  const int64_t count = count_elements(shape, size_of(dtype));
  file_.check_room_for(count * size_of(dtype));
  const Tensor memory = empty({std::min(count, slab_bytes / size_of(dtype))}, dtype);
  for_each_slab(shape, memory.numel(), [&](const Slab& slab) {
    const Tensor out = memory.slice(0, 0, count_elements(slab.shape, 1)).view(slab.shape);
    fill(slab, out);
    append(bytes_of(out));
  });
}

}  // namespace calotype::detail
