// What compile() is built on.

#include <nanobind/stl/string.h>

#include <deque>

#include "python/bindings/call.h"

#include "runtime/execute/own_generator/array_call.h"
#include "runtime/execute/own_generator/building.h"

namespace calotype::python {
namespace {

using namespace nb::literals;

/// Texts that may not be UTF-8 pass as JSON.
std::string build_watched(const std::string& request, const nb::bytes& python) {
  const GeneratorFile generator{.python = std::string(python.c_str(), python.size())};
  return made_without_gil(
      [&] { return dump_json(PipelineBuilder(generator, parse_json(request)).built()); });
}

nb::object object_of(const Scalar& value, DType dtype) {
  if (dtype == DType::boolean) {
    return nb::bool_(value.to<bool>());
  }
  if (is_float(dtype)) {
    return nb::float_(value.to<double>());
  }
  return is_unsigned(dtype) ? nb::int_(value.to<uint64_t>()) : nb::int_(value.to<int64_t>());
}

/// For each: its name, whether it is a buffer, whether an output, its type, its dimensions, and its
/// default or None.
nb::list arguments_of(const LoadedPipeline& pipeline) {
  nb::list arguments;
  for (const PipelineArgument& each : pipeline.arguments()) {
    arguments.append(nb::make_tuple(each.name, each.is_buffer, each.is_output,
                                    long_name(each.dtype).data(), each.dimensions,
                                    each.usual ? object_of(*each.usual, each.dtype) : nb::none()));
  }
  return arguments;
}

Scalar number_from(nb::handle value) {
  if (PyFloat_CheckExact(value.ptr())) {
    return nb::cast<double>(value);
  }
  int64_t whole = 0;
  return PyLong_CheckExact(value.ptr()) && nb::try_cast(value, whole) ? whole : scalar_from(value);
}

/// Runs `convert`, and puts the argument's name before the message of any error.
template <typename Convert>
auto named(const PipelineArgument& argument, const Convert& convert) {
  try {
    return convert();
  } catch (const Error& error) {
    throw Error(error.code(), argument.name + ": " + error.what());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) {
      throw;
    }
    throw Error(
        error.matches(PyExc_TypeError) ? ErrorCode::wrong_type : ErrorCode::invalid_argument,
        argument.name + ": " + nb::str(error.value()).c_str());
  }
}

/// `inputs` has every input in order, and `outputs` is empty or has every output.
nb::list call_pipeline(const LoadedPipeline& pipeline, const nb::tuple& inputs,
                       const nb::tuple& outputs, nb::handle size) {
  const std::optional<size_t> first_buffer = pipeline.first_buffer_input();
  const nb::handle lead = first_buffer ? inputs[*first_buffer] : nb::handle(Py_None);
  ArrayCall call(pipeline);
  Call reading(lead);
  Device device;
  for (size_t k = 0; k < pipeline.first_output(); ++k) {
    const PipelineArgument& argument = pipeline.arguments()[k];
    const nb::handle given = inputs[k];
    if (!argument.is_buffer) {
      call.set_scalar(k, named(argument, [&] { return number_from(given); }));
      continue;
    }
    const Tensor array = named(argument, [&] { return reading.input(given); });
    device = k == first_buffer ? array.device() : device;
    call.set_array(k, array);
  }
  std::deque<Call> writing;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const size_t place = pipeline.first_output() + k;
    call.set_array(place, named(pipeline.arguments().at(place), [&] {
                     return writing.emplace_back(lead).output(outputs[k]).value();
                   }));
  }
  const Dims extents = size.is_none() ? Dims() : dims_from(size);
  const std::vector<Tensor> made = made_without_gil([&] { return call.run(extents); });
  nb::list results;
  for (size_t k = 0; k < made.size(); ++k) {
    results.append(writing.empty() ? reading.finish(made[k].to(device))
                                   : writing[k].finish(made[k]));
  }
  return results;
}

}  // namespace

void add_pipelines(nb::module_& module) {
  module.def("build_pipeline", build_watched);
  nb::class_<LoadedPipeline>(module, "LoadedPipeline")
      .def("__init__", [](LoadedPipeline* self,
                          nb::handle built) { new (self) LoadedPipeline(json_from(built)); })
      .def("arguments", arguments_of)
      .def("call", call_pipeline, "inputs"_a, "outputs"_a, "size"_a.none());
}

}  // namespace calotype::python
