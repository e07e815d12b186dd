#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/plan/option_values.h"

// A user's Halide generator, as `compare` and `apply` are given it.
namespace calotype {

struct GeneratorFile {
  /// One .py file, or C++ files that are linked together.
  std::vector<std::filesystem::path> files = {};
  /// Which generator, if the files have several.
  std::string name = {};
  /// Each is "NAME=A,B".
  std::vector<std::string> params = {};
  /// Each is "NAME=VALUE". In a comparison, the value may be a list.
  std::vector<std::string> inputs = {};
  /// In seconds, for each build and each call; 0 means the usual limits.
  double timeout = 0;
  /// The Python that has Halide. If it is empty, one is looked for.
  std::filesystem::path python = {};

  /// The files, and each input's value as a path. No output may replace one.
  [[nodiscard]] std::vector<std::filesystem::path> paths_read() const {
    std::vector<std::filesystem::path> paths = files;
    for (const std::string& input : inputs) {
      const std::string_view value = std::string_view(input).substr(input.find('=') + 1);
      paths.emplace_back(value);
      for (const std::string_view item : split(value, ',')) {
        paths.emplace_back(item);
      }
    }
    return paths;
  }
};

}  // namespace calotype
