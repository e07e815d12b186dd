#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>

#include "runtime/compare/comparison.h"

// A comparison as JSON, which docs/reference/formats.md describes.
namespace calotype::measure {

inline constexpr int results_version = 1;

std::string results_to_json(const Comparison& comparison);

/// The times in an earlier results file.
class Baseline {
 public:
  /// Its errors name the file.
  explicit Baseline(const std::filesystem::path& path);

  /// Gives each result the time of that schedule on the same inputs, if there is one.
  void add_to(Comparison& comparison, std::optional<double> tolerance) const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool has_settings_of(const Comparison& comparison) const {
    return cold_ == comparison.cold && std::cmp_equal(threads_, comparison.machine.key.threads);
  }

 private:
  struct Entry {
    Timing total;
    Json fingerprint;
    std::vector<std::string> sizes;
  };

  void read(std::string_view text);
  [[nodiscard]] const Entry* find(const Subject& subject, const Candidate& candidate) const;

  std::filesystem::path path_;
  /// Such as "AMD EPYC, 2 threads, hot caches".
  std::string conditions_;
  uint64_t threads_ = 0;
  bool cold_ = false;
  std::map<std::string, Entry> entries_;
};

}  // namespace calotype::measure
