#pragma once

#include "runtime/base/files/json.h"
#include "runtime/execute/own_generator/service.h"

// Has python/calotype_halide/loading.py build a generator for this machine, or find it in the
// cache.
namespace calotype {

class PipelineBuilder {
 public:
  /// `request` has "files", "generator", "params", "winner" and "schedule". It heeds an
  /// Interruption.
  PipelineBuilder(const GeneratorFile& generator, Json request);

  /// What a LoadedPipeline is made of.
  [[nodiscard]] const Json& built() const { return built_; }
  /// Of GivenInputs: each scalar's number, and the files of each buffer but the first.
  Json read_inputs(const Json& given);

 private:
  Json ask(const Json& request);

  Service service_;
  Json built_;
};

}  // namespace calotype
