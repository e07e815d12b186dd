#pragma once

#include "stages.h"

// Takes the schedule off a pipeline.
namespace plugin {

/// Gives a definition the loops that it had when it was made.
inline void unschedule(const Function& function, Definition& definition) {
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

inline bool is_inlined(Function function) {
  return function.schedule().compute_level().lock().is_inlined();
}

/// Leaves it inlined, with its bounds and estimates.
inline void unschedule(Function function) {
  if (function.has_extern_definition()) {
    return;
  }
  FuncSchedule plain;
  plain.bounds() = function.schedule().bounds();
  plain.estimates() = function.schedule().estimates();
  for (const std::string& var : function.args()) {
    plain.storage_dims().emplace_back().var = var;
  }
  function.schedule() = plain;
  for (int stage = 0; stage <= std::ssize(function.updates()); ++stage) {
    unschedule(function, stage == 0 ? function.definition() : function.update(stage - 1));
  }
}

/// Every Func is computed at the root, in serial loops. A Func that is read at unbounded places has
/// no region to compute, so a pipeline with one needs `keeps_inlining`.
inline void make_plain(const Functions& functions, bool keeps_inlining) {
  for (Function function : functions) {
    // A wrapper, such as the Func of an input buffer, computes nothing.
    const bool stays = is_inlined(function) && (keeps_inlining || function.is_wrapper() != nullptr);
    unschedule(function);
    FuncSchedule& schedule = function.schedule();
    schedule.bounds().clear();
    if (!stays) {
      schedule.compute_level() = LoopLevel::root();
      schedule.store_level() = LoopLevel::root();
      schedule.hoist_storage_level() = LoopLevel::inlined();
    }
  }
}

}  // namespace plugin
