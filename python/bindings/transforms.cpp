// Lists of transforms, for pictures that Python hands over one at a time.

#include "runtime/execute/transforms/transforms.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "python/bindings/common.h"
#include "python/bindings/plans.h"

namespace calotype::python {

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
  nb::class_<TransformList>(module, "TransformList")
      .def("__init__",
           [](TransformList* self, nb::handle descriptions, size_t first_step) {
             new (self) TransformList(json_from(descriptions), first_step);
           })
      .def("add_to", [](const TransformList& list, SizedPlan& sized,
                        uint64_t seed) { list.add_to(sized.plan, seed); })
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
