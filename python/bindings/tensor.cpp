#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <array>

#include "calotype/core/error.h"
#include "python/bindings/call.h"
#include "python/bindings/sharing.h"

namespace calotype::python {
namespace {

using namespace nb::literals;
using Class = nb::class_<Tensor>;

/// `x.view(2, 3)` or `x.view((2, 3))`.
Dims sizes_from(const nb::args& sizes) {
  return dims_from(Helper("sizes")(sizes));
}

Tensor sliced(const Tensor& tensor, int axis, nb::handle slice) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) != 0) {
    throw nb::python_error();
  }
  const Py_ssize_t size = tensor.size(axis);
  const Py_ssize_t count = PySlice_AdjustIndices(size, &start, &stop, step);
  if (count <= 1) {
    return tensor.slice(axis, count * start, count * (start + 1));
  }
  return tensor.slice(axis, start, stop < 0 ? std::nullopt : std::optional(stop), step);
}

/// `key` has an int, a slice or None for each place.
Tensor view_at(Tensor tensor, nb::handle key) {
  int axis = 0;
  for (const nb::handle item : key) {
    if (item.is_none()) {
      tensor = tensor.unsqueeze(axis++);
    } else if (nb::isinstance<nb::slice>(item)) {
      tensor = sliced(tensor, axis++, item);
    } else if (int64_t index = 0; nb::try_cast(item, index)) {
      tensor = tensor.select(axis, index);
    } else {
      throw Error(ErrorCode::out_of_range, "an index does not fit 64 bits");
    }
  }
  return tensor;
}

nb::object get_item(nb::handle_t<Tensor> self, nb::handle key) {
  const auto& tensor = nb::cast<const Tensor&>(self);
  const nb::object basic = Helper("basic_key")(key, tensor.dim());
  return basic.is_none() ? Helper("gather_at")(self, key) : nb::cast(view_at(tensor, basic));
}

Tensor assign(const Tensor& tensor, nb::handle value) {
  if (nb::isinstance<nb::int_>(value) || nb::isinstance<nb::float_>(value)) {
    const Scalar number = scalar_from(value);
    return sized_for(tensor, [&] { return tensor.fill_(number); });
  }
  const Tensor source = tensor_from(value);
  return sized_for(tensor, [&] {
    tensor.copy_(source);
    // Its library may reuse the memory as soon as we return.
    if (!source.device().is_cpu()) {
      synchronize(source.device());
    }
    return tensor;
  });
}

void set_item(const Tensor& tensor, nb::handle key, nb::handle value) {
  const nb::object basic = Helper("basic_key")(key, tensor.dim());
  if (basic.is_none()) {
    throw nb::index_error("only integers, slices, ... and None can be assigned through");
  }
  assign(view_at(tensor, basic), value);
}

Tensor converted(const Tensor& tensor, const TensorOptions& options) {
  return sized_for(tensor, [&] { return tensor.to(options); });
}

void add_properties(Class& type) {
  type.def_prop_ro("shape", [](const Tensor& x) { return tuple_of(x.shape()); })
      .def_prop_ro("ndim", &Tensor::dim)
      .def_prop_ro("nbytes", &Tensor::nbytes)
      .def_prop_ro(
          "dtype",
          [](const Tensor& x) { return Helper("numpy_dtype")(long_name(x.dtype()).data()); },
          "As a NumPy dtype.")
      .def_prop_ro(
          "device", [](const Tensor& x) { return name(x.device()); }, "Such as 'cpu' or 'cuda:0'.")
      .def(
          "stride", [](const Tensor& x) { return tuple_of(x.strides()); },
          "The strides, in elements.")
      .def("numel", &Tensor::numel)
      .def("is_contiguous", &Tensor::is_contiguous)
      .def("is_writable", &Tensor::is_writable)
      .def("data_ptr", [](const Tensor& x) { return reinterpret_cast<uintptr_t>(x.data_ptr()); })
      .def("__repr__", [](const Tensor& x) { return to_string(x); })
      .def("__len__", [](const Tensor& x) {
        if (x.dim() == 0) {
          throw nb::type_error("a tensor without dimensions has no length");
        }
        return x.size(0);
      });
}

