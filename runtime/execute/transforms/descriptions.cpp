// Describes C++'s transforms, as calotype/_training/descriptions.py does Python's.

#include "runtime/execute/transforms/transforms.h"

namespace calotype {
namespace transforms {
namespace {

Json ends_of(const std::optional<Range>& range) {
  return range ? Json{range->low, range->high} : Json();
}

/// `members` and the step's kind, and whichever of the usual members it has.
template <typename Step>
Json described(const char* kind, const Step& step, Json members = Json::object()) {
  members["kind"] = kind;
  if constexpr (requires { step.size; }) {
    members["size"] = {step.size.width, step.size.height};
  }
  if constexpr (requires { step.filter; }) {
    members["filter"] = name(step.filter);
  }
  if constexpr (requires { step.p; }) {
    members["p"] = step.p;
  }
  if constexpr (requires { step.ratio; }) {
    members.update({{"scale", ends_of(step.scale)}, {"ratio", ends_of(step.ratio)}});
  }
  if constexpr (requires { step.padding; }) {
    members.update({{"padding", step.padding}, {"padding_mode", step.padding_mode}});
  }
  if constexpr (requires { step.fill; }) {
    members.update({{"fill", step.fill}, {"mask_fill", step.mask_fill}});
  }
  if constexpr (requires { step.version; }) {
    members["version"] = step.version;
  }
  if constexpr (requires { step.options; }) {
    members.update(described(kind, step.options,
                             {{"bins", step.options.bins}, {"bilinear", step.options.bilinear}}));
  }
  return members;
}

struct Describer {
  Json operator()(const Resize& step) const {
    return described("Resize", step,
                     {{"short_side", step.short_side}, {"max_size", step.max_size}});
  }
  Json operator()(const Letterbox& step) const {
    return described("Letterbox", step,
                     {{"pad_value", step.pad_value}, {"mask_fill", step.mask_fill}});
  }
  Json operator()(const CenterCrop& step) const { return described("CenterCrop", step); }
  Json operator()(const RandomResizedCrop& step) const {
    return described("RandomResizedCrop", step);
  }
  Json operator()(const Pad& step) const { return described("Pad", step); }
  Json operator()(const RandomCrop& step) const {
    return described("RandomCrop", step, {{"pad_if_needed", step.pad_if_needed}});
  }
  Json operator()(RandomHorizontalFlip step) const {
    return described("RandomHorizontalFlip", step);
  }
  Json operator()(RandomVerticalFlip step) const { return described("RandomVerticalFlip", step); }
  Json operator()(Grayscale step) const {
    return described("Grayscale", step, {{"channels", step.channels}});
  }
  Json operator()(RandomGrayscale step) const { return described("RandomGrayscale", step); }
  Json operator()(const ColorJitter& step) const {
    return described("ColorJitter", step,
                     {{"brightness", ends_of(step.brightness)},
                      {"contrast", ends_of(step.contrast)},
                      {"saturation", ends_of(step.saturation)},
                      {"hue", ends_of(step.hue)}});
  }
  Json operator()(const RandAugment& step) const {
    return described("RandAugment", step,
                     {{"operations", step.operations}, {"magnitude", step.magnitude}});
  }
  Json operator()(const TrivialAugmentWide& step) const {
    return described("TrivialAugmentWide", step);
  }
  Json operator()(ToImage step) const { return described("ToImage", step); }
  Json operator()(ToTensor step) const { return described("ToTensor", step); }
  Json operator()(ToDtype step) const {
    return described("ToDtype", step, {{"dtype", name(step.dtype)}, {"scale", step.scale}});
  }
  Json operator()(const Normalize& step) const {
    return described("Normalize", step, {{"mean", step.mean}, {"std", step.std}});
  }
  Json operator()(const RandomErasing& step) const {
    return described("RandomErasing", step, {{"value", step.value}});
  }
  Json operator()(const RandomApply& step) const {
    return described("RandomApply", step, {{"transforms", descriptions_of(step.transforms)}});
  }
};

}  // namespace
}  // namespace transforms

Json descriptions_of(const transforms::Compose& list) {
  Json descriptions = Json::array();
  for (const transforms::Transform& transform : list) {
    descriptions.push_back(std::visit(transforms::Describer(), transform.step));
  }
  return descriptions;
}

}  // namespace calotype
