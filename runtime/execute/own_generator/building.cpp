#include "runtime/execute/own_generator/building.h"

#include "calotype/gpu/device.h"
#include "runtime/base/interruption.h"
#include "runtime/compute/dispatch/variants.h"

namespace calotype {

PipelineBuilder::PipelineBuilder(const GeneratorFile& generator, Json request)
    : service_("load", generator) {
  request["isa"] = name(widest_isa());
  ask(request);
  // Asking for a GPU starts its driver, which a forked child could not then use.
  std::string gpu;
  if (ask({{"call", "needs_gpu"}}).get<bool>()) {
    gpu = cuda_available() ? "cuda" : "opencl";
  }
  built_ = ask({{"call", "build"}, {"gpu", gpu}});
}

Json PipelineBuilder::read_inputs(const Json& given) {
  return ask({{"call", "read_inputs"}, {"given", given}});
}

Json PipelineBuilder::ask(const Json& request) {
  return service_.ask(request, 0, [](size_t, size_t) { stop_if_interrupted(); });
}

}  // namespace calotype
