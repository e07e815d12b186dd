#pragma once

#include <Halide.h>

#include <functional>

// Walks over the Funcs of a pipeline, and over their definitions.
namespace plugin {

using namespace Halide;
using namespace Halide::Internal;
using Functions = std::vector<Function>;

inline Functions outputs_of(const Pipeline& pipeline) {
  Functions outputs;
  for (const Func& output : pipeline.outputs()) {
    outputs.push_back(output.function());
  }
  return outputs;
}

/// With the wrappers that in() made.
inline Functions functions_of(const Pipeline& pipeline) {
  Functions functions;
  for (const auto& [name, function] : build_environment(outputs_of(pipeline))) {
    functions.push_back(function);
  }
  return functions;
}

/// The name is "f" or "f.update(0)", as a schedule has it.
using StageVisit = std::function<void(const std::string& name, Definition&)>;

inline void for_each_case(const std::string& name, Definition& stage, const StageVisit& visit) {
  visit(name, stage);
  for (Specialization& special : stage.specializations()) {
    for_each_case(name, special.definition, visit);
  }
}

/// Each specialization counts as a stage of the same name.
inline void for_each_stage(Function function, const StageVisit& visit) {
  if (function.has_extern_definition()) {
    return;
  }
  for_each_case(function.name(), function.definition(), visit);
  for (int k = 0; k < std::ssize(function.updates()); ++k) {
    const std::string name = function.name() + ".update(" + std::to_string(k) + ")";
    for_each_case(name, function.update(k), visit);
  }
}

/// A loop that a split made is named after all its forebears: "x.xo.xi".
inline std::string short_name(const std::string& loop) {
  return loop.substr(loop.rfind('.') + 1);
}

}  // namespace plugin
