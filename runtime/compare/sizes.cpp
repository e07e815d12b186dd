#include "runtime/compare/sizes.h"

#include <fmt/core.h>

#include <cmath>

#include "calotype/core/error.h"
#include "runtime/base/text.h"
#include "runtime/plan/option_values.h"

namespace calotype::measure {
namespace {

int64_t parse_elements(std::string_view text) {
  const size_t caret = text.find('^');
  double value = to_number<double>(text.substr(0, caret)).value_or(0);
  if (caret != std::string_view::npos) {
    const std::optional<unsigned> power = to_number<unsigned>(text.substr(caret + 1));
    value = power && value >= 1 ? std::pow(value, *power) : 0;
  }
  if (!(value >= 1) || value != std::floor(value)) {
    refuse_value("a whole number from 1 up, such as 4096, 2^14 or 1.5e6", text);
  }
  // Up to here a double holds every whole number, and no memory is that large.
  if (value > 0x1p53) {
    refuse_value("a size that could fit in memory", text);
  }
  return static_cast<int64_t>(value);
}

}  // namespace

Extent parse_extent(std::string_view text) {
  if (text.find_first_of("xX") == std::string_view::npos) {
    return {parse_elements(text)};
  }
  return parse_extents(text);
}

std::vector<Extent> sweep_sizes(int64_t from, int64_t to, double step, bool multiplies) {
  constexpr size_t most_sizes = 10'000;
  if (from < 1 || from > to) {
    detail::refuse(fmt::format("a sweep rises from 1 or more, not from {} to {}", from, to));
  }
  if (!(multiplies ? step >= 1.001 : step >= 1)) {
    detail::refuse("a sweep's step must be at least 1, or a factor of at least 1.001");
  }
  std::vector<Extent> sizes;
  int64_t last = 0;
  for (auto exact = static_cast<double>(from); std::round(exact) <= static_cast<double>(to);) {
    if (std::llround(exact) > last) {
      sizes.push_back({last = std::llround(exact)});
    }
    if (sizes.size() > most_sizes) {
      detail::refuse(fmt::format("a sweep may have {} sizes; take a larger step, or x2 to double",
                                 readable_number(most_sizes)));
    }
    exact = multiplies ? exact * step : std::max(exact + step, std::nextafter(exact, HUGE_VAL));
  }
  return sizes;
}

std::vector<Extent> parse_sweep(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() != 3) {
    refuse_value("FROM:TO:STEP, such as 2^10:2^26:x2 or 1000:9000:500", text);
  }
  const bool multiplies = parts[2].starts_with('x') || parts[2].starts_with('X');
  const double step = multiplies ? to_number<double>(parts[2].substr(1)).value_or(0)
                                 : static_cast<double>(parse_elements(parts[2]));
  return sweep_sizes(parse_elements(parts[0]), parse_elements(parts[1]), step, multiplies);
}

}  // namespace calotype::measure
