#pragma once

#include <algorithm>
#include <cmath>

#include "stages.h"

// Rewrites an algorithm's arithmetic, to tell why two schedules of it differ.
namespace plugin {

inline bool is_narrow_float(const Type& type) {
  return type.is_float() && type.bits() < 64;
}

inline bool accumulates_floats(const Function& function) {
  return function.has_update_definition() &&
         std::ranges::any_of(function.output_types(), is_narrow_float) &&
         std::ranges::none_of(function.values(), Internal::is_undef);
}

/// Turns a Func's updates into those of a twin that holds doubles.
class Widener : public IRMutator {
 public:
  Widener(std::string narrow, Function wide) : narrow_(std::move(narrow)), wide_(std::move(wide)) {}

  Expr widened(const Expr& value) {
    if (!is_narrow_float(value.type())) {
      return mutate(value);
    }
    if (const auto* sum = value.as<Add>()) {
      return widened(sum->a) + widened(sum->b);
    }
    if (const auto* difference = value.as<Sub>()) {
      return widened(difference->a) - widened(difference->b);
    }
    if (const auto* product = value.as<Mul>()) {
      return widened(product->a) * widened(product->b);
    }
    if (const auto* choice = value.as<Select>()) {
      return select(mutate(choice->condition), widened(choice->true_value),
                    widened(choice->false_value));
    }
    const auto* call = value.as<Call>();
    return call != nullptr && call->name == narrow_ ? twin_of(call) : cast<double>(mutate(value));
  }

 protected:
  using IRMutator::visit;

  Expr visit(const Call* call) override {
    return call->name == narrow_ ? cast(call->type, twin_of(call)) : IRMutator::visit(call);
  }

 private:
  Expr twin_of(const Call* call) {
    return Call::make(wide_, mutate(call->args), call->value_index);
  }

  std::string narrow_;
  Function wide_;
};

/// A Func that accumulates floats does so in doubles, and rounds once. It must have no schedule.
inline void accumulate_in_doubles(Function function) {
  if (!accumulates_floats(function)) {
    return;
  }
  // Halide has no way to add a finished update to a Func, or to take one off.
  const auto updates_of = [](const Function& each) -> std::vector<Definition>& {
    return const_cast<std::vector<Definition>&>(each.updates());
  };
  Function wide(unique_name(function.name() + "_in_doubles"));
  Widener widener(function.name(), wide);
  const auto widen = [&](std::vector<Expr> values) {
    for (Expr& value : values) {
      value = widener.widened(substitute_in_all_lets(value));
    }
    return values;
  };
  wide.define(function.args(), widen(function.values()));
  wide.schedule().compute_level() = function.schedule().compute_level();
  wide.schedule().store_level() = function.schedule().store_level();
  updates_of(wide).swap(updates_of(function));
  for (Definition& update : updates_of(wide)) {
    update.values() = widen(update.values());
    update.args() = widener.mutate(update.args());
  }
  Definition& pure = function.definition();
  for (int k = 0; k < function.outputs(); ++k) {
    pure.values()[k] = cast(function.output_types()[k], Call::make(wide, pure.args(), k));
  }
}

/// Finds the condition under which Halide defines an expression's value.
class Definedness : public IRVisitor {
 public:
  static Expr of(const Expr& value) {
    Definedness finder;
    value.accept(&finder);
    finder.need_finite(value);
    return finder.condition_;
  }

 protected:
  using IRVisitor::visit;

  void visit(const Let* let) override {
    need(of(let->value) && Let::make(let->name, let->value, of(let->body)));
  }

  void visit(const Select* choice) override {
    need(of(choice->condition) &&
         select(choice->condition, of(choice->true_value), of(choice->false_value)));
  }

  void visit(const Add* sum) override { visit_arithmetic(sum); }
  void visit(const Sub* difference) override { visit_arithmetic(difference); }
  void visit(const Mul* product) override { visit_arithmetic(product); }

  void visit(const Div* quotient) override {
    IRVisitor::visit(quotient);
    need_finite(quotient);
  }

  void visit(const Cast* conversion) override {
    IRVisitor::visit(conversion);
    const Type to = conversion->type;
    const bool from_float = conversion->value.type().is_float();
    if (from_float ? to.is_int_or_uint() && !to.is_bool() : overflow_is_undefined(to)) {
      need_fit(to, cast<double>(conversion->value));
    }
  }

  void visit(const Call* call) override {
    IRVisitor::visit(call);
    if (call->is_extern()) {
      need_finite(call);
    } else if (call->is_intrinsic(Call::shift_left) && overflow_is_undefined(call->type)) {
      need_fit(call->type,
               cast<double>(call->args[0]) * pow(Expr(2.0), cast<double>(call->args[1])));
    }
  }

 private:
  static bool overflow_is_undefined(const Type& type) { return type.is_int() && type.bits() >= 32; }

  template <typename Operation>
  void visit_arithmetic(const Operation* operation) {
    IRVisitor::visit(operation);
    if (overflow_is_undefined(operation->type)) {
      need_fit(operation->type,
               Operation::make(cast<double>(operation->a), cast<double>(operation->b)));
    }
  }

  void need(const Expr& more) { condition_ = condition_ && more; }

  void need_finite(const Expr& value) {
    if (value.type().is_float()) {
      need(is_finite(cast<double>(value)));
    }
  }

  void need_fit(const Type& type, const Expr& exact) {
    const double end = std::ldexp(1.0, type.bits() - (type.is_int() ? 1 : 0));
    need(exact > Expr(type.is_int() ? -end - 1 : -1.0) && exact < Expr(end));
  }

  Expr condition_ = const_true();
};

/// The Func fails a require() on a NaN, an infinity, a signed overflow or a float that does not fit
/// its integer. On those, Halide lets schedules differ. The target needs strict_float.
inline void refuse_undefined_values(const Function& function) {
  for_each_stage(function, [](const std::string& /*name*/, Definition& stage) {
    for (Expr& value : stage.values()) {
      if (!is_undef(value)) {
        Expr condition = Definedness::of(value);
        for (const Expr& place : stage.args()) {
          condition = condition && Definedness::of(place);
        }
        value = require(condition, value, "an undefined value");
      }
    }
  });
}

}  // namespace plugin
