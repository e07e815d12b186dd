// What calotype/factories.py is built on.

#include "calotype/tensor/factories.h"

#include "python/bindings/call.h"
#include "python/bindings/sharing.h"

namespace calotype::python {
namespace {

using namespace nb::literals;

}  // namespace

void add_factories(nb::module_& module) {
  // A type and a device, parsed.
  const nb::class_<TensorOptions> options_type(module, "TensorOptions");
  module.def("options", options_from, "dtype"_a.none(), "device"_a.none());
  module.def(
      "view",
      [](nb::handle array) {
        const Tensor view = tensor_from(array);
        return nb::isinstance<Tensor>(array) ? view : waiting_when_dropped(view);
      },
      "array"_a.none());
  module.def("empty", [](nb::handle shape, const TensorOptions& options) {
    return empty(dims_from(shape), options);
  });
  module.def("empty_like", empty_like);
  module.def("full", [](nb::handle shape, nb::handle value, const TensorOptions& options) {
    return made_without_gil([&, dims = dims_from(shape), number = scalar_from(value)] {
      return full(dims, number, options);
    });
  });
  module.def("arange", [](nb::handle start, nb::handle stop, nb::handle step,
                          const TensorOptions& options) {
    return made_without_gil([&, from = scalar_from(start), to = scalar_from(stop),
                             by = scalar_from(step)] { return arange(from, to, by, options); });
  });
  module.def("rand", [](nb::handle shape, uint64_t seed, const TensorOptions& options) {
    return made_without_gil([&, dims = dims_from(shape)] { return rand(dims, seed, options); });
  });
  module.def("randn", [](nb::handle shape, uint64_t seed, const TensorOptions& options) {
    return made_without_gil([&, dims = dims_from(shape)] { return randn(dims, seed, options); });
  });
  module.def("randint", [](int64_t low, int64_t high, nb::handle shape, uint64_t seed,
                           const TensorOptions& options) {
    return made_without_gil(
        [&, dims = dims_from(shape)] { return randint(low, high, dims, seed, options); });
  });
}

}  // namespace calotype::python
