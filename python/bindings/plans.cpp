// Plans that Python makes step by step, and runs on one picture.

#include "python/bindings/plans.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include <cstring>

#include "python/bindings/call.h"
#include "runtime/base/text.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/picture_reader.h"
#include "runtime/execute/transforms/blur.h"
#include "runtime/execute/transforms/colors.h"
#include "runtime/plan/option_values.h"

namespace calotype::python {
namespace {

using namespace nb::literals;

using Levels = std::array<uint8_t, 3>;

Background background_in(const Levels& fill) {
  return {{fill[0], fill[1], fill[2]}};
}

std::span<const uint8_t> span_of(const nb::bytes& bytes) {
  return {static_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

/// A thread keeps its buffers from one picture to the next.
struct Tools {
  MemoryBudget budget{decoding_budget};
  PictureReader reader{
      {{.luma = Luma::pillow, .apply_exif = false, .color = Color::rgb, .alpha = Alpha::drop}},
      budget};
  Workspace workspace{{ScheduleKind::simd}};
};

Tools& own_tools() {
  thread_local Tools tools;
  return tools;
}

/// `picture` is (H, W, C) bytes, or an encoded file.
void run_into(const SizedPlan& sized, nb::handle picture, const Tensor& out) {
  const auto use = [&](const Plan& plan, const Pixels& pixels) {
    if (Size{pixels.width, pixels.height} != sized.picture) {
      detail::refuse("the plan is not for a picture of the shape " +
                     to_string(pixels.tensor().shape()));
    }
    execute(plan, pixels, own_tools().workspace, out);
  };
  PictureReader& reader = own_tools().reader;
  const auto decode = [&](std::span<const uint8_t> bytes, bool is_known_whole) {
    MemorySource file(bytes);
    const auto planner = [&](Size size) {
      return size == sized.picture ? sized.plan : Plan(size, 3);
    };
    run_without_gil([&] { reader.read(file, planner, use, is_known_whole); });
  };
  if (nb::isinstance<nb::bytes>(picture)) {
    decode(span_of(nb::borrow<nb::bytes>(picture)), false);
    return;
  }
  if (nb::isinstance<ReadFile>(picture)) {
    auto& file = nb::cast<ReadFile&>(picture);
    const StageTimes before = reader.times();
    decode(file.bytes, file.is_known_whole);
    file.has_remark |= (reader.remarks() & worth_a_warning) != 0;
    file.times.decoding += reader.times().decoding - before.decoding;
    file.times.resizing += reader.times().resizing - before.resizing;
    return;
  }
  const Tensor pixels = tensor_from(picture).contiguous();
  if (pixels.dtype() != DType::u8 || pixels.dim() != 3 ||
      pixels.size(2) != sized.plan.source_channels()) {
    detail::refuse("the plan is not for a picture of the shape " + to_string(pixels.shape()));
  }
  run_without_gil([&] { use(sized.plan, Pixels::of(pixels)); });
}

Tensor run_plan(const SizedPlan& sized, nb::handle picture) {
  const Tensor made = empty(sized.plan.shape(), sized.plan.format().normaliser.dtype());
  run_into(sized, picture, made);
  return made;
}

/// `table` has each channel's 256 values, or is None for bytes as they are.
void write_plan(SizedPlan sized, nb::handle picture, nb::handle array, nb::handle table,
                bool is_planar) {
  OutputFormat format({}, 1, is_planar ? Layout::chw : Layout::hwc);
  format.table = table.is_none() ? format.table : tensor_from(table).contiguous();
  sized.plan.write_as(std::make_shared<const OutputFormat>(format));
  const Tensor out = tensor_from(array);
  if (out.shape() != sized.plan.shape() || !out.is_contiguous() || !out.is_writable() ||
      out.dtype() != (table.is_none() ? DType::u8 : format.table.dtype()) ||
      (!table.is_none() && format.table.shape() != Dims{sized.plan.channels(), 256})) {
    detail::refuse("the output or the table does not fit the plan");
  }
  run_into(sized, picture, out);
}

/// For the files whose pixels are Pillow's whatever they hold.
std::optional<std::pair<int, int>> size_of_plain_file(const nb::bytes& bytes) {
  if (const Format format = format_of(span_of(bytes));
      format != Format::jpeg && format != Format::png) {
    return std::nullopt;
  }
  MemorySource file(span_of(bytes));
  ByteReader reader(file, ByteReader::header_chunk);
  const ImageHeader header = open_image(reader, Luma::pillow, Wanted::color)->header();
  return header.bit_depth > 8 ? std::nullopt
                              : std::optional(std::pair(header.width, header.height));
}

}  // namespace

Size checked_picture(int height, int width, int channels) {
  if (std::min(width, height) < 1 || (channels != 1 && channels != 3)) {
    detail::refuse("transforms take a gray or RGB picture, not the shape " +
                   to_string(Dims{height, width, channels}));
  }
  return {width, height};
}

void add_plans(nb::module_& module) {
  module.def("size_of_plain_file", size_of_plain_file);
  nb::class_<SizedPlan>(module, "Plan")
      .def("__init__",
           [](SizedPlan* self, int height, int width, int channels) {
             const Size size = checked_picture(height, width, channels);
             new (self) SizedPlan{size, Plan(size, channels)};
           })
      .def("copy", [](const SizedPlan& self) { return self; })
      .def("size",
           [](const SizedPlan& self) { return std::pair(self.plan.width(), self.plan.height()); })
      .def("channels", [](const SizedPlan& self) { return self.plan.channels(); })
      .def("crop",
           [](SizedPlan& self, int left, int top, int width, int height, const Levels& fill) {
             self.plan.crop({{left, top, width, height}, background_in(fill)});
           })
      .def("resize",
           [](SizedPlan& self, int width, int height, std::string_view filter) {
             self.plan.resize({width, height}, parse_filter(filter));
           })
      .def("mirror", [](SizedPlan& self) { self.plan.mirror(); })
      .def("turn_upside_down", [](SizedPlan& self) { self.plan.turn_upside_down(); })
      .def("warp",
           [](SizedPlan& self, const std::array<double, 6>& matrix, std::string_view name,
              const Levels& fill) {
             const auto sampling = static_cast<Sampling>(position_of(name, sampling_names, "warp"));
             self.plan.warp({matrix, sampling, background_in(fill)});
           })
      .def("make_gray",
           [](SizedPlan& self, int channels) { self.plan.make_gray(channels == 1 ? 1 : 3); })
      .def("change_color",
           [](SizedPlan& self, std::string_view name, double amount) {
             const size_t change = position_of(name, color_change_names, "change of colour");
             change_color(self.plan, static_cast<ColorChange>(change), amount);
           })
      .def("look_up",
           [](SizedPlan& self, const nb::bytes& bytes) {
             ByteTable table{};
             std::memcpy(table.data(), bytes.data(), std::min(bytes.size(), table.size()));
             look_up(self.plan, table);
           })
      .def("blur", [](SizedPlan& self, float deviation) { blur(self.plan, deviation); })
      .def("run", run_plan)
      .def("write", write_plan, "picture"_a, "out"_a, "table"_a.none(), "is_planar"_a);
}

}  // namespace calotype::python
