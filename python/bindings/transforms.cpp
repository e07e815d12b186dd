#include "python/bindings/transforms.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "python/bindings/call.h"
#include "runtime/augment/pipeline.h"
#include "runtime/augment/rules.h"
#include "runtime/options/values.h"

namespace calotype::python {
namespace {

using namespace transforms;

/// One member of a description, which converts to whatever type it initialises.
struct Member {
  nb::object value;

  template <typename Type>
  operator Type() const {  // NOLINT(misc-explicit-constructor): the conversion is its purpose
    if constexpr (std::same_as<Type, Size>) {
      const auto [width, height] = nb::cast<std::array<int64_t, 2>>(value);
      return {width, height};
    } else if constexpr (std::same_as<Type, Range>) {
      const auto [low, high] = nb::cast<std::array<double, 2>>(value);
      return {low, high};
    } else if constexpr (std::same_as<Type, Filter>) {
      return parse_filter(nb::cast<std::string>(value));
    } else if constexpr (std::same_as<Type, DType>) {
      return parse_dtype(nb::cast<std::string>(value));
    } else if constexpr (std::is_enum_v<Type>) {
      return static_cast<Type>(nb::cast<int>(value));
    } else {
      return nb::cast<Type>(value);
    }
  }
};

struct Description {
  nb::handle members;

  Member operator[](const char* name) const { return {members[name]}; }

  [[nodiscard]] std::optional<Range> range(const char* name) const {
    const Member member = (*this)[name];
    return member.value.is_none() ? std::nullopt : std::optional(member.operator Range());
  }
  [[nodiscard]] AugmentOptions augment_options() const {
    const Description& d = *this;
    return {d["bins"], d["bilinear"], d["fill"], d["version"], d["mask_fill"]};
  }
};

Transform transform_from(nb::handle description) {
  using D = const Description&;
  static const std::map<std::string_view, Transform (*)(D)> makers = {
      {"Resize",
       [](D d) -> Transform {
         return Resize{d["short_side"], d["max_size"], d["size"], d["filter"]};
       }},
      {"CenterCrop", [](D d) -> Transform { return CenterCrop{d["size"]}; }},
      {"RandomResizedCrop",
       [](D d) -> Transform {
         return RandomResizedCrop{d["size"], d["scale"], d["ratio"], d["filter"]};
       }},
      {"RandomCrop",
       [](D d) -> Transform {
         return RandomCrop{d["size"],         d["padding"], d["pad_if_needed"], d["fill"],
                           d["padding_mode"], d["version"], d["mask_fill"]};
       }},
      {"RandomHorizontalFlip", [](D d) -> Transform { return RandomHorizontalFlip{d["p"]}; }},
      {"RandomVerticalFlip", [](D d) -> Transform { return RandomVerticalFlip{d["p"]}; }},
      {"Grayscale", [](D d) -> Transform { return Grayscale{d["channels"]}; }},
      {"RandomGrayscale", [](D d) -> Transform { return RandomGrayscale{d["p"]}; }},
      {"ColorJitter",
       [](D d) -> Transform {
         return ColorJitter{d.range("brightness"), d.range("contrast"), d.range("saturation"),
                            d.range("hue")};
       }},
      {"RandAugment",
       [](D d) -> Transform {
         return RandAugment{d["operations"], d["magnitude"], d.augment_options()};
       }},
      {"TrivialAugmentWide",
       [](D d) -> Transform { return TrivialAugmentWide{d.augment_options()}; }},
      {"ToImage", [](D /*d*/) -> Transform { return ToImage{}; }},
      {"ToTensor", [](D /*d*/) -> Transform { return ToTensor{}; }},
      {"ToDtype", [](D d) -> Transform { return ToDtype{d["dtype"], d["scale"]}; }},
      {"Normalize", [](D d) -> Transform { return Normalize{d["mean"], d["std"]}; }},
      {"RandomErasing",
       [](D d) -> Transform { return RandomErasing{d["p"], d["scale"], d["ratio"], d["value"]}; }},
      {"RandomApply",
       [](D d) -> Transform {
         return RandomApply{transforms_from(d["transforms"].value), d["p"]};
       }},
  };
  return makers.at(nb::cast<std::string>(description["kind"]))({description});
}

/// Returns the result, and the draws as JSON.
nb::tuple run_pipeline_on(const augment::Pipeline& pipeline, nb::handle array, uint64_t seed) {
  const Tensor pixels = tensor_from(array).contiguous();
  const ImageView picture{pixels.data<const uint8_t>(), static_cast<int>(pixels.size(1)),
                          static_cast<int>(pixels.size(0)), static_cast<int>(pixels.size(2))};
  if (pixels.numel() == 0 || (picture.channels != 1 && picture.channels != 3)) {
    detail::refuse("transforms take a gray or RGB picture, not the shape " +
                   to_string(pixels.shape()));
  }
  Json draws;
  const Tensor out = made_without_gil([&] {
    const augment::Plan plan =
        pipeline.plan({picture.width, picture.height}, picture.channels, seed, &draws);
    const Tensor made = empty(pipeline.shape_of(plan), pipeline.dtype());
    augment::Canvas canvas(widest_isa());
    canvas.start(part_of(picture, plan.source()));
    pipeline.run(plan, canvas, made);
    return made;
  });
  return nb::make_tuple(out, dump_json(draws));
}

/// Why the last transform cannot run natively after the others; empty if it can.
std::string obstacle_for_last(nb::handle descriptions) {
  augment::Stage stage;
  std::string reason;
  for (const Transform& transform : transforms_from(descriptions)) {
    augment::check_numbers(transform);
    reason = stage.enter(transform);
  }
  return reason;
}

}  // namespace

Compose transforms_from(nb::handle descriptions) {
  Compose all;
  for (const nb::handle description : descriptions) {
    all.push_back(transform_from(description));
  }
  return all;
}

void add_transforms(nb::module_& module) {
  module.def("obstacle_for_last", obstacle_for_last);
  nb::class_<augment::Pipeline>(module, "Pipeline")
      .def("__init__",
           [](augment::Pipeline* self, nb::handle descriptions, size_t first_step) {
             new (self) augment::Pipeline(transforms_from(descriptions), first_step);
           })
      .def("run", run_pipeline_on);
}

}  // namespace calotype::python