void add_views(Class& type) {
  type.def("__getitem__", get_item, "key"_a.none())
      .def("__setitem__", set_item, "key"_a.none(), "value"_a.none())
      .def_prop_ro("T", &Tensor::t, "A view with the dimensions in reverse.")
      .def("t", &Tensor::t, "A view with the dimensions in reverse.")
      .def("flip", &Tensor::flip, "dim"_a, "A view, and not a copy as in PyTorch.")
      .def("transpose", &Tensor::transpose, "dim0"_a, "dim1"_a)
      .def("unsqueeze", &Tensor::unsqueeze, "dim"_a)
      .def("squeeze", &Tensor::squeeze, "dim"_a = nb::none())
      .def("permute",
           [](const Tensor& x, const nb::args& order) { return x.permute(sizes_from(order)); })
      .def(
          "expand",
          [](const Tensor& x, const nb::args& shape) { return x.expand(sizes_from(shape)); },
          "Broadcasts. A size of -1 stays as it is.")
      .def(
          "view", [](const Tensor& x, const nb::args& shape) { return x.view(sizes_from(shape)); },
          "One size may be -1. Raises if the strides allow no view.");
}

void add_copies(Class& type) {
  const auto copying = [](Tensor (Tensor::*method)() const) {
    return [method](const Tensor& x) { return sized_for(x, [&] { return (x.*method)(); }); };
  };
  const auto in_place = [](nb::handle_t<Tensor> self, nb::handle value) {
    assign(nb::cast<const Tensor&>(self), value);
    return nb::borrow(self);
  };
  type.def("clone", copying(&Tensor::clone), "A copy in C order.")
      .def("contiguous", copying(&Tensor::contiguous))
      .def("flatten", copying(&Tensor::flatten))
      .def("cpu", copying(&Tensor::cpu))
      .def(
          "cuda",
          [](const Tensor& x, int index) { return converted(x, Device(DeviceKind::cuda, index)); },
          "index"_a = 0)
      .def(
          "reshape",
          [](const Tensor& x, const nb::args& sizes) {
            const Dims shape = sizes_from(sizes);
            return sized_for(x, [&] { return x.reshape(shape); });
          },
          "A view where the strides allow one, and else a copy.")
      .def(
          "to",
          [](const Tensor& x, const nb::args& given, const nb::kwargs& named) {
            const nb::object both = Helper("type_and_device").apply(given, named);
            return converted(x, options_from(both[0], both[1]));
          },
          "Converts to a type, a device or both. It shares the memory if there is nothing to do.")
      .def("copy_", in_place, "source"_a, "Broadcasts and converts the source into this tensor.")
      .def("fill_", in_place, "value"_a);
}

void add_exchange(Class& type) {
  const auto by_helper = [](const char* function) {
    return [function](nb::handle_t<Tensor> self, const nb::args& given, const nb::kwargs& named) {
      return Helper(function).apply(nb::tuple(nb::make_tuple(self) + given), named);
    };
  };
  type.def("numpy", by_helper("to_numpy"), "A NumPy array on the same memory.")
      .def("tolist", by_helper("to_list"))
      .def("item", by_helper("to_item"), "The only element, as a Python number.")
      .def("__array__", by_helper("to_array"))
      .def("__eq__", by_helper("equal"))
      .def("__ne__", by_helper("unequal"))
      .def("__hash__", [](nb::handle self) { return reinterpret_cast<uintptr_t>(self.ptr()) / 16; })
      .def("__contains__", by_helper("contains"))
      .def("__iter__", by_helper("rows_of"))
      .def("__index__", by_helper("to_index"))
      .def("__bool__", [](nb::handle_t<Tensor> self) { return nb::bool_(self.attr("item")()); })
      .def("__int__", [](nb::handle_t<Tensor> self) { return nb::int_(self.attr("item")()); })
      .def("__float__", [](nb::handle_t<Tensor> self) { return nb::float_(self.attr("item")()); })
      .def("__dlpack_device__", dlpack_device)
      .def("__dlpack__", export_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
}

}  // namespace

void add_tensor(const nb::module_& module) {
  const std::array<PyType_Slot, 3> slots = {
      {{Py_bf_getbuffer, reinterpret_cast<void*>(export_buffer)},
       {Py_bf_releasebuffer, reinterpret_cast<void*>(release_buffer)},
       {}}};
  Class type(module, "Tensor", nb::type_slots(slots.data()), nb::is_final(),
             "A view of an array on the CPU or a GPU. Make one with calotype.tensor(), zeros() and "
             "the like.");
  type.attr("__module__") = "calotype";
  add_properties(type);
  add_views(type);
  add_copies(type);
  add_exchange(type);
}

}  // namespace calotype::python
