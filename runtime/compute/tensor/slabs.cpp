#include "runtime/compute/tensor/slabs.h"

namespace calotype::detail {
namespace {

void cut(Slab slab, int dim, int64_t most_elements, FunctionRef<void(const Slab&)> visit) {
  const int64_t count = count_elements(slab.shape, 1);
  if (count <= most_elements) {
    visit(slab);
    return;
  }
  const int64_t size = slab.shape[dim];
  const int64_t step = std::max<int64_t>(most_elements / (count / size), 1);
  for (int64_t start = 0; start < size; start += step) {
    slab.start[dim] = start;
    slab.shape[dim] = std::min(step, size - start);
    cut(slab, dim + 1, most_elements, visit);
  }
}

}  // namespace

Tensor Slab::of(const Tensor& tensor) const {
  Tensor part = tensor;
  for (int k = 0; k < tensor.dim(); ++k) {
    part = part.slice(k, start[k], start[k] + shape[k]);
  }
  return part;
}

void for_each_slab(const Dims& shape, int64_t most_elements, FunctionRef<void(const Slab&)> visit) {
  Slab whole{shape, shape};
  std::ranges::fill(whole.start, 0);
  cut(whole, 0, std::max<int64_t>(most_elements, 1), visit);
}

}  // namespace calotype::detail
