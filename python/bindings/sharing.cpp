#include "python/bindings/sharing.h"

#include <fmt/core.h>
#include <nanobind/ndarray.h>
// Only its accessors, which need no call into NumPy.
#include <numpy/ndarraytypes.h>

#include <array>
#include <bit>

#include "calotype/core/error.h"
#include "runtime/compute/gpu/gpu.h"

namespace calotype::python {
namespace {

/// The struct module's letters, in the order of DType.
constexpr std::array<const char*, dtype_count> format_letters = {"?", "B", "H", "I", "L", "b",
                                                                 "h", "i", "l", "e", "f", "d"};

constexpr auto dtypes_by_letter = [] {
  std::array<std::optional<DType>, 256> dtypes{};
  for (size_t k = 0; k < dtype_count; ++k) {
    dtypes[*format_letters[k]] = std::optional(static_cast<DType>(k));
  }
  dtypes['q'] = dtypes['l'];
  dtypes['Q'] = dtypes['L'];
  return dtypes;
}();

const std::optional<DType>& dtype_of_letter(char letter) {
  return dtypes_by_letter[static_cast<uint8_t>(letter)];
}

std::optional<DType> dtype_of_buffer(const Py_buffer& buffer) {
  std::string_view format = buffer.format == nullptr ? "B" : buffer.format;
  if (format.size() == 2 && std::string_view("@=<").find(format[0]) != std::string_view::npos) {
    format.remove_prefix(1);
  }
  const std::optional<DType> dtype = format.size() == 1 ? dtype_of_letter(format[0]) : std::nullopt;
  return dtype && buffer.itemsize == size_of(*dtype) ? dtype : std::nullopt;
}

/// Gives `memory` the shape, and the strides, which come in bytes. False if it is not aligned.
bool lay_out(TensorMemory& memory, int dims, const Py_ssize_t* shape, const Py_ssize_t* strides) {
  auto offsets = reinterpret_cast<uintptr_t>(memory.data);
  const int size_bits = std::countr_zero<unsigned>(size_of(memory.dtype));
  for (int k = 0; k < dims; ++k) {
    memory.shape.push_back(shape[k]);
    memory.strides.push_back(strides[k] >> size_bits);
    offsets |= shape[k] > 1 ? strides[k] : 0;
  }
  return std::countr_zero(offsets) >= size_bits;
}

struct HeldBuffer {
  Py_buffer buffer = {};

  HeldBuffer() = default;
  HeldBuffer(const HeldBuffer&) = delete;
  HeldBuffer& operator=(const HeldBuffer&) = delete;
  ~HeldBuffer() {
    const nb::gil_scoped_acquire gil;
    PyBuffer_Release(&buffer);
  }
};

struct BufferLayout {
  std::array<Py_ssize_t, max_dims> shape = {};
  std::array<Py_ssize_t, max_dims> strides = {};
};

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_unsigned(dtype) ? Code::UInt : Code::Int;
  if (!is_integer(dtype)) {
    code = is_float(dtype) ? Code::Float : Code::Bool;
  }
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_from(const nb::dlpack::dtype& type) {
  for (size_t k = 0; k < dtype_count; ++k) {
    if (dlpack_type(static_cast<DType>(k)) == type) {
      return static_cast<DType>(k);
    }
  }
  throw Error(ErrorCode::wrong_type, "Calotype takes bool, integers, float16, float32 and float64");
}

Device device_from(int type, int index) {
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) {
    return {DeviceKind::cuda, index};
  }
  if (type != nb::device::cpu::value && type != nb::device::cuda_host::value) {
    throw Error(
        ErrorCode::wrong_type,
        fmt::format("a tensor must be on the CPU or on CUDA, not on DLPack's device type {}",
                    type));
  }
  return {};
}

/// DLPack calls CUDA's default stream 1.
uintptr_t dlpack_stream(const Device& device) {
  return std::max<uintptr_t>(reinterpret_cast<uintptr_t>(StreamGuard::current(device)), 1);
}

template <typename... Access>
nb::object capsule_of(const Tensor& tensor, nb::handle max_version) {
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::tuple device = dlpack_device(tensor);
  return nb::cast(nb::ndarray<nb::array_api, Access...>(
                      tensor.data_ptr(), shape.size(), shape.data(),
                      nb::cast(tensor, nb::rv_policy::copy), tensor.strides().begin(),
                      dlpack_type(tensor.dtype()), nb::cast<int>(device[0]),
                      nb::cast<int>(device[1])))
      .attr("__dlpack__")(nb::arg("max_version") = max_version);
}

/// Tells the consumer that the memory is its own. Only DLPack 1.0 can say so.
void mark_as_copied(nb::handle capsule) {
  /// The start of DLManagedTensorVersioned.
  struct Header {
    std::array<uint32_t, 2> version;
    void* manager;
    void (*deleter)(void*);
    uint64_t flags;
  };
  constexpr uint64_t is_copied = 2;
  constexpr const char* versioned = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), versioned) != 0) {
    static_cast<Header*>(PyCapsule_GetPointer(capsule.ptr(), versioned))->flags |= is_copied;
  }
}

}  // namespace

