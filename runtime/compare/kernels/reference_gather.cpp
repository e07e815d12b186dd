#include <cstring>

#include "runtime/base/interruption.h"
#include "runtime/compare/kernels/reference.h"

// The plain gather that every schedule is checked against.
namespace calotype::measure {

void reference_gather(const Tensor& out, const Tensor& source, std::span<const Tensor> indices) {
  const bool pairs = indices.size() == 2;
  const int64_t rows = source.size(0);
  const int64_t columns = source.size(1);
  const int64_t size = source.element_size();
  const int64_t piece = pairs ? size : columns * size;
  const auto* i = indices.front().data<const int64_t>();
  const auto* j = indices.back().data<const int64_t>();
  const auto* from = static_cast<const std::byte*>(source.data_ptr());
  auto* to = static_cast<std::byte*>(out.data_ptr());
  for (int64_t k = 0, count = indices.front().numel(); k < count; ++k) {
    if (k % 4096 == 0) {
      stop_if_interrupted();
    }
    const int64_t row = i[k] < 0 ? i[k] + rows : i[k];
    const int64_t column = j[k] < 0 ? j[k] + columns : j[k];
    std::memcpy(to + k * piece, from + (row * columns + (pairs ? column : 0)) * size, piece);
  }
}

}  // namespace calotype::measure
