#include "python/bindings/common.h"

#include <cxxabi.h>
#include <nanobind/stl/string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "calotype/calotype.h"
#include "calotype/core/thread_pool.h"
#include "runtime/base/interruption.h"
#include "runtime/plan/option_values.h"

namespace calotype::python {
namespace {

/// A fork while another thread sets up a static variable would hang the child that needs it. A fork
/// needs the GIL, so the first use happens with it held.
void set_up_statics() {
  static bool is_done = false;
  if (std::exchange(is_done, true)) {
    return;
  }
  const ThreadLimit alone(1);
  const Tensor image = zeros({2, 2, 3}, DType::u8);
  gather(average(square(image), image), zeros({1}, DType::i64));
  gather(image[0], zeros({1}, DType::i64), zeros({1}, DType::i64));
  blob({resize_channels(image, {3, 3})});
}

/// When Python ends, it stops each daemon thread that asks for the GIL. Unwinding that thread would
/// touch objects without the GIL, so it sleeps here instead.
template <typename Call>
auto surviving_the_end(const Call& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    while (true) {
      pause();
    }
  }
}

nb::handle helpers;

/// A warning may come from a thread that has no GIL, so it waits here. There is no lock, which a
/// fork could leave held.
struct QueuedWarning {
  std::string message;
  QueuedWarning* earlier = nullptr;
};
constinit std::atomic<QueuedWarning*> queued_warnings = nullptr;

void queue_warning(std::string_view message) {
  auto* const warning = new QueuedWarning{std::string(message)};
  while (!queued_warnings.compare_exchange_weak(warning->earlier, warning)) {
  }
}

}  // namespace

void add_helpers(nb::module_& module) {
  module.def("set_helpers", [](nb::handle given) { helpers = given.inc_ref(); });
  set_warning_handler(queue_warning);
}

Helper::Helper(const char* name) : function_(helpers.attr(name)) {}

void raise_warnings() {
  if (queued_warnings.load(std::memory_order_relaxed) == nullptr) {
    return;
  }
  std::vector<std::string> newest_first;
  for (std::unique_ptr<QueuedWarning> each(queued_warnings.exchange(nullptr)); each;
       each.reset(each->earlier)) {
    newest_first.push_back(std::move(each->message));
  }
  for (; !newest_first.empty(); newest_first.pop_back()) {
    Helper("warn")(newest_first.back());
  }
}

nb::object Helper::apply(const nb::tuple& given, nb::handle named) const {
  nb::object result = nb::steal(
      surviving_the_end([&] { return PyObject_Call(function_.ptr(), given.ptr(), named.ptr()); }));
  if (!result.is_valid()) {
    throw nb::python_error();
  }
  return result;
}

void run_without_gil(FunctionRef<void()> work) {
  set_up_statics();
  std::exception_ptr failure;
  PyThreadState* const state = PyEval_SaveThread();
  std::exception_ptr from_signal;
  const auto handle_signals = [&] {
    // Python runs its handlers on the main thread alone.
    if (syscall(SYS_gettid) == getpid()) {
      PyEval_RestoreThread(state);
      try {
        if (PyErr_CheckSignals() != 0) {
          throw nb::python_error();
        }
        raise_warnings();
      } catch (const nb::python_error&) {
        from_signal = std::current_exception();
      }
      PyEval_SaveThread();
    }
    return from_signal != nullptr;
  };
  try {
    const Interruption interruption(nullptr, handle_signals);
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  surviving_the_end([state] { PyEval_RestoreThread(state); });
  failure = from_signal ? from_signal : failure;
  raise_warnings();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

std::shared_ptr<const void> kept_alive(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* kept) {
            if (nb::is_alive()) {
              const nb::gil_scoped_acquire gil;
              Py_DECREF(kept);
            }
          }};
}

Dims dims_from(nb::handle sizes) {
  Dims dims;
  for (const nb::handle size : sizes) {
    dims.push_back(PyNumber_AsSsize_t(size.ptr(), PyExc_ValueError));
    if (PyErr_Occurred() != nullptr) {
      throw nb::python_error();
    }
  }
  return dims;
}

nb::tuple tuple_of(const Dims& dims) {
  nb::list sizes;
  for (const int64_t size : dims) {
    sizes.append(size);
  }
  return nb::tuple(sizes);
}

Scalar scalar_from(nb::handle number) {
  const nb::object plain = Helper("plain_number")(number);
  if (nb::isinstance<nb::bool_>(plain)) {
    return nb::cast<bool>(plain);
  }
  if (nb::isinstance<nb::float_>(plain)) {
    return nb::cast<double>(plain);
  }
  return plain < nb::int_(0) ? Scalar(nb::cast<int64_t>(plain)) : Scalar(nb::cast<uint64_t>(plain));
}

TensorOptions options_from(nb::handle dtype, nb::handle device) {
  TensorOptions options;
  if (!dtype.is_none()) {
    const auto given = nb::cast<std::string>(Helper("dtype_name")(dtype));
    options.dtype = given == "bool" ? DType::boolean : parse_dtype(given);
  }
  if (!device.is_none()) {
    options.device = Device(nb::str(device).c_str());
  }
  return options;
}

}  // namespace calotype::python
