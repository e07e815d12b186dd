#include <fmt/core.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "calotype/calotype.h"
#include "python/bindings/call.h"
#include "runtime/compute/tensor/overlap.h"
#include "runtime/execute/blob.h"
#include "runtime/kernels/gather_steps.h"
#include "runtime/kernels/resize/run.h"
#include "runtime/plan/option_values.h"

// Python's gather, square, average and resize.
namespace calotype::python {
namespace {

using namespace nb::literals;
using Name = std::optional<std::string_view>;
using Sides = std::array<int64_t, 2>;

Schedule schedule_from(const Name& name) {
  return name ? parse_schedule(*name) : Schedule();
}

/// As in NumPy, an input may overlap the output in any way.
Tensor apart_from(const Tensor& out, const Tensor& input) {
  return detail::overlaps(out, input) ? input.clone() : input;
}

/// Calls `kernel` with the inputs. It refuses a partial overlap before it writes, and then gets
/// copies: looking first would cost every small call a tenth more.
template <typename Kernel, typename... Inputs>
void allowing_overlap(const Tensor& out, const Kernel& kernel, const Inputs&... inputs) {
  try {
    kernel(inputs...);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument || !(detail::overlaps(out, inputs) || ...)) {
      throw;
    }
    kernel(apart_from(out, inputs)...);
  }
}

nb::object call_square(nb::handle array, nb::handle output, const Name& name) {
  Call call(array);
  const Tensor x = call.input(array);
  const std::optional<Tensor> out =
      output.is_none() ? call.new_torch_result(x.dtype()) : call.output(output);
  const Schedule schedule = schedule_from(name);
  if (!out) {
    return call.finish(sized_for(x, [&] { return square(x, schedule); }));
  }
  sized_for(x, [&] {
    allowing_overlap(*out, [&](const Tensor& input) { square_out(*out, input, schedule); }, x);
    return true;
  });
  return call.finish(*out);
}

nb::object call_average(nb::handle first, nb::handle second, nb::handle output, const Name& name) {
  Call call(first);
  const Tensor a = call.input(first);
  const Tensor b = call.input(second);
  const std::optional<Tensor> out =
      output.is_none() ? call.new_torch_result(a.dtype()) : call.output(output);
  const Schedule schedule = schedule_from(name);
  if (!out) {
    return call.finish(sized_for(a, [&] { return average(a, b, schedule); }));
  }
  sized_for(a, [&] {
    allowing_overlap(
        *out, [&](const auto&... inputs) { average_out(*out, inputs..., schedule); }, a, b);
    return true;
  });
  return call.finish(*out);
}

nb::object call_gather(nb::handle array, nb::handle rows, nb::handle columns, nb::handle output,
                       const Name& name) {
  Call call(array);
  const Tensor a = call.input(array);
  const Tensor i = call.indices(rows, a.device());
  const std::optional<Tensor> j =
      columns.is_none() ? std::nullopt : std::optional(call.indices(columns, a.device()));
  const std::optional<Tensor> out = call.output(output);
  const Schedule schedule = schedule_from(name);
  const std::array both = {detail::Named{"i", &i}, detail::Named{"j", j ? &*j : &i}};
  const std::span indices = std::span(both).first(j ? 2 : 1);
  const Tensor made =
      out ? Tensor() : call.new_result(a.dtype(), detail::gathered_shape(a, indices), a.device());
  run_without_gil([&] {
    if (!out) {
      detail::gather_into_new(made, a, indices, schedule);
      return;
    }
    const auto apart = [&](const Tensor& input) { return apart_from(*out, input); };
    j ? gather_out(*out, apart(a), apart(i), apart(*j), schedule)
      : gather_out(*out, apart(a), apart(i), schedule);
  });
  return call.finish(made);
}

nb::object call_resize(nb::handle array, Sides sides, std::string_view filter, nb::handle output,
                       const Name& name, bool premultiply) {
  Call call(array);
  const Tensor images = call.input(array);
  const std::optional<Tensor> out = call.output(output);
  const ResizeOptions options{
      .filter = parse_filter(filter), .schedule = schedule_from(name), .premultiply = premultiply};
  const Dims shape = detail::resized_shape(images, {sides[0], sides[1]});
  const Tensor made = out ? *out : call.new_result(images.dtype(), shape, images.device());
  if (made.shape() != shape) {
    detail::check_output("resize", made, shape, images.dtype());
  }
  sized_for(made.numel() > images.numel() ? made : images, [&] {
    allowing_overlap(
        made, [&](const Tensor& input) { resize_channels_out(made, input, options); }, images);
    return true;
  });
  return call.finish(made);
}

nb::object call_blob(nb::handle lead, const nb::list& arrays, double scale,
                     std::optional<Sides> sides, std::array<double, 4> mean, bool swap_rb,
                     bool crop, const Name& name) {
  Call call(lead);
  std::vector<Tensor> images;
  for (const nb::handle array : arrays) {
    images.push_back(call.input(array));
  }
  const std::optional<Size> size =
      sides ? std::optional(Size{(*sides)[0], (*sides)[1]}) : std::nullopt;
  const BlobOptions options{scale, size, mean, swap_rb, crop, schedule_from(name)};
  const Dims shape = detail::blob_shape(images, options);
  const Tensor out = call.new_result(DType::f32, shape, images[0].device());
  run_without_gil([&] { detail::blob_into(out, images, options); });
  return call.finish(out);
}

/// For each variant of "cuda" or "opencl", by a name such as "gather-u8-rows".
nb::dict gpu_launches(std::string_view schedule) {
  nb::dict launches;
  for (const Variant& each : variants()) {
    if (each.schedule == parse_schedule(schedule).kind) {
      launches[fmt::format("{}-{}-{}", each.kernel, each.dtype, each.method).c_str()] =
          detail::launches_of(each).load();
    }
  }
  return launches;
}

}  // namespace

void add_kernels(nb::module_& module) {
  module.def("gpu_launches", gpu_launches);
  const auto out = "out"_a = nb::none();
  const auto schedule = "schedule"_a = nb::none();
  module.def("square", call_square, "x"_a.none(), out, nb::kw_only(), schedule,
             "x * x, as NumPy: integers wrap. out=x squares in place.");
  module.def(
      "average", call_average, "a"_a.none(), "b"_a.none(), out, nb::kw_only(), schedule,
      "(a + b) / 2 for arrays of one shape and type. Integers round down, and never overflow.");
  module.def("gather", call_gather, "a"_a.none(), "i"_a.none(), "j"_a = nb::none(), out,
             nb::kw_only(), schedule,
             "NumPy's a[i, j], or a[i]. An index out of range raises before anything is written.");
  module.def("resize", call_resize, "image"_a.none(), "size"_a, "filter"_a, out, schedule,
             "premultiply"_a = false);
  module.def("blob", call_blob, "lead"_a.none(), "images"_a, "scale"_a, "size"_a.none(), "mean"_a,
             "swap_rb"_a, "crop"_a, schedule);
}

}  // namespace calotype::python
