#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "calotype/dataset/recipe.h"
#include "runtime/base/text.h"
#include "runtime/codecs/decoder.h"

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

/// The others matter only for a whole source, which is then refused.
inline constexpr Remarks worth_a_warning =
    bit_of(Remark::spare_bytes) | bit_of(Remark::dropped_bands) | bit_of(Remark::eight_bit);

/// For the header after decoding.
Remarks remarks_on(const ImageHeader& header, const Recipe& recipe);

/// The words of its warning.
std::string explain(Remark remark);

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
