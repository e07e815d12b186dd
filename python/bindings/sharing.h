#pragma once

#include <optional>

#include "python/bindings/common.h"

// Memory shared with other libraries, through Python's buffer protocol and DLPack.
namespace calotype::python {

/// Nothing unless the elements are of one of our types, aligned, and in this machine's byte order.
std::optional<Tensor> view_buffer(nb::handle exporter);

/// The same for a NumPy array, and quicker. The view does not keep the array alive.
std::optional<Tensor> borrow_array(nb::handle array);

/// The slots of Tensor's buffer protocol.
int export_buffer(PyObject* self, Py_buffer* buffer, int flags) noexcept;
void release_buffer(PyObject* self, Py_buffer* buffer) noexcept;

/// The producer orders its work before ours on this thread's stream.
Tensor view_dlpack(nb::handle producer);

/// For GPU memory that two streams use: its allocator, ours or theirs, would reuse it as soon as
/// its own stream allows.
Tensor waiting_when_dropped(const Tensor& tensor);

/// __dlpack__ and __dlpack_device__.
nb::object export_dlpack(const Tensor& tensor, nb::handle stream, nb::handle max_version,
                         nb::handle device, nb::handle copy);
nb::tuple dlpack_device(const Tensor& tensor);

}  // namespace calotype::python
