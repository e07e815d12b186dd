#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "calotype/dataset/prep.h"
#include "runtime/base/text.h"

// The values of options. Each function throws ErrorCode::invalid_argument with what it expected.
namespace calotype {

[[noreturn]] void refuse_value(std::string_view expected, std::string_view text);

/// Plain decimal only: CLI11's own parsing reads "010" as eight.
int64_t parse_whole(std::string_view text, int64_t least, int64_t most = INT64_MAX);

/// "640x480", or one side of a square.
Size parse_sides(std::string_view text);

/// "640x480x3": any number of sides.
std::vector<int64_t> parse_extents(std::string_view text);

double parse_seconds(std::string_view text);

/// "0.5", "1e-3" or "1/255".
double parse_real(std::string_view text);

/// A number from 0 up.
double parse_tolerance(std::string_view text);

/// "K/N".
Shard parse_shard(std::string_view text);

Filter parse_filter(std::string_view text);

/// "png", "jpeg" or "jpg".
Format parse_output_format(std::string_view text);

Decoding parse_decoder(std::string_view text);

/// "f32" or "float32".
DType parse_dtype(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace calotype
