// Plans and transforms, for pictures that Python hands over one at a time.

#include "runtime/execute/transforms/transforms.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "calotype/tensor/factories.h"
#include "python/bindings/call.h"
#include "runtime/base/text.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/transforms/colors.h"
#include "runtime/plan/option_values.h"

namespace calotype::python {
namespace {

using Levels = std::array<uint16_t, 3>;

/// A plan, and the picture's size that it is for.
struct SizedPlan {
  Size picture;
  Plan plan;
};

/// `array` is (H, W, C) bytes.
Tensor run_plan(const SizedPlan& sized, nb::handle array) {
  const Tensor pixels = tensor_from(array).contiguous();
  const Plan& plan = sized.plan;
  if (pixels.dtype() != DType::u8 ||
      pixels.shape() != Dims{sized.picture.height, sized.picture.width, plan.source_channels()}) {
    detail::refuse("the plan is not for a picture of the shape " + to_string(pixels.shape()));
  }
  return made_without_gil([&] {
    const Tensor made = empty(plan.shape(), plan.format().normaliser.dtype());
    Workspace workspace({ScheduleKind::simd});
    execute(plan, Pixels::of(pixels), workspace, made);
    return made;
  });
}

Size checked_picture(int height, int width, int channels) {
  if (std::min(width, height) < 1 || (channels != 1 && channels != 3)) {
    detail::refuse("transforms take a gray or RGB picture, not the shape " +
                   to_string(Dims{height, width, channels}));
  }
  return {width, height};
}

void add_plan(const nb::module_& module) {
  nb::class_<SizedPlan>(module, "Plan")
      .def("__init__",
           [](SizedPlan* self, int height, int width, int channels) {
             const Size size = checked_picture(height, width, channels);
             new (self) SizedPlan{size, Plan(size, channels)};
           })
      .def("copy", [](const SizedPlan& self) { return self; })
      .def("size",
           [](const SizedPlan& self) { return std::pair(self.plan.width(), self.plan.height()); })
      .def("crop", [](SizedPlan& self, int left, int top, int width, int height,
                      const Levels& fill) { self.plan.crop({{left, top, width, height}, {fill}}); })
      .def("resize",
           [](SizedPlan& self, int width, int height, std::string_view filter) {
             self.plan.resize({width, height}, parse_filter(filter));
           })
      .def("mirror", [](SizedPlan& self) { self.plan.mirror(); })
      .def("turn_upside_down", [](SizedPlan& self) { self.plan.turn_upside_down(); })
      .def("warp", [](SizedPlan& self, const std::array<double, 6>& matrix, bool bilinear,
                      const Levels& fill) { self.plan.warp({matrix, bilinear, {fill}}); })
      .def("make_gray",
           [](SizedPlan& self, bool keeps_channels) {
             self.plan.make_gray(keeps_channels ? self.plan.channels() : 1);
           })
      .def("change_color",
           [](SizedPlan& self, std::string_view name, double amount) {
             const size_t change = position_of(name, color_change_names, "change of colour");
             change_color(self.plan, static_cast<ColorChange>(change), amount);
           })
      .def("run", run_plan);
}

}  // namespace

Json json_from(nb::handle value) {
  if (value.is_none()) {
    return {};
  }
  if (nb::isinstance<nb::bool_>(value)) {
    return nb::cast<bool>(value);
  }
  if (nb::isinstance<nb::str>(value)) {
    return nb::cast<std::string>(value);
  }
  if (nb::isinstance<nb::dict>(value)) {
    Json members = Json::object();
    for (const auto [name, member] : nb::borrow<nb::dict>(value)) {
      members[nb::cast<std::string>(name)] = json_from(member);
    }
    return members;
  }
  if (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value)) {
    Json items = Json::array();
    for (const nb::handle item : value) {
      items.push_back(json_from(item));
    }
    return items;
  }
  int64_t whole = 0;
  return nb::try_cast(value, whole) ? Json(whole) : Json(nb::cast<double>(value));
}

void add_transforms(nb::module_& module) {
  add_plan(module);
  nb::class_<TransformList>(module, "TransformList")
      .def("__init__",
           [](TransformList* self, nb::handle descriptions, size_t first_step) {
             new (self) TransformList(json_from(descriptions), first_step);
           })
      .def("plan", [](const TransformList& list, const std::array<int, 3>& shape, uint64_t seed) {
        const Size size = checked_picture(shape[0], shape[1], shape[2]);
        Json draws;
        const SizedPlan sized{size, list.plan(size, shape[2], seed, &draws)};
        return std::pair(sized, dump_json(draws));
      });
  module.def("obstacle_for_last",
             [](nb::handle descriptions) { return obstacle_for_last(json_from(descriptions)); });
  module.def("transform_traits", [] {
    nb::dict traits;
    for (const TransformKind& kind : transform_kinds()) {
      traits[nb::cast(kind.name)] = kind.traits;
    }
    return traits;
  });
  nb::enum_<Trait>(module, "Trait", nb::is_arithmetic())
      .value("moves_pixels", moves_pixels)
      .value("computes_pixels", computes_pixels)
      .value("makes_tensor", makes_tensor)
      .value("needs_tensor", needs_tensor);
}

}  // namespace calotype::python