std::optional<Tensor> view_buffer(nb::handle exporter) {
  const auto held = std::make_shared<HeldBuffer>();
  const Py_buffer& buffer = held->buffer;
  if (PyObject_GetBuffer(exporter.ptr(), &held->buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::optional<DType> dtype = dtype_of_buffer(buffer);
  if (!dtype) {
    return std::nullopt;
  }
  TensorMemory memory{
      .data = buffer.buf, .dtype = *dtype, .writable = buffer.readonly == 0, .owner = held};
  return lay_out(memory, buffer.ndim, buffer.shape, buffer.strides) ? std::optional(Tensor(memory))
                                                                    : std::nullopt;
}

std::optional<Tensor> borrow_array(nb::handle array) {
  const auto* fields = reinterpret_cast<const PyArrayObject*>(array.ptr());
  const PyArray_Descr& type = *PyArray_DESCR(fields);
  const std::optional<DType> dtype = dtype_of_letter(type.type);
  if (!dtype || !PyArray_ISNBO(type.byteorder) || type.type_num >= NPY_NTYPES_LEGACY) {
    return std::nullopt;
  }
  TensorMemory memory;
  memory.data = PyArray_DATA(fields);
  memory.dtype = *dtype;
  memory.writable = PyArray_ISWRITEABLE(fields);
  if (!lay_out(memory, PyArray_NDIM(fields), PyArray_DIMS(fields), PyArray_STRIDES(fields))) {
    return std::nullopt;
  }
  return std::optional<Tensor>(std::in_place, memory);
}

int export_buffer(PyObject* self, Py_buffer* buffer, int flags) noexcept {
  const auto asks = [flags](int flag) { return (flags & flag) == flag; };
  const auto refuse = [buffer](const char* reason) {
    buffer->obj = nullptr;
    PyErr_SetString(PyExc_BufferError, reason);
    return -1;
  };
  if (!nb::inst_ready(self)) {
    return refuse("the tensor has not been made");
  }
  const Tensor& tensor = *nb::inst_ptr<Tensor>(self);
  if (!tensor.device().is_cpu()) {
    return refuse("the tensor is on a GPU; call .cpu() first");
  }
  if (asks(PyBUF_WRITABLE) && !tensor.is_writable()) {
    return refuse("the tensor is read-only");
  }
  const bool needs_c_order =
      !asks(PyBUF_STRIDES) || asks(PyBUF_C_CONTIGUOUS) || asks(PyBUF_ANY_CONTIGUOUS);
  if ((needs_c_order && !tensor.is_contiguous()) ||
      (asks(PyBUF_F_CONTIGUOUS) && !tensor.t().is_contiguous())) {
    return refuse("the tensor is not contiguous");
  }
  auto* layout = new (std::nothrow) BufferLayout;
  if (layout == nullptr) {
    return refuse("out of memory");
  }
  for (int k = 0; k < tensor.dim(); ++k) {
    layout->shape[k] = tensor.size(k);
    layout->strides[k] = tensor.stride(k) * tensor.element_size();
  }
  const char* format = format_letters[static_cast<size_t>(tensor.dtype())];
  *buffer = {.buf = tensor.data_ptr(),
             .obj = Py_NewRef(self),
             .len = tensor.nbytes(),
             .itemsize = tensor.element_size(),
             .readonly = tensor.is_writable() ? 0 : 1,
             .ndim = asks(PyBUF_ND) ? tensor.dim() : 1,
             .format = asks(PyBUF_FORMAT) ? const_cast<char*>(format) : nullptr,
             .shape = asks(PyBUF_ND) ? layout->shape.data() : nullptr,
             .strides = asks(PyBUF_STRIDES) ? layout->strides.data() : nullptr,
             .suboffsets = nullptr,
             .internal = layout};
  return 0;
}

// NOLINTNEXTLINE(misc-const-correctness): the slot's signature
void release_buffer(PyObject* /*self*/, Py_buffer* buffer) noexcept {
  delete static_cast<BufferLayout*>(buffer->internal);
}

Tensor view_dlpack(nb::handle producer) {
  const nb::object place = Helper("dlpack_device_of")(producer);
  const Device device = device_from(nb::cast<int>(place[0]), nb::cast<int>(place[1]));
  const nb::object capsule = Helper("capsule_of")(
      producer, device.is_cpu() ? nb::none() : nb::cast(dlpack_stream(device)));
  nb::ndarray<> writable;
  const bool is_writable = nb::try_cast(capsule, writable, false);
  const auto array = std::make_shared<nb::ndarray<nb::ro>>(writable);
  if (!is_writable && !nb::try_cast(capsule, *array, false)) {
    throw Error(ErrorCode::wrong_type, "__dlpack__ gave no tensor that can be used");
  }
  return Tensor({const_cast<void*>(array->data()),
                 dtype_from(array->dtype()),
                 {array->shape_ptr(), array->shape_ptr() + array->ndim()},
                 {array->stride_ptr(), array->stride_ptr() + array->ndim()},
                 is_writable,
                 array,
                 device});
}

Tensor waiting_when_dropped(const Tensor& tensor) {
  if (tensor.device().is_cpu()) {
    return tensor;
  }
  TensorMemory memory = tensor.memory();
  memory.owner = {memory.data,
                  [tensor, &gpu = detail::gpu_of(tensor.device())](const void* /*data*/) {
                    if (!detail::lost_by_fork(tensor.device().kind)) {
                      gpu.wait_for_every_stream();
                    }
                  }};
  return Tensor(memory);
}

nb::tuple dlpack_device(const Tensor& tensor) {
  const Device device = tensor.device();
  if (device.kind == DeviceKind::opencl) {
    throw nb::buffer_error("OpenCL memory cannot be shared; call .cpu() first");
  }
  return device.is_cpu() ? nb::make_tuple(nb::device::cpu::value, 0)
                         : nb::make_tuple(nb::device::cuda::value, device.index);
}

nb::object export_dlpack(const Tensor& tensor, nb::handle stream, nb::handle max_version,
                         nb::handle device, nb::handle copy) {
  const bool moves = !device.is_none() && !dlpack_device(tensor).equal(nb::tuple(device));
  if (moves && (!nb::tuple(device).equal(dlpack_device({})) || copy.is(Py_False))) {
    throw nb::buffer_error("the tensor is on another device");
  }
  Tensor shared = tensor;
  const bool is_copied = moves || copy.is(Py_True);
  if (is_copied) {
    shared = sized_for(tensor, [&] { return moves ? tensor.cpu() : tensor.clone(); });
  }
  // PyTorch ends the process when it meets one.
  if (std::ranges::any_of(shared.strides(), [](int64_t stride) { return stride < 0; })) {
    throw nb::buffer_error("a reversed view cannot be shared by DLPack; call .clone() first");
  }
  if (!shared.device().is_cpu()) {
    const auto consumer = stream.is_none() ? 1 : nb::cast<intptr_t>(nb::int_(stream));
    if (consumer != -1 &&
        std::cmp_not_equal(std::max<intptr_t>(consumer, 1), dlpack_stream(shared.device()))) {
      run_without_gil([&] { synchronize(shared.device()); });
      shared = waiting_when_dropped(shared);
    }
  }
  if (shared.is_writable()) {
    const nb::object capsule = capsule_of<>(shared, max_version);
    if (is_copied) {
      mark_as_copied(capsule);
    }
    return capsule;
  }
  if (max_version.is_none() || max_version[0] < nb::int_(1)) {
    throw nb::buffer_error("a read-only tensor needs DLPack 1.0; call .clone() first");
  }
  return capsule_of<nb::ro>(shared, max_version);
}

}  // namespace calotype::python
