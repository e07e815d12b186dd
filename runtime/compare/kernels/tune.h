#pragma once

#include <filesystem>

#include "runtime/compare/request.h"
#include "runtime/compute/dispatch/profile.h"

// Makes the tuning profile that `auto` follows.
namespace calotype::measure {

inline constexpr double usual_tuning_seconds = 22;

struct Tuned {
  Profile profile;
  std::filesystem::path path;
  /// Whether the machine was too noisy to trust it.
  bool noisy = false;
};

/// Measures every kernel, type and method on threads() threads, stores the profile, and makes it
/// the active one. A schedule that gives a wrong result is an error. `calotype tune` is this.
Tuned tune(double seconds = usual_tuning_seconds, const Progress& progress = {});

}  // namespace calotype::measure
