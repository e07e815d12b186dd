// The transforms on a tensor's values. Most change a value by its channel alone, so all of those
// together are one table.

#include <algorithm>

#include "runtime/base/option_error.h"
#include "runtime/execute/transforms/family.h"
#include "runtime/plan/option_values.h"

namespace calotype {
namespace {

using Arithmetic = Normaliser::Operation;

constexpr std::string_view not_floats_yet = "it comes before the values are floats";

void plans_nothing(const Draws& /*draws*/) {}

void block_if_optional(Chain& chain) {
  chain.block_if(chain.is_optional, "it changes the values' type or scale inside RandomApply");
}

double brightest_of(const Chain& chain) {
  return chain.normaliser.samples == DType::u16 ? 65535 : 255;
}

bool is_per_channel(const std::vector<double>& numbers) {
  return numbers.size() == 1 || numbers.size() == 3;
}

TransformStep to_image_step(const Members& /*given*/, Chain& chain) {
  block_if_optional(chain);
  return plans_nothing;
}

TransformStep to_tensor_step(const Members& /*given*/, Chain& chain) {
  block_if_optional(chain);
  chain.block_if(chain.is_tensor, "it follows ToTensor or ToImage");
  chain.normaliser.add(Arithmetic::divide, brightest_of(chain));
  return plans_nothing;
}

TransformStep to_dtype_step(const Members& given, Chain& chain) {
  const DType dtype = parse_dtype(given.get<std::string>("dtype"));
  if (chain.normaliser.samples == DType::u16 && dtype == DType::u8) {
    throw OptionError("with <depth> 16, ToDtype makes floats; for bytes, give <depth> 8");
  }
  block_if_optional(chain);
  chain.block_if(!chain.is_tensor, "it comes before ToImage");
  chain.block_if(dtype != DType::f32 && dtype != DType::f16 && dtype != chain.normaliser.dtype(),
                 "it converts to another type than float32 or float16");
  const bool scales = given.get<bool>("scale") && !chain.has_floats() && is_float(dtype);
  chain.normaliser.add(Arithmetic::multiply, scales ? 1 / brightest_of(chain) : 1, dtype);
  return plans_nothing;
}

TransformStep normalize_step(const Members& given, Chain& chain) {
  const auto mean = given.get<std::vector<double>>("mean");
  const auto deviation = given.get<std::vector<double>>("std");
  require_that(is_per_channel(mean) && is_per_channel(deviation),
               "Normalize's mean and std must have 1 or 3 numbers each");
  require_that(std::ranges::count(deviation, 0) == 0, "Normalize's std must not be 0");
  block_if_optional(chain);
  chain.block_if(!chain.has_floats(), not_floats_yet);
  chain.is_normalized = true;
  const auto add = [&](Arithmetic operation, const std::vector<double>& numbers) {
    // torch rounds to the tensor's type after each operation.
    chain.normaliser.steps.push_back(
        {operation,
         {numbers.front(), numbers[numbers.size() / 2], numbers.back()},
         chain.normaliser.dtype()});
  };
  add(Arithmetic::subtract, mean);
  add(Arithmetic::divide, deviation);
  return [needs_color = std::max(mean.size(), deviation.size()) == 3](const Draws& draws) {
    require_that(!needs_color || draws.plan.channels() == 3,
                 "the picture is gray, but Normalize has numbers for 3 channels");
  };
}

/// Sets each element of an (H, W) view to the next of `values`.
template <typename Value>
void fill_plane(const Tensor& plane, const auto& values) {
  auto* const first = plane.data<Value>();
  const int64_t width = plane.size(1);
  for (int64_t y = 0; y < plane.size(0); ++y) {
    std::generate_n(first + y * plane.stride(0), width, [&] { return Value(values()); });
  }
}

struct Erasure {
  Region region;
  /// None means normal noise.
  std::vector<double> value;
  uint64_t seed;
  /// The normaliser's steps from this one on come after the erasing.
  size_t first_step;

  void operator()(const Tensor& planes, const Normaliser& normaliser) const {
    const auto [left, top, width, height] = region;
    const Tensor box = planes.slice(1, top, top + height).slice(2, left, left + width);
    RandomStream random(seed);
    std::pair<float, float> normals;
    bool has_second = false;
    for (int c = 0; c < box.size(0); ++c) {
      const auto finished = [&](double number) {
        return normaliser.value_of(static_cast<float>(number), c, first_step);
      };
      const auto noise = [&] {
        has_second = !has_second;
        return finished(has_second ? (normals = random.normals()).first : normals.second);
      };
      if (!value.empty()) {
        box[c].fill_(finished(value[c % value.size()]));
      } else if (box.dtype() == DType::f32) {
        fill_plane<float>(box[c], noise);
      } else {
        fill_plane<Half>(box[c], noise);
      }
    }
  }
};

TransformStep erasing_step(const Members& given, Chain& chain) {
  const auto value = given.get<std::vector<double>>("value");
  require_that(value.empty() || is_per_channel(value),
               "RandomErasing's value must have 1 or 3 numbers");
  const bool are_bytes = !value.empty() && std::ranges::all_of(value, [](double number) {
    return number >= 0 && number <= 255;
  });
  chain.block_if(!chain.is_tensor || !(chain.has_floats() || are_bytes), not_floats_yet);
  chain.is_erased = true;
  return [value, p = given.probability(), scale = given.range("scale", 0, 1e6),
          ratio = given.range("ratio", 1e-6, 1e6),
          first_step = chain.normaliser.steps.size()](Draws& draws) {
    Plan& plan = draws.plan;
    if (!draws.toss(p)) {
      return;
    }
    for (int attempt = 0; attempt < box_tries; ++attempt) {
      const auto [height, width] = draws.sides(scale, ratio);
      if (height < plan.height() && width < plan.width()) {
        require_that(std::ssize(value) <= plan.channels(),
                     "the picture is gray, but RandomErasing has numbers for 3 channels");
        plan.touch_up(Erasure{draws.place(width, height), value, draws.random.bits(), first_step});
        return;
      }
    }
    draws.note("applied", false);
  };
}

}  // namespace

Family value_transforms() {
  static constexpr auto kinds = std::to_array<TransformKind>({
      {"ToImage", makes_tensor, to_image_step},
      {"ToTensor", makes_tensor, to_tensor_step},
      {"ToDtype", needs_tensor, to_dtype_step},
      {"Normalize", needs_tensor, normalize_step},
      {"RandomErasing", needs_tensor, erasing_step},
  });
  return kinds;
}

}  // namespace calotype
