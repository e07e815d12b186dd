#include "runtime/execute/transforms/transforms.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "calotype/core/error.h"

namespace calotype {
namespace {

const TransformKind& kind_of(const Json& description) {
  static const std::vector<TransformKind> kinds = transform_kinds();
  const auto wanted = description.at("kind").get<std::string>();
  const auto kind = std::ranges::find(kinds, wanted, &TransformKind::name);
  require_that(kind != kinds.end(), "Calotype has no transform " + wanted);
  return *kind;
}

TransformStep step_of(const Json& description, Chain& chain) {
  const TransformKind& kind = kind_of(description);
  chain.block_if((kind.traits & (moves_pixels | computes_pixels)) != 0 && chain.is_erased,
                 "it follows RandomErasing");
  chain.block_if_on_floats((kind.traits & computes_pixels) != 0);
  TransformStep step = kind.make(Members(description), chain);
  chain.is_tensor |= (kind.traits & makes_tensor) != 0;
  return step;
}

TransformStep random_apply_step(const Members& given, Chain& chain) {
  const double p = given.probability();
  const bool was_optional = std::exchange(chain.is_optional, true);
  std::vector<TransformStep> steps;
  for (const Json& description : given["transforms"]) {
    steps.push_back(step_of(description, chain));
  }
  chain.is_optional = was_optional;
  return [p, steps](Draws& draws) {
    if (!draws.toss(p)) {
      return;
    }
    Json records = Json::array();
    for (const TransformStep& step : steps) {
      Json record = Json::object();
      Draws inner{draws.plan, RandomStream(draws.random.bits()),
                  draws.record == nullptr ? nullptr : &record};
      step(inner);
      records.push_back(std::move(record));
    }
    draws.note("transforms", records);
  };
}

}  // namespace

std::vector<TransformKind> transform_kinds() {
  std::vector<TransformKind> kinds = {{"RandomApply", 0, random_apply_step}};
  for (const Family family : {crop_transforms(), color_transforms(), auto_augment_transforms(),
                              value_transforms(), own_transforms()}) {
    kinds.insert(kinds.end(), family.begin(), family.end());
  }
  return kinds;
}

TransformList::TransformList(const Json& descriptions, size_t first_step, DType samples)
    : first_step_(first_step),
      fixed_format_(std::make_shared<const OutputFormat>(Normaliser{samples}, 1, Layout::hwc)) {
  Chain chain{{samples}};
  for (const Json& description : descriptions) {
    if (fixed_steps_ == steps_.size() && (kind_of(description).traits & is_fixed) != 0) {
      ++fixed_steps_;
    }
    steps_.push_back(step_of(description, chain));
    if (!chain.obstacle.empty()) {
      detail::refuse(fmt::format("transform {} cannot run: {}", first_step + steps_.size() - 1,
                                 chain.obstacle));
    }
  }
  format_ = std::make_shared<const OutputFormat>(chain.normaliser, 3,
                                                 chain.is_tensor ? Layout::chw : Layout::hwc);
}

Plan TransformList::plan(Size picture, int channels, uint64_t seed, Json* record) const {
  Plan plan(picture, channels, format_);
  add_to(plan, seed, record);
  return plan;
}

void TransformList::add_to(Plan& plan, uint64_t seed, Json* record) const {
  add_steps(0, steps_.size(), plan, seed, record);
}

Plan TransformList::fixed_plan(Size picture, int channels) const {
  Plan plan(picture, channels, fixed_format_);
  add_steps(0, fixed_steps_, plan, 0, nullptr);
  return plan;
}

Plan TransformList::plan_after_fixed(Size picture, int channels, uint64_t seed,
                                     Json* record) const {
  Plan plan(picture, channels, format_);
  add_steps(fixed_steps_, steps_.size(), plan, seed, record);
  return plan;
}

void TransformList::add_steps(size_t first, size_t end, Plan& plan, uint64_t seed,
                              Json* record) const {
  if (record != nullptr) {
    *record = std::vector(steps_.size(), Json::object());
  }
  for (size_t k = first; k < end; ++k) {
    Draws draws{plan, RandomStream(branch(seed, first_step_ + k)),
                record == nullptr ? nullptr : &(*record)[k]};
    steps_[k](draws);
  }
}

std::string_view obstacle_for_last(const Json& descriptions) {
  Chain chain{.normaliser = {}, .knows_depth = false};
  for (const Json& description : descriptions) {
    chain.obstacle = {};
    step_of(description, chain);
  }
  return chain.obstacle;
}

}  // namespace calotype
