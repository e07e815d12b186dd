#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <string>
#include <vector>

#include "calotype/tensor/tensor.h"
#include "runtime/base/files/json.h"
#include "runtime/base/function_ref.h"

// What all the bindings share.
namespace calotype::python {

namespace nb = nanobind;

// One for each file of this folder that adds to the module.
void add_comparing(nb::module_& module);
void add_datasets(nb::module_& module);
void add_factories(nb::module_& module);
void add_helpers(nb::module_& module);
void add_images(nb::module_& module);
void add_kernels(nb::module_& module);
void add_loading(nb::module_& module);
void add_tensor(const nb::module_& module);
void add_pipelines(nb::module_& module);
void add_plans(nb::module_& module);
void add_samples(nb::module_& module);
void add_transforms(nb::module_& module);

/// A function of calotype/_arrays.py, which knows the other libraries' ways. Python code is called
/// only through this, which survives the interpreter ending meanwhile.
class Helper {
 public:
  explicit Helper(const char* name);

  template <typename... Arguments>
  nb::object operator()(const Arguments&... arguments) const {
    return apply(nb::make_tuple(arguments...), {});
  }
  /// `named` is a dict, or null.
  [[nodiscard]] nb::object apply(const nb::tuple& given, nb::handle named) const;

 private:
  nb::object function_;
};

/// Hands the library's warnings so far to Python's `warnings`. It needs the GIL.
void raise_warnings();

/// Ctrl-C stops work that heeds an Interruption.
void run_without_gil(FunctionRef<void()> work);

template <typename Work>
auto made_without_gil(const Work& work) {
  decltype(work()) result{};
  run_without_gil([&] { result = work(); });
  return result;
}

/// Lets other Python threads run if the work is large, or may wait for a GPU.
template <typename Work>
auto sized_for(const Tensor& touched, const Work& work) {
  constexpr int64_t least_bytes = 64 << 10;
  if (touched.device().is_cpu() && touched.nbytes() < least_bytes) {
    return work();
  }
  return made_without_gil(work);
}

/// How Python follows and stops work on another thread. That work never calls Python.
class Watch {
 public:
  std::atomic<bool> interrupt = false;
  std::atomic<size_t> done = 0;
  std::atomic<size_t> total = 0;

  void warn(const std::string& message) {
    const std::scoped_lock lock(mutex_);
    warnings_.push_back(message);
  }
  std::vector<std::string> take_warnings() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(warnings_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

/// As os.fsdecode.
inline nb::object decoded_name(const std::string& name) {
  return nb::steal(PyUnicode_DecodeFSDefaultAndSize(name.data(), std::ssize(name)));
}

/// An owner that any thread may let go of.
std::shared_ptr<const void> kept_alive(nb::handle object);

inline std::span<const uint8_t> bytes_in(const nb::bytes& bytes) {
  return {static_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

/// Of None, numbers, texts, and lists and dicts of these.
Json json_from(nb::handle value);
Dims dims_from(nb::handle sizes);
nb::tuple tuple_of(const Dims& dims);
Scalar scalar_from(nb::handle number);
/// Either may be None.
TensorOptions options_from(nb::handle dtype, nb::handle device);

}  // namespace calotype::python
