#include "runtime/compare/kernels/case.h"

#include <fmt/core.h>

#include <cmath>

#include "runtime/base/text.h"

namespace calotype::measure {
namespace {

double area_of(Size size) {
  return static_cast<double>(size.width) * static_cast<double>(size.height);
}

Size nearly_square(int64_t elements) {
  const auto side = static_cast<int64_t>(std::sqrt(elements));
  for (int64_t height = side; height > side / 2 && side - height < 1 << 16; --height) {
    if (elements % height == 0) {
      return {elements / height, height};
    }
  }
  return {(elements + side / 2) / side, side};
}

/// "gather f64", "resize u8 linear".
std::string kind_of(const Case& what) {
  const std::string kind = fmt::format("{} {}", name(what.kernel), name(what.dtype));
  return what.kernel == Kernel::resize
             ? fmt::format("{} {}{}", kind, name(what.filter),
                           std::array{"", " 2 channels", " rgb", " rgba"}.at(what.channels - 1))
             : kind;
}

Json shape_of(const Case& what) {
  const auto [width, height] = what.output;
  if (what.kernel == Kernel::gather) {
    return {
        {"rows", what.source.height}, {"columns", what.source.width}, {"pairs", what.elements()}};
  }
  if (what.kernel != Kernel::resize) {
    return {{"elements", what.elements()}};
  }
  Json shape = {{"source_width", what.source.width}, {"source_height", what.source.height}};
  if (what.pictures > 0) {
    shape = {{"images", what.pictures}, {"source_bytes", what.source.width}};
  }
  shape.update({{"width", width}, {"height", height}, {"filter", name(what.filter)}});
  if (what.channels > 1) {
    shape["channels"] = what.channels;
  }
  return shape;
}

}  // namespace

double Case::output_bytes() const {
  return area_of(output) *
         static_cast<double>(std::max<int64_t>(pictures, 1) * channels * size_of(dtype));
}

double Case::input_bytes() const {
  if (is_elementwise(kernel)) {
    return output_bytes() * info_of(kernel).inputs;
  }
  const double indices = rows ? static_cast<double>(output.height) : 2 * area_of(output);
  const auto depth = static_cast<double>(pictures > 0 ? 1 : channels);
  return area_of(source) * depth * size_of(dtype) + (kernel == Kernel::gather ? 8 * indices : 0);
}

double Case::traffic() const {
  const double unread =
      kernel == Kernel::gather ? area_of(source) * size_of(dtype) - output_bytes() : 0;
  return input_bytes() - unread + output_bytes();
}

std::string title_of(const Case& what) {
  const auto sides = [](Size size) { return fmt::format("{}x{}", size.width, size.height); };
  if (what.kernel == Kernel::resize) {
    return fmt::format("{}, {} to {}", kind_of(what),
                       what.pictures > 0 ? counted(what.pictures, "picture") : sides(what.source),
                       sides(what.output));
  }
  const std::string count =
      what.output.height == 1 ? readable_number(what.output.width) : sides(what.output);
  const std::string_view plural = what.output == Size{1, 1} ? "" : "s";
  if (what.kernel == Kernel::gather && !what.rows) {
    return fmt::format("{}, {} pair{} from {}", kind_of(what), count, plural, sides(what.source));
  }
  return fmt::format("{}, {} element{}", kind_of(what), count, plural);
}

Subject subject_of(const Case& what) {
  return {.kernel = std::string(name(what.kernel)),
          .dtype = std::string(name(what.dtype)),
          .series = kind_of(what),
          .title = title_of(what),
          .elements = what.elements(),
          .bytes = what.traffic(),
          .shape = shape_of(what),
          .filter = std::string(what.kernel == Kernel::resize ? name(what.filter) : ""),
          .pictures = what.pictures};
}

Case case_with(Kernel kernel, int64_t elements) {
  const DType dtype = info_of(kernel).usual_dtype;
  if (kernel == Kernel::resize) {
    const Size output = nearly_square(elements);
    return {kernel, dtype, output, {2 * output.width, (3 * output.height + 1) / 2}};
  }
  return {kernel, dtype, {elements, 1}, kernel == Kernel::gather ? Size{7000, 7000} : Size()};
}

}  // namespace calotype::measure
