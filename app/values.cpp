#include "app/values.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "calotype/core/text.h"

namespace calotype::app {
namespace {

template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = error == std::errc() && end == text.data() + text.size();
  return whole ? std::optional(value) : std::nullopt;
}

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

void refuse_value(std::string_view expected, std::string_view text) {
  detail::refuse(fmt::format("expected {}, not '{}'", expected, printable(text)));
}

int64_t parse_whole(std::string_view text, int64_t least, int64_t most) {
  const std::optional<int64_t> value = to_number<int64_t>(text);
  if (!value || *value < least || *value > most) {
    refuse_value(most == INT64_MAX ? fmt::format("a whole number from {} up", least)
                                   : fmt::format("a number from {} to {}", least, most),
                 text);
  }
  return *value;
}

Size parse_sides(std::string_view text) {
  const size_t cross = text.find_first_of("xX");
  const int width = to_number<int>(text.substr(0, cross)).value_or(0);
  const int height =
      cross == std::string_view::npos ? width : to_number<int>(text.substr(cross + 1)).value_or(0);
  if (width < 1 || height < 1) {
    refuse_value("WIDTHxHEIGHT such as 640x480, or one side of a square, each at least 1", text);
  }
  return {width, height};
}

measure::Extent parse_extent(std::string_view text) {
  return text.find_first_of("xX") == std::string_view::npos ? measure::Extent(parse_elements(text))
                                                            : parse_sides(text);
}

std::vector<measure::Extent> parse_sweep(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() != 3) {
    refuse_value("FROM:TO:STEP, such as 2^10:2^26:x2 or 1000:9000:500", text);
  }
  const bool multiplies = parts[2].starts_with('x') || parts[2].starts_with('X');
  const double step = multiplies ? to_number<double>(parts[2].substr(1)).value_or(0)
                                 : static_cast<double>(parse_elements(parts[2]));
  return measure::sweep_sizes(parse_elements(parts[0]), parse_elements(parts[1]), step, multiplies);
}

double parse_seconds(std::string_view text) {
  const double seconds = to_number<double>(text).value_or(0);
  if (std::isnan(seconds) || seconds <= 0 || seconds > 86400) {
    refuse_value("a number of seconds above 0, up to a day's", text);
  }
  return seconds;
}

double parse_real(std::string_view text) {
  const auto number = [](std::string_view part) {
    part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    return to_number<double>(part).value_or(NAN);
  };
  const size_t slash = text.find('/');
  const double value = number(text.substr(0, slash)) /
                       (slash == std::string_view::npos ? 1 : number(text.substr(slash + 1)));
  if (!std::isfinite(value)) {
    refuse_value("a number such as 0.5 or 1/255", text);
  }
  return value;
}

Shard parse_shard(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  const Shard shard{to_number<int>(parts[0]).value_or(-1),
                    to_number<int>(parts.back()).value_or(0)};
  if (parts.size() != 2 || shard.part < 0 || shard.part >= shard.parts) {
    refuse_value("K/N with K from 0 to N - 1, such as 0/4", text);
  }
  return shard;
}

Format parse_output_format(std::string_view text) {
  constexpr std::array<std::string_view, 2> names = {"png", "jpeg"};
  return text != "jpg" && position_of(text, names, "format") == 0 ? Format::png : Format::jpeg;
}

Decoding parse_decoder(std::string_view text) {
  constexpr std::array<std::string_view, 2> names = {"fast", "library"};
  return static_cast<Decoding>(position_of(text, names, "decoder"));
}

Filter parse_filter(std::string_view text) {
  return static_cast<Filter>(position_of(text, filter_names, "filter"));
}

DType parse_dtype(std::string_view text) {
  std::array<std::string_view, dtype_count> names;
  for (size_t k = 0; k < dtype_count; ++k) {
    const auto dtype = static_cast<DType>(k);
    names[k] = text == long_name(dtype) ? text : name(dtype);
  }
  return static_cast<DType>(position_of(text, names, "type"));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t cut = 0; cut != std::string_view::npos; text.remove_prefix(cut + 1)) {
    cut = text.find(separator);
    parts.push_back(text.substr(0, cut));
  }
  return parts;
}

}  // namespace calotype::app
