// Reads and changes a generator's pipeline, between its schedule and its compilation. It does so as
// the autoscheduler "Calotype". A generator leaves its schedule out for an autoscheduler, so to see
// that schedule, calotype_main() and python_generator.py call it without telling the generator.
//
// Halide's Python generators lose an autoscheduler's parameters, so the settings are environment
// variables whose names start with CALOTYPE_PLUGIN_:
//
//   FOLDER         gets facts.txt, and the other files that are named here
//   STEPS          words that say what to do:
//                    parameters  writes parameters.txt, and ends
//                    estimates   writes estimates.txt, and ends
//                    root        takes the schedule off, and computes each Func at the root
//                    serial      the same, but what was inlined stays so
//                    precise     then accumulates floats in doubles
//                    watchful    then fails on undefined values
//                    guarded     guards every tail
//                    explained   writes loops.txt and lowered.stmt
//   EDITS          new factors for splits
//   NAME, LIBRARY  a real autoscheduler, which replaces any schedule
//   EXTRAS         its parameters: "key value key value"
//   ESTIMATES      the sizes that it is told
//
// The parts are headers because each further source would parse Halide.h again.

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "estimates.h"
#include "lowered.h"
#include "schedule.h"
#include "unscheduling.h"

namespace plugin {
namespace {

std::string setting(const std::string& name) {
  const char* value = std::getenv(("CALOTYPE_PLUGIN_" + name).c_str());
  return value == nullptr ? "" : value;
}

bool has_step(const char* step) {
  return setting("STEPS").find(step) != std::string::npos;
}

std::ofstream file_named(const char* name) {
  return std::ofstream(setting("FOLDER") + "/" + name);
}

void autoschedule(const Pipeline& pipeline, const Target& target, AutoSchedulerResults* results) {
  AutoschedulerParams real(setting("NAME"));
  std::istringstream extras(setting("EXTRAS"));
  for (std::string key, value; extras >> key >> value;) {
    real.extra[key] = value;
  }
  const Functions functions = functions_of(pipeline);
  Estimates(pipeline, functions).set(setting("ESTIMATES"));
  for (const Function& function : functions) {
    unschedule(function);
  }
  load_plugin(setting("LIBRARY"));
  *results = pipeline.apply_autoscheduler(target, real);
}

void explain(Pipeline pipeline, std::ostream& facts) {
  for (Function function : functions_of(pipeline)) {
    const LoopLevel& stored = function.schedule().store_level().lock();
    if (!stored.is_inlined() && stored != function.schedule().compute_level().lock()) {
      facts << "slides\t" << function.name() << '\n';
    }
  }
  const std::ofstream loops = file_named("loops.txt");
  std::streambuf* errors = std::cerr.rdbuf(loops.rdbuf());
  pipeline.print_loop_nest();
  std::cerr.rdbuf(errors);
  pipeline.add_custom_lowering_pass(new Inspector(setting("FOLDER"), functions_of(pipeline)));
}

void take_steps(const Pipeline& pipeline, const Target& target,
                const AutoschedulerParams& /*given*/, AutoSchedulerResults* results) {
  if (has_step("estimates")) {
    file_named("estimates.txt") << Estimates(pipeline, functions_of(pipeline)).text();
    std::_Exit(0);
  }
  std::ofstream facts = file_named("facts.txt");
  if (!setting("NAME").empty()) {
    autoschedule(pipeline, target, results);
  }
  if (has_step("root") || has_step("serial")) {
    make_plain(functions_of(pipeline), has_step("serial"));
  }
  const Functions outputs = outputs_of(pipeline);
  for (const Function& function : functions_of(pipeline)) {
    edit_splits(function, "\n" + setting("EDITS"));
    if (has_step("guarded")) {
      guard_tails(function);
    } else if (has_step("precise")) {
      accumulate_in_doubles(function);
    } else if (has_step("watchful")) {
      refuse_undefined_values(function);
    }
    const auto is_it = [&](const Function& output) { return output.same_as(function); };
    write_schedule(facts, function, std::ranges::any_of(outputs, is_it));
  }
  if (has_step("explained")) {
    explain(pipeline, facts);
  }
}

/// A C++ generator whose pipeline takes the steps as soon as it is built.
class Wrapped : public AbstractGenerator {
 public:
  explicit Wrapped(AbstractGeneratorPtr own) : own_(std::move(own)) {}

  Pipeline build_pipeline() override {
    const Pipeline pipeline = own_->build_pipeline();
    take_steps(pipeline, context().target(), {}, nullptr);
    return pipeline;
  }

  std::string name() override { return own_->name(); }
  [[nodiscard]] GeneratorContext context() const override { return own_->context(); }
  std::vector<ArgInfo> arginfos() override { return own_->arginfos(); }
  void set_generatorparam_value(const std::string& name, const std::string& value) override {
    own_->set_generatorparam_value(name, value);
  }
  void set_generatorparam_value(const std::string& name, const LoopLevel& level) override {
    own_->set_generatorparam_value(name, level);
  }
  std::vector<Parameter> input_parameter(const std::string& name) override {
    return own_->input_parameter(name);
  }
  std::vector<Func> output_func(const std::string& name) override {
    return own_->output_func(name);
  }
  void bind_input(const std::string& name, const std::vector<Parameter>& values) override {
    own_->bind_input(name, values);
  }
  void bind_input(const std::string& name, const std::vector<Func>& values) override {
    own_->bind_input(name, values);
  }
  void bind_input(const std::string& name, const std::vector<Expr>& values) override {
    own_->bind_input(name, values);
  }
  bool emit_cpp_stub(const std::string& path) override { return own_->emit_cpp_stub(path); }
  bool emit_hlpipe(const std::string& path) override { return own_->emit_hlpipe(path); }
  [[nodiscard]] bool allow_out_of_order_inputs_and_outputs() const override {
    return own_->allow_out_of_order_inputs_and_outputs();
  }

 private:
  AbstractGeneratorPtr own_;
};

/// A GeneratorParam registers its address. Only the generator's own class knows its size.
std::string parameters_of(AbstractGenerator* generator) {
  constexpr size_t plenty = 1 << 20;
  std::string names;
  for (const auto& [object, kind] :
       ObjectInstanceRegistry::instances_in_range(dynamic_cast<void*>(generator), plenty)) {
    if (kind == ObjectInstanceRegistry::GeneratorParam) {
      names += static_cast<GeneratorParamBase*>(object)->name() + '\n';
    }
  }
  return names;
}

class Provider : public GeneratorFactoryProvider {
 public:
  [[nodiscard]] std::vector<std::string> enumerate() const override {
    return get_registered_generators().enumerate();
  }

  [[nodiscard]] AbstractGeneratorPtr create(const std::string& name,
                                            const GeneratorContext& context) const override {
    AbstractGeneratorPtr own = get_registered_generators().create(name, context);
    if (has_step("parameters")) {
      file_named("parameters.txt") << parameters_of(own.get());
      std::_Exit(0);
    }
    return std::make_unique<Wrapped>(std::move(own));
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): loading is what registers a plugin
[[maybe_unused]] const bool registered =
    (Pipeline::add_autoscheduler("Calotype", take_steps), true);

}  // namespace
}  // namespace plugin

// NOLINTNEXTLINE(misc-use-internal-linkage): found by name
extern "C" int calotype_main(int argc, char** argv) {
  return Halide::Internal::generate_filter_main(argc, argv, plugin::Provider());
}
