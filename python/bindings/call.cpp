#include "python/bindings/call.h"

#include "calotype/core/error.h"
#include "python/bindings/sharing.h"

namespace calotype::python {
namespace {

PyTypeObject* numpy_array_type() {
  // No guarded static: an import may hand the GIL to a thread that would wait for the guard.
  static PyObject* type = nullptr;
  if (type == nullptr) {
    type = nb::object(nb::module_::import_("numpy").attr("ndarray")).release().ptr();
  }
  return reinterpret_cast<PyTypeObject*>(type);
}

bool is_plain_array(nb::handle object) {
  return Py_TYPE(object.ptr()) == numpy_array_type();
}

bool is_plain_list(nb::handle object) {
  return PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr());
}

bool needs_dlpack(nb::handle object) {
  return !PyObject_TypeCheck(object.ptr(), numpy_array_type()) && !is_plain_list(object) &&
         nb::hasattr(object, "__dlpack__");
}

/// Nothing unless every item is an int.
std::optional<Tensor> flat_indices(nb::handle list) {
  const int64_t count = PySequence_Size(list.ptr());
  const auto item_at = PyList_CheckExact(list.ptr()) ? PyList_GetItem : PyTuple_GetItem;
  std::optional indices = empty({count}, DType::i64);
  auto* values = indices->data<int64_t>();
  for (int64_t k = 0; k < count; ++k) {
    PyObject* const item = item_at(list.ptr(), k);
    if (!PyLong_CheckExact(item)) {
      return std::nullopt;
    }
    int overflow = 0;
    values[k] = PyLong_AsLongLongAndOverflow(item, &overflow);
    if (overflow != 0) {
      throw Error(ErrorCode::out_of_range, "gather: an index does not fit 64 bits");
    }
  }
  return indices;
}

}  // namespace

Tensor tensor_from(nb::handle object) {
  if (is_plain_array(object)) {
    if (const std::optional<Tensor> view = view_buffer(object)) {
      return *view;
    }
  } else if (nb::isinstance<Tensor>(object)) {
    return nb::cast<const Tensor&>(object);
  } else if (needs_dlpack(object)) {
    return view_dlpack(object);
  }
  const std::optional<Tensor> view = view_buffer(Helper("viewable")(object));
  if (!view) {
    throw Error(ErrorCode::wrong_type, "NumPy cannot share this array");
  }
  return *view;
}

Call::Library Call::library_of(nb::handle object) {
  if (is_plain_array(object)) {
    return Library::numpy;
  }
  if (nb::isinstance<Tensor>(object)) {
    return Library::calotype;
  }
  if (!needs_dlpack(object)) {
    return Library::numpy;
  }
  return Helper("is_torch")(object).is(Py_True) ? Library::torch : Library::other;
}

Call::Call(nb::handle lead) : lead_(lead), library_(library_of(lead)) {
  if (library_ == Library::torch) {
    if (const nb::object current = Helper("torch_stream")(lead); !current.is_none()) {
      stream_.emplace(Device(DeviceKind::cuda, nb::cast<int>(current[0])),
                      PyLong_AsVoidPtr(nb::object(current[1]).ptr()));
    }
  }
}

void Call::note(nb::handle object, const Tensor& tensor) {
  if (tensor.device().is_cpu()) {
    return;
  }
  const Library library = library_of(object);
  if (library != library_ || library == Library::other) {
    to_wait_for_ = tensor.device();
  }
  if (library == Library::calotype && stream_) {
    const StreamGuard its_own(tensor.device(), nullptr);
    run_without_gil([&] { synchronize(tensor.device()); });
  }
}

Tensor Call::input(nb::handle object) {
  if (const std::optional<Tensor> view =
          is_plain_array(object) ? borrow_array(object) : std::nullopt) {
    return *view;
  }
  const Tensor tensor = tensor_from(object);
  note(object, tensor);
  return tensor;
}

Tensor Call::indices(nb::handle object, const Device& device) {
  const std::optional<Tensor> flat = is_plain_list(object) ? flat_indices(object) : std::nullopt;
  const Tensor tensor = flat ? *flat : input(object);
  if (tensor.numel() == 0) {
    return empty(tensor.shape(), {DType::i64, device});
  }
  if (!is_integer(tensor.dtype())) {
    Helper("refuse_indices")(long_name(tensor.dtype()).data());
  }
  return tensor.device().is_cpu() ? tensor.to(device) : tensor;
}

std::optional<Tensor> Call::output(nb::handle object) {
  if (object.is_none()) {
    return std::nullopt;
  }
  out_ = object;
  if (!is_plain_array(object) && library_of(object) != Library::numpy) {
    return input(object);
  }
  if (std::optional<Tensor> view = is_plain_array(object) ? borrow_array(object) : std::nullopt) {
    return view;
  }
  stand_in_ = Helper("writable")(object);
  return tensor_from(stand_in_);
}

std::optional<Tensor> Call::new_torch_result(DType dtype, const std::optional<Dims>& shape) {
  if (library_ != Library::torch) {
    return std::nullopt;
  }
  nb::list sides;
  for (const int64_t side : shape.value_or(Dims())) {
    sides.append(side);
  }
  torch_result_ = Helper("new_torch_tensor")(lead_, shape ? nb::object(sides) : nb::none(),
                                             long_name(dtype).data());
  return view_dlpack(torch_result_);
}

nb::object Call::finish(const Tensor& made) {
  raise_warnings();
  if (to_wait_for_) {
    run_without_gil([device = *to_wait_for_] { synchronize(device); });
  }
  if (torch_result_.is_valid()) {
    return torch_result_;
  }
  if (!out_.is_valid()) {
    const nb::object result = nb::cast(made, nb::rv_policy::copy);
    return library_ == Library::calotype ? result : Helper("like")(lead_, result);
  }
  if (stand_in_.is_valid() || !is_plain_array(out_)) {
    Helper("after_writing")(out_, stand_in_.is_valid() ? stand_in_ : nb::none());
  }
  return nb::borrow(out_);
}

}  // namespace calotype::python
