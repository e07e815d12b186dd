// A plugin that lets Halide's autoschedulers work on any generator. It registers the autoscheduler
// "Calotype", which sets the estimates to the sizes that will be timed, takes any hand schedule
// off, and then calls the real autoscheduler.
//
// Halide's Python generators lose an autoscheduler's parameters, so the settings are environment
// variables whose names start with CALOTYPE_AUTO_:
//
//   FOLDER         gets estimates.txt, the scheduled pipeline, and "adapted" if anything changed
//   ESTIMATES      as in estimates.txt: "name min extent min extent;" for a buffer, "name value;"
//                  for a scalar. Output buffers are named by their position: "#0", "#1"
//   NAME, LIBRARY  the real autoscheduler. Without them, only estimates.txt is written
//   EXTRAS         its parameters: "key value key value"

#include <Halide.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace {

using namespace Halide;
using namespace Halide::Internal;

class ParameterFinder : public IRGraphVisitor {
 public:
  std::map<std::string, Parameter> found;

 protected:
  using IRGraphVisitor::visit;

  void visit(const Variable* variable) override { note(variable->param); }

  void visit(const Call* call) override {
    note(call->param);
    IRGraphVisitor::visit(call);
  }

 private:
  void note(const Parameter& parameter) {
    if (parameter.defined()) {
      found.emplace(parameter.name(), parameter);
    }
  }
};

std::string number_in(const Expr& estimate) {
  const Expr value = estimate.defined() ? simplify(cast<double>(estimate)) : Expr();
  std::ostringstream text;
  text.precision(17);
  if (const std::optional<double> number = value.defined() ? as_const_float(value) : std::nullopt) {
    text << ' ' << *number;
  }
  return text.str();
}

std::string estimates_of(const Parameter& parameter) {
  if (!parameter.is_buffer()) {
    return parameter.type().is_handle() ? "" : number_in(parameter.estimate());
  }
  std::string text;
  for (int d = 0; d < parameter.dimensions(); ++d) {
    text += number_in(parameter.min_constraint_estimate(d)) +
            number_in(parameter.extent_constraint_estimate(d));
  }
  return text;
}

void set_estimates(Parameter parameter, std::istream& numbers, Func* output) {
  if (double value = 0; !parameter.is_buffer() && numbers >> value) {
    parameter.set_estimate(make_const(parameter.type(), value));
  }
  for (int d = 0, min = 0, extent = 0; parameter.is_buffer() && numbers >> min >> extent; ++d) {
    parameter.set_min_constraint_estimate(d, min);
    parameter.set_extent_constraint_estimate(d, extent);
    if (output != nullptr) {
      const Var var = output->args()[d];
      std::erase_if(output->function().schedule().estimates(),
                    [&](const Bound& bound) { return bound.var == var.name(); });
      output->set_estimate(var, min, extent);
    }
  }
}

/// Gives a definition the loops that it had when it was made.
void unschedule(const Function& function, Definition& definition) {
  const StageSchedule old = definition.schedule();
  StageSchedule plain;
  plain.rvars() = old.rvars();
  const auto add = [&](const std::string& var, DimType type) {
    plain.dims().push_back({var, ForType::Serial, DeviceAPI::None, type, Partition::Auto});
  };
  for (const ReductionVariable& rvar : old.rvars()) {
    const bool is_pure = can_parallelize_rvar(rvar.var, function.name(), definition);
    add(rvar.var, is_pure ? DimType::PureRVar : DimType::ImpureRVar);
  }
  for (size_t k = 0; k < definition.args().size(); ++k) {
    const auto* variable = definition.args()[k].as<Variable>();
    if (variable != nullptr && variable->name == function.args()[k]) {
      add(variable->name, DimType::PureVar);
    }
  }
  add(Var::outermost().name(), DimType::PureVar);
  definition.schedule() = plain;
  definition.specializations().clear();
}

/// Returns whether it had a schedule.
bool unschedule(Function function) {
  if (function.has_extern_definition()) {
    return false;
  }
  FuncSchedule plain;
  plain.bounds() = function.schedule().bounds();
  plain.estimates() = function.schedule().estimates();
  for (const std::string& var : function.args()) {
    plain.storage_dims().emplace_back().var = var;
  }
  bool had_schedule = !function.schedule().compute_level().lock().is_inlined();
  function.schedule() = plain;
  for (int stage = 0; stage <= std::ssize(function.updates()); ++stage) {
    Definition& definition = stage == 0 ? function.definition() : function.update(stage - 1);
    had_schedule |= definition.schedule().touched();
    unschedule(function, definition);
  }
  return had_schedule;
}

std::string setting(const std::string& name) {
  const char* value = std::getenv(("CALOTYPE_AUTO_" + name).c_str());
  return value == nullptr ? "" : value;
}

void autoschedule(const Pipeline& pipeline, const Target& target,
                  const AutoschedulerParams& /*given*/, AutoSchedulerResults* results) {
  const std::string folder = setting("FOLDER");
  AutoschedulerParams real(setting("NAME"));
  std::istringstream extras(setting("EXTRAS"));
  for (std::string key, value; extras >> key >> value;) {
    real.extra[key] = value;
  }

  std::vector<Function> outputs;
  std::map<std::string, Func> output_funcs;
  std::map<std::string, Parameter> parameters;
  for (const Func& output : pipeline.outputs()) {
    outputs.push_back(output.function());
    for (const Parameter& buffer : output.function().output_buffers()) {
      const std::string name = "#" + std::to_string(parameters.size());
      parameters.emplace(name, buffer);
      output_funcs.emplace(name, output);
    }
  }
  const std::map<std::string, Function> functions = build_environment(outputs);
  ParameterFinder finder;
  for (const auto& [name, function] : functions) {
    function.accept(&finder);
  }
  parameters.merge(finder.found);
  const auto describe = [&] {
    std::string text;
    for (const auto& [name, parameter] : parameters) {
      text += name + estimates_of(parameter) + ';';
    }
    return text;
  };
  const std::string own_estimates = describe();
  std::ofstream(folder + "/estimates.txt") << own_estimates;
  if (real.name.empty()) {
    std::_Exit(0);
  }

  std::istringstream entries(setting("ESTIMATES"));
  for (std::string entry, name; std::getline(entries, entry, ';');) {
    std::istringstream words(entry);
    if (words >> name && parameters.contains(name)) {
      set_estimates(parameters.at(name), words,
                    output_funcs.contains(name) ? &output_funcs.at(name) : nullptr);
    }
  }
  bool adapted = describe() != own_estimates;
  for (const auto& [name, function] : functions) {
    adapted |= unschedule(function);
  }
  if (adapted) {
    std::ofstream(folder + "/adapted") << '\n';
  }
  load_plugin(setting("LIBRARY"));
  *results = pipeline.apply_autoscheduler(target, real);
  serialize_pipeline(pipeline, folder + "/calotype_pipeline.hlpipe");
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): loading is what registers a plugin
[[maybe_unused]] const bool registered =
    (Pipeline::add_autoscheduler("Calotype", autoschedule), true);

}  // namespace
