#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "calotype/dataset/recipe.h"
#include "runtime/codecs/decoder.h"
#include "runtime/core/text.h"

// What a user should hear about images that were read without an error.
namespace calotype {

enum class Remark : uint8_t { spare_bytes, dropped_bands, dim, palette, eight_bit };

/// As an index stores them.
inline constexpr std::array<std::string_view, 5> remark_names = {"spare_bytes", "dropped_bands",
                                                                 "dim", "palette", "eight_bit"};

/// A bit for each Remark.
using Remarks = uint8_t;

constexpr Remarks bit_of(Remark remark) {
  return 1U << static_cast<unsigned>(remark);
}

/// For the header after decoding.
Remarks remarks_on(const ImageHeader& header, const Recipe& recipe);

/// The cause and the remedy.
std::string explain(Remark remark);

/// A warning; empty for a recipe that looks as it was meant.
std::string likely_mistake_in(const Recipe& recipe);

/// Makes one warning of each kind for all the images of a job.
class RemarkTally {
 public:
  /// For every image that was read. `name` is called only for the first few with a remark.
  void add(Remarks remarks, FunctionRef<std::string()> name);

  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  size_t images_ = 0;
  std::array<Tally, remark_names.size()> tallies_;
};

}  // namespace calotype
