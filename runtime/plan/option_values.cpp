#include "runtime/plan/option_values.h"

#include <fmt/core.h>

#include <cmath>

#include "calotype/core/error.h"
#include "runtime/base/text.h"

namespace calotype {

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

std::vector<int64_t> parse_extents(std::string_view text) {
  std::vector<int64_t> sides;
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = text.find_first_of("xX", start);
    sides.push_back(to_number<int64_t>(text.substr(start, end - start)).value_or(0));
    if (sides.back() < 1 || sides.back() > INT32_MAX) {
      refuse_value("sides from 1 to 2147483647, such as 640x480 or 640x480x3", text);
    }
  }
  return sides;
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

double parse_tolerance(std::string_view text) {
  const double tolerance = parse_real(text);
  if (tolerance < 0) {
    refuse_value("a number from 0 up", text);
  }
  return tolerance;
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

}  // namespace calotype
