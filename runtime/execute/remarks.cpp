#include "runtime/execute/remarks.h"

#include <fmt/core.h>

namespace calotype {

Remarks remarks_on(const ImageHeader& header, const Recipe& recipe) {
  const bool takes_colors = recipe.color != Color::index;
  const bool is_nearest = recipe.filter == Filter::nearest || recipe.filter == Filter::pil_nearest;
  const auto when = [](bool holds, Remark remark) { return holds ? bit_of(remark) : 0; };
  return when(header.has_spare_bytes, Remark::spare_bytes) |
         when(header.is_dim && takes_colors, Remark::dim) |
         when(header.color == "palette" && !header.has_gray_ramp && takes_colors && is_nearest,
              Remark::palette) |
         when(recipe.depth == 16 && takes_colors && header.sample_bytes == 1, Remark::eight_bit);
}

std::string explain(Remark remark) {
  switch (remark) {
    case Remark::spare_bytes:
      return "spare bytes follow the last pixel, which is usual for webcams but can mean damage";
    case Remark::dropped_bands:
      // Only of rows that an earlier release stored.
      return "the bands after the first three, or after a gray one, are dropped";
    default:
      return "8-bit samples stay at 0 to 255 among 16-bit ones; convert the files to one depth";
  }
}

void RemarkTally::add(Remarks remarks, FunctionRef<std::string()> name) {
  ++images_;
  for (size_t k = 0; k < tallies_.size(); ++k) {
    if ((remarks & bit_of(static_cast<Remark>(k))) != 0) {
      tallies_[k].add_described([&] { return printable(name()); });
    }
  }
}

std::vector<std::string> RemarkTally::warnings() const {
  std::vector<std::string> warnings;
  for (size_t k = 0; k < tallies_.size(); ++k) {
    const auto remark = static_cast<Remark>(k);
    const size_t count = tallies_[k].count();
    if (count > 0 && (bit_of(remark) & worth_a_warning) != 0 &&
        (remark != Remark::eight_bit || count < images_)) {
      warnings.push_back(fmt::format("{}. Images: {}", explain(remark), tallies_[k].words()));
    }
  }
  return warnings;
}

}  // namespace calotype
