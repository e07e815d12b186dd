// The program that describes the variants' loops, for `calotype compare --html`.
//
//     calotype_loop_nests VARIANTS OUTPUT [PLUGIN...]
//
// Each line of VARIANTS is a label, a generator, a target and parameters. OUTPUT gets a C++ string
// for each. Halide's own print_loop_nest() runs a specialisation's branches together without saying
// so.

#include <Halide.h>

#include <fstream>
#include <iostream>
#include <sstream>

namespace {

using namespace Halide;
using namespace Halide::Internal;

/// "output.s0.x.xi$2" becomes "xi".
std::string short_name(const std::string& name) {
  const std::string last = name.substr(name.rfind('.') + 1);
  const std::string plain = last.substr(0, last.find('$'));
  // Halide numbers the variables that a schedule leaves unnamed, and the count goes on.
  const bool unnamed = plain.size() > 1 && (plain[0] == 'v' || plain[0] == 'r') &&
                       plain.find_first_not_of("0123456789", 1) == std::string::npos;
  return unnamed ? plain.substr(0, 1) : plain;
}

/// Without what Halide's printer adds for its own readers.
std::string readable(const Expr& condition) {
  std::ostringstream printed;
  printed << condition;
  std::string text = printed.str();
  for (size_t at = 0; (at = text.find('$')) != std::string::npos;) {
    text.erase(at, text.find_first_not_of("$0123456789", at) - at);
  }
  for (const char* noise : {"(uint1)1 && ", "(uint1)", "(uint64)", "(struct halide_buffer_t *)"}) {
    text = replace_all(text, noise, "");
  }
  return replace_all(text, "_halide_buffer_get_device", "address");
}

class NestPrinter : public IRVisitor {
 public:
  std::ostringstream text;

 protected:
  using IRVisitor::visit;

  void visit(const LetStmt* let) override {
    const ScopedBinding<Expr> binding(values_, let->name, let->value);
    let->body.accept(this);
  }

  void visit(const For* loop) override {
    if (ends_with(loop->name, ".__outermost")) {
      loop->body.accept(this);
      return;
    }
    const auto* variable = loop->extent.as<Variable>();
    const Expr* known = variable == nullptr ? nullptr : values_.find(variable->name);
    const Expr extent = simplify(known == nullptr ? loop->extent : *known);
    line() << loop->for_type << ' ' << short_name(loop->name);
    if (is_const(extent)) {
      text << " in 0.." << simplify(extent - 1);
    }
    block(loop->body);
  }

  void visit(const ProducerConsumer* stage) override {
    if (!stage->is_producer) {
      stage->body.accept(this);
      return;
    }
    line() << "produce " << short_name(stage->name);
    block(stage->body);
  }

  void visit(const IfThenElse* branch) override {
    // Without an else it only guards a tail.
    if (!branch->else_case.defined()) {
      branch->then_case.accept(this);
      return;
    }
    line() << "if " << readable(branch->condition);
    block(branch->then_case);
    if (branch->else_case.as<AssertStmt>() == nullptr) {
      line() << "else";
      block(branch->else_case);
    }
  }

  void visit(const Provide* store) override {
    line() << short_name(store->name) << "(...) = ...\n";
  }

 private:
  std::ostream& line() { return text << std::string(depth_, ' '); }

  void block(const Stmt& body) {
    text << ":\n";
    depth_ += 2;
    body.accept(this);
    depth_ -= 2;
  }

  size_t depth_ = 0;
  Scope<Expr> values_;
};

/// Lowers only as far as the loops, which takes a moment.
std::string loop_nest_of(const Pipeline& pipeline, const Target& target) {
  const std::vector<Function> original = {pipeline.outputs().at(0).function()};
  auto [outputs, functions] = deep_copy(original, build_environment(original));
  Func(outputs[0]).compute_root().store_root();
  for (auto& [name, function] : functions) {
    function.lock_loop_levels();
  }
  functions = wrap_func_calls(functions);
  const auto [order, groups] = realization_order(outputs, functions);
  bool any_memoized = false;
  NestPrinter printer;
  schedule_functions(outputs, groups, functions, target, any_memoized).accept(&printer);
  return printer.text.str();
}

std::string describe(const std::string& variant) {
  std::istringstream words(variant);
  std::string label;
  std::string name;
  std::string target;
  words >> label >> name >> target;
  AutoschedulerParams autoscheduler;
  GeneratorParamsMap parameters;
  for (std::string key, value; std::getline(words >> std::ws, key, '=') && words >> value;) {
    if (key == "autoscheduler") {
      autoscheduler.name = value;
    } else if (starts_with(key, "autoscheduler.")) {
      autoscheduler.extra[key.substr(key.find('.') + 1)] = value;
    } else {
      parameters[key] = value;
    }
  }
  const GeneratorContext context(Target(target), autoscheduler);
  const AbstractGeneratorPtr generator = GeneratorRegistry::create(name, context);
  generator->set_generatorparam_values(parameters);
  const Pipeline pipeline = generator->build_pipeline();
  if (!autoscheduler.name.empty()) {
    pipeline.apply_autoscheduler(context.target(), autoscheduler);
  }
  return loop_nest_of(pipeline, context.target());
}

}  // namespace

int main(int argc, char** argv) try {  // NOLINT(misc-const-correctness): the standard's signature
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  std::ifstream variants(arguments.at(0));
  const std::string& output = arguments.at(1);
  std::for_each(arguments.begin() + 2, arguments.end(), load_plugin);
  std::string strings;
  for (std::string variant; std::getline(variants, variant);) {
    strings += "R\"nest(" + describe(variant) + ")nest\",\n";
  }
  return std::ofstream(output) << strings << std::flush ? 0 : 1;
} catch (const Halide::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
