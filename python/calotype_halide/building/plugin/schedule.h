#pragma once

#include <iomanip>
#include <ostream>
#include <sstream>

#include "arithmetic.h"

// Reads a schedule, and edits its splits. building/facts.py describes the lines.
namespace plugin {

/// Whether an update reads its own Func at another place than it writes, as a scan does.
inline bool reads_elsewhere(const std::string& func, const Definition& update) {
  class Finder : public IRGraphVisitor {
   public:
    std::vector<const Call*> calls;

   protected:
    using IRGraphVisitor::visit;
    void visit(const Call* call) override {
      calls.push_back(call);
      IRGraphVisitor::visit(call);
    }
  } finder;
  const auto without_lets = [](const Expr& each) { return substitute_in_all_lets(each); };
  std::vector<Expr> values;
  for (const Expr& value : update.values()) {
    values.emplace_back(without_lets(value)).accept(&finder);
  }
  return std::ranges::any_of(finder.calls, [&](const Call* call) {
    const auto is_same = [](const Expr& a, const Expr& b) { return graph_equal(a, b); };
    return call->name == func &&
           !std::ranges::equal(call->args, update.args(), is_same, {}, without_lets);
  });
}

inline void write_race(std::ostream& facts, const std::string& name, const Definition& definition) {
  const StageSchedule& stage = definition.schedule();
  const bool is_trusted =
      stage.allow_race_conditions() || stage.override_atomic_associativity_test();
  // atomic() makes one element's updates safe, and no order among elements.
  if (!is_trusted ||
      (stage.atomic() && !reads_elsewhere(name.substr(0, name.find('.')), definition))) {
    return;
  }
  // A blending tail writes back what it read, which another thread may have changed since.
  const auto blends_along = [&](const Dim& dim) {
    return std::ranges::any_of(stage.splits(), [&](const Split& split) {
      const bool blends = split.tail == TailStrategy::ShiftInwardsAndBlend ||
                          split.tail == TailStrategy::RoundUpAndBlend;
      const auto root = [](const std::string& var) { return var.substr(0, var.find('.')); };
      return split.split_type == Split::SplitVar && blends && root(split.old_var) == root(dim.var);
    });
  };
  for (const Dim& dim : stage.dims()) {
    if (dim.is_pure() ? dim.is_unordered_parallel() && blends_along(dim) : dim.is_parallel()) {
      facts << "race\t" << name << '\t' << dim.var.substr(0, dim.var.find('.')) << '\t'
            << (dim.for_type == ForType::Vectorized ? "vectorized" : "parallel") << '\t'
            << (stage.atomic() ? "atomic(true)" : "allow_race_conditions()") << '\n';
    }
  }
}

inline const char* role_of(const Split& split, const StageSchedule& stage) {
  for (const Dim& dim : stage.dims()) {
    if (dim.var == split.inner && dim.for_type == ForType::Vectorized) {
      return "vector width";
    }
    if (dim.var == split.inner && dim.for_type == ForType::Unrolled) {
      return "unrolling";
    }
  }
  return "split factor";
}

class LeafFinder : public IRGraphVisitor {
 public:
  std::vector<std::string> names;
  std::vector<double> numbers;

 protected:
  using IRGraphVisitor::visit;
  void visit(const Variable* variable) override { names.push_back(variable->name); }
  void visit(const IntImm* number) override {
    numbers.push_back(static_cast<double>(number->value));
  }
  void visit(const UIntImm* number) override {
    numbers.push_back(static_cast<double>(number->value));
  }
  void visit(const FloatImm* number) override { numbers.push_back(number->value); }
};

/// The minimums and extents of buffers that the algorithm computes with.
inline void write_measures(std::ostream& facts, const Definition& definition) {
  std::vector<Expr> used = definition.values();
  used.insert(used.end(), definition.args().begin(), definition.args().end());
  used.push_back(definition.predicate());
  for (const ReductionVariable& each : definition.schedule().rvars()) {
    used.insert(used.end(), {each.min, each.extent});
  }
  LeafFinder finder;
  for (const Expr& each : used) {
    each.defined() ? each.accept(&finder) : void();
  }
  for (const std::string& name : finder.names) {
    if (name.find(".min.") != std::string::npos || name.find(".extent.") != std::string::npos) {
      facts << "measures\t" << name << '\n';
    }
  }
}

/// Each name in the condition of a specialize(), with each number in it.
inline void write_cases(std::ostream& facts, const Definition& definition) {
  for (const Specialization& special : definition.specializations()) {
    LeafFinder finder;
    special.condition.accept(&finder);
    for (const std::string& name : finder.names) {
      for (const double number : finder.numbers) {
        facts << "case\t" << name << '\t' << std::setprecision(17) << number << '\n';
      }
    }
  }
}

class FloatFinder : public IRGraphVisitor {
 public:
  bool found = false;

 protected:
  using IRGraphVisitor::include;

  void include(const Expr& value) override {
    found |= value.type().is_float();
    IRGraphVisitor::include(value);
  }
};

inline void write_schedule(std::ostream& facts, const Function& function, bool is_output) {
  FloatFinder floats;
  function.accept(&floats);
  facts << (floats.found ? "floats\n" : "") << (accumulates_floats(function) ? "accumulates\n" : "")
        << (function.schedule().memoized() ? "memoizes\n" : "");
  // Nothing but its name marks the Func that rfactor() made.
  if (const size_t mark = function.name().find("_intm");
      mark != std::string::npos && function.has_update_definition()) {
    facts << "rfactor\t" << function.name().substr(0, mark) << '\n';
  }
  for_each_stage(function, [&](const std::string& name, const Definition& definition) {
    const StageSchedule& stage = definition.schedule();
    facts << (stage.atomic() ? "atomic\n" : "");
    write_race(facts, name, definition);
    write_cases(facts, definition);
    // It gives the same for a buffer whose edges have been repeated already.
    if (!name.starts_with("repeat_edge")) {
      write_measures(facts, definition);
    }
    for (const Split& split : stage.splits()) {
      if (split.split_type != Split::SplitVar) {
        continue;
      }
      if (const std::optional<int64_t> factor = as_const_int(simplify(split.factor))) {
        facts << "split\t" << name << '\t' << split.inner << '\t' << *factor << '\t' << split.tail
              << '\t' << short_name(split.old_var) << '\t' << role_of(split, stage) << '\t'
              << (is_output ? "output" : "") << '\n';
      }
    }
  });
}

/// Each line of `edits` has a stage, an inner loop, its factor, a new one, and 1 to guard the tail.
inline void edit_splits(const Function& function, const std::string& edits) {
  for_each_stage(function, [&](const std::string& name, Definition& definition) {
    for (Split& split : definition.schedule().splits()) {
      if (split.split_type != Split::SplitVar) {
        continue;
      }
      std::ostringstream start;
      start << '\n' << name << '\t' << split.inner << '\t' << simplify(split.factor) << '\t';
      if (const size_t found = edits.find(start.str()); found != std::string::npos) {
        int factor = 0;
        bool guards = false;
        std::istringstream(edits.substr(found + start.str().size())) >> factor >> guards;
        split.factor = factor;
        split.tail = guards ? TailStrategy::GuardWithIf : split.tail;
      }
    }
  });
}

/// The Func then takes any size.
inline void guard_tails(const Function& function) {
  for_each_stage(function, [](const std::string& /*name*/, Definition& definition) {
    for (Split& split : definition.schedule().splits()) {
      split.tail = TailStrategy::GuardWithIf;
    }
  });
}

}  // namespace plugin
