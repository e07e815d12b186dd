#pragma once

#include <sstream>

#include "stages.h"

// A pipeline's estimates as text: "name min extent min extent;" for a buffer, and "name value;" for
// a scalar. Output buffers are named by their position: "#0", "#1".
namespace plugin {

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

inline std::string number_in(const Expr& estimate) {
  const Expr value = estimate.defined() ? simplify(cast<double>(estimate)) : Expr();
  std::ostringstream text;
  text.precision(17);
  if (const std::optional<double> number = value.defined() ? as_const_float(value) : std::nullopt) {
    text << ' ' << *number;
  }
  return text.str();
}

inline std::string estimates_of(const Parameter& parameter) {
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

inline void set_estimates(Parameter parameter, std::istream& numbers, Func* output) {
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

class Estimates {
 public:
  Estimates(const Pipeline& pipeline, const Functions& functions) {
    for (const Func& output : pipeline.outputs()) {
      for (const Parameter& buffer : output.function().output_buffers()) {
        const std::string name = "#" + std::to_string(parameters_.size());
        parameters_.emplace(name, buffer);
        outputs_.emplace(name, output);
      }
    }
    ParameterFinder finder;
    for (const Function& function : functions) {
      function.accept(&finder);
    }
    parameters_.merge(finder.found);
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const auto& [name, parameter] : parameters_) {
      text += name + estimates_of(parameter) + ';';
    }
    return text;
  }

  void set(const std::string& text) {
    std::istringstream entries(text);
    for (std::string entry, name; std::getline(entries, entry, ';');) {
      std::istringstream words(entry);
      if (words >> name && parameters_.contains(name)) {
        set_estimates(parameters_.at(name), words,
                      outputs_.contains(name) ? &outputs_.at(name) : nullptr);
      }
    }
  }

 private:
  std::map<std::string, Parameter> parameters_;
  std::map<std::string, Func> outputs_;
};

}  // namespace plugin
