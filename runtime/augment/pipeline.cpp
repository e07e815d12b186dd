#include "runtime/augment/pipeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "calotype/core/error.h"
#include "calotype/tensor/factories.h"
#include "calotype/tensor/half.h"
#include "runtime/augment/colors.h"
#include "runtime/augment/drawing.h"
#include "runtime/augment/emit.h"
#include "runtime/augment/geometry.h"
#include "runtime/augment/rules.h"
#include "runtime/augment/wide.h"
#include "runtime/ops/resize/run.h"

namespace calotype::augment {
namespace {

/// Sets each element of an (H, W) view to the next of `values`.
template <typename Value>
void fill_plane(const Tensor& plane, const auto& values) {
  auto* const first = plane.data<Value>();
  const int64_t width = plane.size(1);
  for (int64_t y = 0; y < plane.size(0); ++y) {
    std::generate_n(first + y * plane.stride(0), width, [&] { return Value(values()); });
  }
}

}  // namespace

Pipeline::Pipeline(transforms::Compose transforms, size_t first_step, int depth)
    : transforms_(std::move(transforms)),
      first_step_(first_step),
      values_(depth == 16 ? DType::u16 : DType::u8) {
  Stage stage;
  for (const transforms::Transform& transform : transforms_) {
    check_numbers(transform);
    if (const std::string_view reason = stage.enter(transform); !reason.empty()) {
      detail::refuse(
          fmt::format("transform {} cannot run: {}", first_step + values_done_.size(), reason));
    }
    values_done_.push_back(values_.size());
    std::visit(
        [this]<typename Step>(const Step& step) {
          if constexpr (changes_only_values<Step>) {
            values_.add(step);
          }
        },
        transform.step);
  }
  if (!values_.are_wide() || is_float(dtype())) {
    tables_ = {values_.table(1), values_.table(3)};
  }
}

Plan Pipeline::plan(Size picture, int channels, uint64_t seed, Json* draws) const {
  Plan plan(picture, channels);
  if (draws != nullptr) {
    *draws = std::vector(transforms_.size(), Json::object());
  }
  for (size_t k = 0; k < transforms_.size(); ++k) {
    Drawing drawing{plan, Chance(branch(seed, first_step_ + k)), values_done_[k],
                    draws == nullptr ? nullptr : &(*draws)[k]};
    draw(transforms_[k], drawing);
  }
  const bool erasures_suit = std::ranges::all_of(plan.erasures(), [&](const Erasure& erasure) {
    return std::cmp_less_equal(erasure.value.size(), plan.channels());
  });
  if (!values_.suit(plan.channels()) || !erasures_suit) {
    detail::refuse(fmt::format("the picture is gray, but {} has numbers for 3 channels",
                               erasures_suit ? "Normalize" : "RandomErasing"));
  }
  return plan;
}

Dims Pipeline::shape_of(const Plan& plan) const {
  return values_.size() > 0 ? Dims{plan.channels(), plan.height(), plan.width()}
                            : Dims{plan.height(), plan.width(), plan.channels()};
}

void Pipeline::run(const Plan& plan, Canvas& canvas, const Tensor& out) const {
  for (const Operation& operation : plan.operations()) {
    std::visit([&](const auto& each) { perform(each, canvas); }, operation);
  }
  const Tensor planes = values_.size() > 0 ? out : out.permute({2, 0, 1});
  emit(canvas.picture(), plan.flips(), tables_.at(plan.channels() / 3), planes, canvas);
  canvas.finish();
  for (const Erasure& erasure : plan.erasures()) {
    erase(erasure, planes);
  }
}

void Pipeline::run_wide(const Plan& plan, const Tensor& picture, const Schedule& schedule,
                        const Tensor& out) const {
  const Tensor samples = run_on_wide(plan, picture, schedule);
  const Tensor planes = values_.size() > 0 ? out : out.permute({2, 0, 1});
  if (is_float(dtype())) {
    look_up_wide(planes.view({plan.channels(), -1}),
                 samples.contiguous().view({plan.channels(), -1}), tables_.at(plan.channels() / 3));
  } else {
    planes.copy_(samples);
  }
  for (const Erasure& erasure : plan.erasures()) {
    erase(erasure, planes);
  }
}

Tensor Pipeline::run_on_mask(const Plan& plan, const ImageView& crop, Canvas& canvas) {
  canvas.start(crop);
  if (crop.channels == 2) {
    // The operations take one channel or three.
    const Tensor padded = detail::tensor_of(canvas.next(crop.width, crop.height, 3));
    padded.fill_(0).slice(2, 0, 2).copy_(detail::tensor_of(crop));
  }
  const auto fill_for = [&](uint8_t label) {
    const uint8_t high = crop.channels == 2 ? 0 : label;
    return Fill{label, high, high};
  };
  for (const Operation& operation : plan.operations()) {
    if (const auto* window = std::get_if<Window>(&operation)) {
      perform(Window{window->region, window->mode, fill_for(window->mask_fill)}, canvas);
    } else if (const auto* scale = std::get_if<Scale>(&operation)) {
      perform(Scale{scale->shape, Filter::pil_nearest}, canvas);
    } else if (const auto* warp = std::get_if<Warp>(&operation)) {
      perform(Warp{warp->matrix, false, fill_for(warp->mask_fill)}, canvas);
    } else if (const auto* flips = std::get_if<Flips>(&operation)) {
      perform(*flips, canvas);
    }
  }
  perform(plan.flips(), canvas);
  const Tensor mask =
      empty({plan.height(), plan.width()}, crop.channels == 2 ? DType::u16 : DType::u8);
  wrap(static_cast<uint8_t*>(mask.data_ptr()), {plan.height(), plan.width(), crop.channels})
      .copy_(detail::tensor_of(canvas.picture()).slice(2, 0, crop.channels));
  canvas.finish();
  return mask;
}

void Pipeline::erase(const Erasure& erasure, const Tensor& planes) const {
  const auto [left, top, width, height] = erasure.region;
  const Tensor box = planes.slice(1, top, top + height).slice(2, left, left + width);
  Chance chance(erasure.seed);
  std::pair<float, float> normals;
  bool has_second = false;
  for (int c = 0; c < box.size(0); ++c) {
    const auto finished = [&](double value) {
      return values_.finish(static_cast<float>(value), c, erasure.values_done);
    };
    const auto noise = [&] {
      has_second = !has_second;
      return finished(has_second ? (normals = chance.normals()).first : normals.second);
    };
    if (!erasure.value.empty()) {
      box[c].fill_(finished(erasure.value[c % erasure.value.size()]));
    } else if (box.dtype() == DType::f32) {
      fill_plane<float>(box[c], noise);
    } else {
      fill_plane<Half>(box[c], noise);
    }
  }
}

}  // namespace calotype::augment
