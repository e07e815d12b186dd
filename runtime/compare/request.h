#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "calotype/ops/resize.h"
#include "runtime/compare/sizes.h"
#include "runtime/execute/own_generator/generator_file.h"

// What a user can ask of a comparison.
namespace calotype::measure {

/// An empty list means the usual ones.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): a run has one
struct Request {
  std::vector<Extent> sizes = {};
  /// Whether the sizes rise, and their winners are to be followed.
  bool is_sweep = false;
  std::vector<std::string> schedules = {};
  /// Each is a case of its own. Empty means threads().
  std::vector<int> thread_counts = {};
  bool cold = false;
  /// For all the cases together; 0 means a few seconds for each, up to a minute.
  double seconds = 0;
  /// A folder of pictures in place of noise. For a resize, one number is then the side of a square.
  std::filesystem::path images = {};
  /// In percent: what passes against a baseline, or against an older version.
  std::optional<double> max_slowdown = std::nullopt;

  // For Calotype's kernels.
  std::vector<std::string> kernels = {};
  std::vector<DType> dtypes = {};
  std::vector<Filter> filters = {};
  /// Gather's matrix, or the picture to resize.
  std::optional<Size> source = std::nullopt;

  // For a user's generator, if it has files.
  GeneratorFile generator = {};
  bool autoschedulers = false;
  double search_seconds = 0;
  std::optional<double> tolerance = std::nullopt;
  /// The sizes that no candidate may refuse.
  std::vector<Extent> must_run = {};
  bool allows_races = false;
  /// An older version: a file, or a git revision.
  std::string against = {};
  /// The listings to write for each candidate, and their folder.
  std::vector<std::string> listings = {};
  std::filesystem::path listings_folder = "listings";
  /// If not, the candidates are only checked.
  bool is_timed = true;
  /// Whether every candidate is to be explained, and not only the winner and the reference.
  bool explains_all = false;

  /// Takes a kernel's name, several with commas between, or a generator's file.
  void add_subject(const std::string& word);
};

/// `unit` is what is counted, in the plural. It may throw, to stop the work.
using Progress = std::function<void(size_t done, size_t total, std::string_view unit)>;

}  // namespace calotype::measure
