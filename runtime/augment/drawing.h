#pragma once

#include "runtime/augment/chance.h"
#include "runtime/augment/plan.h"
#include "runtime/io/json.h"

// Makes each transform's random choices, with torchvision's distributions.
namespace calotype::augment {

/// What one transform works with.
struct Drawing {
  Plan& plan;
  Chance chance;
  /// How many value steps came before.
  size_t values_done = 0;
  /// An object that receives the choices, or null.
  Json* record = nullptr;

  template <typename Value>
  void note(const char* name, const Value& value) const {
    if (record != nullptr) {
      (*record)[name] = value;
    }
  }
};

/// Adds the transform's operations to the plan.
void draw(const transforms::Transform& transform, Drawing& drawing);

}  // namespace calotype::augment
