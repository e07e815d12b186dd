#include "runtime/base/progress_line.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/text.h"

namespace calotype {

std::string progress_line(size_t done, size_t total, std::string_view unit, double seconds,
                          size_t columns, size_t before) {
  std::string text = fmt::format("{}/{}", done, total);
  // An earlier estimate would be noise.
  if (done > before && seconds >= 0.1) {
    const double rate = static_cast<double>(done - before) / seconds;
    text += fmt::format("  {:.{}f} {}/s  {} left", rate, rate < 9.95 ? 1 : 0, unit,
                        readable_seconds(std::ceil(static_cast<double>(total - done) / rate)));
  }
  constexpr size_t room_for_text = 50;
  if (columns >= room_for_text + 10) {
    const size_t width = std::min<size_t>(columns - room_for_text, 40);
    text = fmt::format("[{:<{}}] {}", std::string(width * done / total, '#'), width, text);
  }
  return text.substr(0, columns);
}

}  // namespace calotype
