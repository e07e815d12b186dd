#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/sources/listing.h"

// Finds the image that a name means, as people write names.
namespace calotype {

/// A name may lack its extension and its folders, or have more folders before it. Letter case,
/// backslashes, Unicode's forms and a number's leading zeros matter only between rivals.
class NameIndex {
 public:
  struct Match {
    enum class Kind : uint8_t { none, one, several };

    Kind kind = Kind::none;
    size_t entry = 0;
    /// For `several`, another of them.
    size_t rival = 0;
    /// The name has the file's path in its source, but puts another folder before that.
    bool is_elsewhere = false;
  };

  /// With `any_extension`, "a.jpg" also finds "a.png". The listing must outlive the index.
  NameIndex(const Listing& listing, bool any_extension);

  [[nodiscard]] Match find(std::string_view name) const;

 private:
  /// An entry's path from one of its folders on.
  struct Ending {
    /// The lowest bit is 0 for the whole path, so that those come first.
    uint32_t hash;
    uint32_t entry;

    auto operator<=>(const Ending&) const = default;
  };

  [[nodiscard]] Match find_ending(std::string_view name, std::string_view key, size_t start) const;

  const Listing& listing_;
  bool any_extension_;
  std::vector<Ending> endings_;
  /// Of each source's own name, with a slash after it.
  std::vector<std::string> source_keys_;
};

}  // namespace calotype
