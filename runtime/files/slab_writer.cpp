#include "calotype/files/slab_writer.h"

namespace calotype::detail {

void SlabWriter::append(std::span<const uint8_t> bytes) {
  file_.write_at(size_, bytes);
  file_.start_write_back(size_, bytes.size());
  size_ += bytes.size();
}

void SlabWriter::append(const Dims& shape, int cut_dims, DType dtype,
                        FunctionRef<void(const Slab&, const Tensor&)> fill) {
  constexpr int64_t slab_bytes = 4 << 20;
  file_.check_room_for(count_elements(shape, size_of(dtype)) * size_of(dtype));
  const Dims cut(shape.begin(), shape.begin() + cut_dims);
  const int64_t uncut = count_elements({shape.begin() + cut_dims, shape.end()}, size_of(dtype));
  const int64_t most = uncut == 0 ? INT64_MAX : slab_bytes / size_of(dtype) / uncut;
  Tensor memory = empty({0}, dtype);
  for_each_slab(cut, most, [&](const Slab& slab) {
    Dims piece = shape;
    std::ranges::copy(slab.shape, piece.begin());
    const int64_t count = count_elements(piece, size_of(dtype));
    if (count > memory.numel()) {
      memory = empty({count}, dtype);
    }
    const Tensor out = memory.slice(0, 0, count).view(piece);
    fill(slab, out);
    append(bytes_of(out));
  });
}

}  // namespace calotype::detail
