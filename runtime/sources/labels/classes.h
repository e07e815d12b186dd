#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "calotype/sources/options.h"
#include "runtime/sources/listing.h"

// The one place that turns labels into classes, whatever kind of source they come from.
// docs/reference/classes.md has the rules.
namespace calotype {

/// What a source's labels stand for.
struct LabelSet {
  enum class Kind : uint8_t {
    /// There are no names. An entry's label is its number, which may still be -1.
    numbers,
    /// The names come with their numbers.
    ordered,
    /// Each is a class, even if it has no image.
    folders,
    texts,
    /// Texts that may turn out to be numbers.
    cells,
  };

  Kind kind = Kind::numbers;
  std::vector<std::string> names = {};
  /// The file, for messages.
  std::string origin = {};
  /// Of a table: the first line with each name.
  std::vector<uint32_t> lines = {};
};

/// The classes of the training set beside a split.
struct TrainClasses {
  std::vector<std::string> names = {};
  std::filesystem::path path = {};
};

/// Where the numbers come from, if SourceOptions::classes does not give them. The first wins.
struct KnownClasses {
  /// Those of `recipe`.
  std::vector<std::string> inherited = {};
  /// Those that the output has now.
  std::vector<std::string> earlier = {};
  TrainClasses prepared_train = {};
  /// Called only when it is needed, since it lists another source.
  std::function<const TrainClasses&(bool has_numbers)> listed_train = {};
};

/// Labels that can be meant in two ways. SourceOptions::classes settles it.
class ClassDoubt : public Error {
 public:
  ClassDoubt(std::string_view origin, const std::string& cause);
};

/// Fills in the listing's classes, and gives the entries their final labels. There is a set for
/// each source.
void number_classes(Listing& listing, std::span<const LabelSet* const> sets,
                    const SourceOptions& options, const KnownClasses& known = {});

}  // namespace calotype
