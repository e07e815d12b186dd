#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "calotype/core/error.h"
#include "calotype/core/thread_pool.h"
#include "python/bindings/common.h"

// The entry point of calotype._core, and how C++ errors reach Python.
namespace calotype::python {
namespace {

using namespace nb::literals;

const char* name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
      return "invalid_argument";
    case ErrorCode::not_found:
      return "not_found";
    case ErrorCode::io:
      return "io";
    case ErrorCode::bad_data:
      return "bad_data";
    case ErrorCode::too_large:
      return "too_large";
    case ErrorCode::conflict:
      return "conflict";
    case ErrorCode::out_of_range:
      return "out_of_range";
    case ErrorCode::wrong_type:
      return "wrong_type";
    default:
      return "other";
  }
}

void translate(const std::exception_ptr& failure, void* /*payload*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    try {
      const nb::object exception = Helper("exception_for")(
          name_of(error.code()), nb::bytes(error.what(), std::strlen(error.what())),
          error.error_number());
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    } catch (nb::python_error& other) {
      other.restore();
    }
  }
}

void add_machine(nb::module_& module) {
  module.def(
      "set_threads", set_threads, "count"_a,
      "Limits the threads that a call may use. 0 means every CPU that this process may use.");
  module.def("threads", threads, "How many threads a call may use.");
  module.def(
      "cuda_available", cuda_available,
      "Whether CUDA can be used. This loads the driver, which a forked child cannot then use.");
  module.def("opencl_available", opencl_available, "Whether OpenCL can be used.");
  module.def("set_gpu", set_gpu, "index"_a,
             "Sets the device of the schedules 'cuda' and 'opencl' for host data.");
  module.def(
      "release_cached_memory", [] { run_without_gil([] { release_cached_memory(); }); },
      "Gives back the device memory that is kept for reuse.");
  module.def(
      "synchronize",
      [](nb::handle device) {
        run_without_gil([where = Device(nb::str(device).c_str())] { synchronize(where); });
      },
      "device"_a = "cuda", "Waits for the work on a GPU.");
}

void add_watch(const nb::module_& module) {
  nb::class_<Watch>(module, "Watch")
      .def(nb::init<>())
      .def("interrupt", [](Watch& watch) { watch.interrupt = true; })
      .def("progress",
           [](const Watch& watch) { return nb::make_tuple(watch.done.load(), watch.total.load()); })
      .def("take_warnings", &Watch::take_warnings);
}

}  // namespace
}  // namespace calotype::python

NB_MODULE(_core, module) {
  using namespace calotype::python;
  // Objects that daemon threads or other libraries still hold at exit are no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("__version__") = CALOTYPE_VERSION;
  add_helpers(module);
  add_machine(module);
  add_watch(module);
  add_tensor(module);
  add_factories(module);
  add_kernels(module);
  add_datasets(module);
  add_plans(module);
  add_samples(module);
  add_transforms(module);
  add_images(module);
  add_loading(module);
  add_comparing(module);
  add_pipelines(module);
}
