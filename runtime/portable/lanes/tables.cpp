#include "runtime/portable/lanes/tables.h"

#include <algorithm>
#include <bit>
#include <span>

namespace calotype::detail::lanes {
namespace {

int rounded_up(int number, int unit) {
  return (number + unit - 1) / unit * unit;
}

Sums sums_for(const ResizeTables& tables, DType dtype) {
  if (tables.method == "real") {
    return dtype == DType::u16 ? Sums::real_u16 : Sums::real_f32;
  }
  if (tables.method == "area") {
    // Whole blocks have weights of 1, and integers add them faster, to the same floats.
    constexpr int exact_in_floats = 1 << 16;
    return tables.area_scale != 1 && tables.x.taps < exact_in_floats ? Sums::blocks : Sums::area;
  }
  if (tables.method == "pillow") {
    return Sums::pillow;
  }
  return tables.method == "wide" ? Sums::wide : Sums::linear;
}

/// Of each output's first tap, in bytes from the start of the row. A pixel takes `slots` entries,
/// and the last entry is repeated up to a multiple of `unit`.
std::vector<int32_t> places_of(const AxisTable& table, int channels, int size, int slots,
                               int unit) {
  std::vector<int32_t> places(rounded_up(table.outputs() * slots, unit));
  for (int slot = 0; slot < slots; ++slot) {
    const int offset = std::min(slot, channels - 1) * size;
    int32_t* place = &places[slot];
    for (const int32_t column : table.first) {
      *place = column * channels * size + offset;
      place += slots;
    }
  }
  const auto padding = places.begin() + ptrdiff_t{table.outputs()} * slots;
  std::fill(padding, places.end(), padding[-1]);
  return places;
}

template <int Count>
int32_t lowest(const int32_t* places) {
  int32_t least = places[0];
  for (int k = 1; k < Count; ++k) {
    least = std::min(least, places[k]);
  }
  return least;
}

/// The greatest distance within any run of `Count` places.
template <int Count>
int32_t widest_spread(std::span<const int32_t> places) {
  int32_t widest = 0;
  for (size_t run = 0; run < places.size(); run += Count) {
    const int32_t least = lowest<Count>(&places[run]);
    for (int k = 0; k < Count; ++k) {
      widest = std::max(widest, places[run + k] - least);
    }
  }
  return widest;
}

Tables nearest_tables(const AxisTable& table, int pixel_bytes) {
  Tables lanes;
  lanes.pixel_bytes = pixel_bytes;
  // A window costs about as much as copying a pixel.
  const int most_windows = std::min(vector_bytes * 3 / 4 / pixel_bytes, 12);
  lanes.row_bytes = table.outputs() * pixel_bytes;
  if (table.first.back() / table.outputs() < most_windows && lanes.row_bytes >= vector_bytes) {
    std::vector<int32_t> places = places_of(table, pixel_bytes, 1, pixel_bytes, vector_bytes);
    const auto row_end = places.begin() + lanes.row_bytes;
    if (row_end != places.end()) {
      std::copy_backward(row_end - vector_bytes, row_end, places.end());
    }
    lanes.windows = widest_spread<lane_bytes>(places) / lane_bytes + 1;
    lanes.vectors = static_cast<int>(places.size() / vector_bytes);
    lanes.starts.resize(places.size() / lane_bytes);
    lanes.indices.resize(lanes.vectors);
    auto* const indices = reinterpret_cast<uint8_t*>(lanes.indices.data());
    for (size_t run = 0; run < places.size(); run += lane_bytes) {
      const int32_t start = lanes.starts[run / lane_bytes] = lowest<lane_bytes>(&places[run]);
      std::ranges::transform(
          std::span(places).subspan(run, lane_bytes), indices + run,
          [start](int32_t place) { return static_cast<uint8_t>(place - start); });
    }
    lanes.reach = int64_t{std::ranges::max(lanes.starts)} + int64_t{lanes.windows} * lane_bytes;
    if (lanes.windows < 256 / lane_bytes) {
      return lanes;
    }
  }
  lanes.windows = 0;
  lanes.starts = places_of(table, pixel_bytes, 1, 1, 1);
  lanes.reach =
      int64_t{lanes.starts.back()} + static_cast<int64_t>(std::bit_ceil<uint64_t>(pixel_bytes));
  return lanes;
}

/// The shuffle's indices for one word are `place * spread + base`. An index of 0x80 gives 0.
struct WordIndices {
  uint32_t spread;
  uint32_t base;
};

WordIndices word_indices(Sums sums, uint32_t pixel_bytes) {
  switch (sums) {
    case Sums::area:
      return {1, 0x80808000};
    case Sums::real_u16:
      return {0x0101, 0x80800100};
    case Sums::real_f32:
      return {0x01010101, 0x03020100};
    default:
      return {0x00010001, 0x80008000 + (pixel_bytes << 16)};
  }
}

template <int Windows>
void set_windows(Tables& lanes, std::span<const int32_t> places) {
  constexpr int per_window = 4 / Windows;
  const auto [spread, base] = word_indices(lanes.sums, lanes.pixel_bytes);
  const int step_bytes = taps_per_step(lanes.sums) * lanes.pixel_bytes;
  lanes.windows = Windows;
  lanes.advance = lanes.round * step_bytes;
  lanes.next_step = step_bytes * spread;
  lanes.starts.resize(places.size() / per_window);
  lanes.indices.resize(size_t{1} * lanes.vectors * Windows);
  auto start = lanes.starts.begin();
  Vector* indices = lanes.indices.data();
  int32_t last = 0;
  for (size_t vector = 0; vector < places.size(); vector += vector_words) {
    for (size_t window = 0; window < size_t{Windows}; ++window, ++indices) {
      for (size_t lane = 0; lane < lanes_per_vector; ++lane) {
        const int32_t* own = &places[vector + 4 * lane + window * per_window];
        const int32_t least = *start++ = lowest<per_window>(own);
        last = std::max(last, least);
        for (int word = 0; word < 4; ++word) {
          const int place = own[word % per_window] - least + word / per_window * step_bytes;
          indices->words[4 * lane + word] = static_cast<int32_t>(place * spread + base);
        }
      }
    }
  }
  lanes.reach =
      int64_t{last} + int64_t{(lanes.steps - 1) / lanes.round} * lanes.advance + lane_bytes;
}

/// `Slots` neighbouring words share a pixel, and so its weights.
template <int Slots, typename WordOf>
void set_weights(Tables& lanes, const AxisTable& table, int parts, int part, WordOf word_of) {
  const int taps = table.taps;
  const int per_step = taps_per_step(lanes.sums);
  const size_t per_vector = size_t{1} * lanes.steps * parts;
  for (int tap = 0; tap < taps; tap += per_step) {
    Vector* const vectors = &lanes.weights[tap / per_step * parts + part];
    const bool is_pair = per_step == 2 && tap + 1 < taps;
    const int32_t* weight = &table.weights[tap];
    for (size_t slot = 0; slot < table.first.size() * Slots; weight += taps) {
      const int32_t word = word_of(weight[0], is_pair ? weight[1] : 0);
      for (int k = 0; k < Slots; ++k, ++slot) {
        vectors[slot / vector_words * per_vector].words[slot % vector_words] = word;
      }
    }
  }
}

int32_t pair_of(int32_t first, int32_t second) {
  return static_cast<int32_t>((first & 0xffffU) | static_cast<uint32_t>(second) << 16);
}

template <int Slots>
void set_weights(Tables& lanes, const AxisTable& table) {
  const int parts = lanes.sums == Sums::pillow ? 2 : 1;
  lanes.weights.resize(size_t{1} * lanes.vectors * lanes.steps * parts);
  const auto set = [&](int part, auto word_of) {
    set_weights<Slots>(lanes, table, parts, part, word_of);
  };
  if (lanes.sums == Sums::pillow) {
    set(0, [](int32_t first, int32_t second) { return pair_of(first & 0xff, second & 0xff); });
    set(1, [](int32_t first, int32_t second) { return pair_of(first >> 8, second >> 8); });
  } else if (lanes.sums == Sums::blocks) {
    set(0, [](int32_t first, int32_t second) {
      return pair_of(first != 0 ? 1 : 0, second != 0 ? 1 : 0);
    });
  } else if (taps_per_step(lanes.sums) == 2) {
    set(0, [](int32_t first, int32_t second) { return pair_of(first, second); });
  } else {
    set(0, [](int32_t first, int32_t /*second*/) { return first; });
  }
}

}  // namespace

Tables make_tables(const ResizeTables& tables, DType dtype, int channels) {
  const AxisTable& table = tables.x;
  if (tables.method == "nearest") {
    return nearest_tables(table, channels);
  }
  if (channels > most_channels) {
    return make_tables(tables, dtype, 1);
  }
  const int size = size_of(dtype);
  Tables lanes;
  lanes.sums = sums_for(tables, dtype);
  lanes.pixel_bytes = channels * size;
  lanes.between_shift = tables.between_shift;
  lanes.rounds_between = tables.rounds_between;
  const int per_step = taps_per_step(lanes.sums);
  const int steps = rounded_up(table.taps, per_step) / per_step;

  std::vector<int32_t> places = places_of(table, channels, size, channels, vector_words);
  const auto fits = [&](int32_t spread, int round) {
    const int taps = std::min(round, steps) * per_step;
    return spread + (taps - 1) * lanes.pixel_bytes + size <= lane_bytes;
  };
  int windows = 1;
  int32_t spread = widest_spread<4>(places);
  if (channels == 3 && !fits(spread, 1)) {
    lanes.outputs = 3;
    places = places_of(table, channels, size, 4, vector_words);
    spread = 2 * size;
  } else if (!fits(spread, 1)) {
    windows = fits(widest_spread<2>(places), 2) ? 2 : 4;
  }
  // A step for nothing would cost more than the loads that it saves.
  lanes.round = windows == 1 && steps % 2 == 0 && fits(spread, 2) ? 2 : windows;
  lanes.vectors = static_cast<int>(places.size() / vector_words);
  lanes.steps = steps <= 2 ? steps : rounded_up(steps, lanes.round);
  std::array{set_windows<1>, set_windows<2>, set_windows<4>}[windows / 2](lanes, places);
  constexpr int least_gap = 64;
  const int lane_distance = places.back() / (lanes.vectors * lanes_per_vector);
  lanes.looks_ahead = windows == 1 && lane_distance - table.taps * lanes.pixel_bytes > least_gap;
  if (lanes.looks_ahead) {
    lanes.starts.resize(lanes.starts.size() + size_t{vectors_ahead} * lanes_per_vector);
  }
  using Setter = void (*)(Tables&, const AxisTable&);
  const std::array<Setter, 4> setters = {set_weights<1>, set_weights<2>, set_weights<3>,
                                         set_weights<4>};
  setters[(lanes.outputs == 3 ? 4 : channels) - 1](lanes, table);
  return lanes;
}

}  // namespace calotype::detail::lanes
