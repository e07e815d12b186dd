#include "calotype/files/arrays.h"

#include "runtime/kernels/array_files/npy_file.h"
#include "runtime/kernels/array_files/slab_writer.h"

namespace calotype {

Tensor load_npy(const std::filesystem::path& path) {
  const NpyFile file{MappedFile(path)};
  TensorMemory memory = in_native_order(file.stored(), file.swapped()).memory();
  memory.writable = false;
  return Tensor(memory);
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  detail::SlabWriter writer(path);
  writer.append(bytes_of(make_npy_header(tensor.dtype(), tensor.shape(), false)));
  writer.append(tensor.shape(), tensor.dtype(),
                [&](const detail::Slab& slab, const Tensor& out) { out.copy_(slab.of(tensor)); });
  writer.commit();
}

}  // namespace calotype
