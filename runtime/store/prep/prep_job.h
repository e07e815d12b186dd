#pragma once

#include <string>
#include <vector>

#include "calotype/dataset/prep.h"
#include "runtime/sources/scan.h"
#include "runtime/store/formats/index.h"

// The state of one prep().
namespace calotype {

/// What the parts of one prep() share.
struct PrepJob {
  const PrepOptions& options;
  Listing listing = {};
  /// One for each entry of the listing.
  std::vector<Outcome> outcomes = {};
  /// Of the paths that all the shards share out.
  uint64_t listing_hash = 0;
  /// The files have colour, and nobody asked for gray.
  bool is_gray_by_default = false;

  [[nodiscard]] Record record_of(size_t entry) const;
  /// The members of an index or a journal that say when its records hold.
  [[nodiscard]] Json rules() const;
  /// The members of `output` describe what the index belongs to, and go at its top level.
  [[nodiscard]] IndexDraft draft_index(const Json& output = Json::object()) const;

  void warn(const std::string& text) const;
  void note(const std::string& text) const;
  void announce(const std::string& text) const;
};

}  // namespace calotype
