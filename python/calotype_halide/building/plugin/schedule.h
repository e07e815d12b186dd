#pragma once

#include <ostream>
#include <sstream>

#include "arithmetic.h"

// Reads a schedule, and edits its splits. building/facts.py describes the lines.
namespace plugin {

inline void write_race(std::ostream& facts, const std::string& name, const StageSchedule& stage) {
  if (!stage.allow_race_conditions() || stage.atomic()) {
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
            << (dim.for_type == ForType::Vectorized ? "vectorized" : "parallel") << '\n';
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
  facts << (floats.found ? "floats\n" : "")
        << (accumulates_floats(function) ? "accumulates\n" : "");
  // Nothing but its name marks the Func that rfactor() made.
  if (const size_t mark = function.name().find("_intm");
      mark != std::string::npos && function.has_update_definition()) {
    facts << "rfactor\t" << function.name().substr(0, mark) << '\n';
  }
  for_each_stage(function, [&](const std::string& name, const Definition& definition) {
    const StageSchedule& stage = definition.schedule();
    facts << (stage.atomic() ? "atomic\n" : "");
    write_race(facts, name, stage);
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
