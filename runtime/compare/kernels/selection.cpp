#include "runtime/compare/kernels/selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/kernels/operands.h"

namespace calotype::measure {
namespace {

template <typename Item>
std::vector<Item> or_else(const std::vector<Item>& given, const std::vector<Item>& usual) {
  std::vector<Item> distinct;
  for (const Item& item : given.empty() ? usual : given) {
    if (std::ranges::count(distinct, item) == 0) {
      distinct.push_back(item);
    }
  }
  return distinct;
}

bool takes(Kernel kernel, DType dtype, const Request& request) {
  if (kernel == Kernel::resize) {
    // The wider types are timed on noise, and only for whoever names the resize.
    const bool may_be_wide = request.images.empty() && !request.kernels.empty();
    return dtype == DType::u8 || (may_be_wide && (dtype == DType::u16 || dtype == DType::f32));
  }
  return kernel == Kernel::gather || (dtype != DType::boolean && dtype != DType::f16);
}

std::vector<DType> dtypes_for(Kernel kernel, const Request& request) {
  std::vector<DType> dtypes = or_else(request.dtypes, {case_with(kernel, 1).dtype});
  const size_t dropped =
      std::erase_if(dtypes, [&](DType dtype) { return !takes(kernel, dtype, request); });
  // Kernels that nobody named just sit out.
  if (dropped > 0 && (!request.kernels.empty() || !request.images.empty())) {
    std::vector<std::string_view> valid;
    for (size_t k = 0; k < dtype_count; ++k) {
      if (takes(kernel, static_cast<DType>(k), request)) {
        valid.push_back(name(static_cast<DType>(k)));
      }
    }
    throw OptionError(
        fmt::format("<dtype>: {} takes only {}", name(kernel), fmt::join(valid, ", ")));
  }
  return dtypes;
}

std::vector<Filter> filters_for(Kernel kernel, const Request& request) {
  if (kernel != Kernel::resize) {
    return {Filter::linear};
  }
  std::vector<Filter> usual(request.images.empty() ? 1 : filter_names.size());
  for (size_t k = 0; k < usual.size(); ++k) {
    usual[k] = static_cast<Filter>(k);
  }
  return or_else(request.filters, usual);
}

std::vector<Extent> standard_sizes(Kernel kernel, const Request& request) {
  std::vector<Extent> sizes;
  for (const int64_t elements : info_of(kernel).standard_sizes) {
    const auto [width, height] = case_with(kernel, elements).output;
    sizes.push_back(kernel == Kernel::resize ? Extent{width, height} : Extent{elements});
    // Whoever describes a resize gets that one alone.
    if (kernel == Kernel::resize && request.filters.empty() && !request.source &&
        request.images.empty()) {
      sizes.push_back({width, height, 3});
    }
  }
  return sizes;
}

Case case_of(Kernel kernel, const Extent& extent, const Request& request) {
  const bool is_count = extent.size() == 1;
  Case what = case_with(kernel, is_count ? extent[0] : info_of(kernel).standard_sizes[0]);
  if (!is_count || !request.images.empty()) {
    what.output = {extent[0], extent[is_count ? 0 : 1]};
  }
  if (extent.size() > 2) {
    what.channels = extent[2];
    if (kernel != Kernel::resize || extent.size() > 3 ||
        extent[2] > (request.images.empty() ? 4 : 3) ||
        (extent[2] == 2 && !request.images.empty())) {
      throw OptionError(
          "<size> has a third side only for resize: 1 to 4 channels, or for <images> 1 or 3");
    }
  }
  if (kernel == Kernel::gather || kernel == Kernel::resize) {
    what.source = request.source.value_or(what.source);
  }
  return what;
}

std::vector<Case> cases_of_each_size(Kernel kernel, const Request& request) {
  std::vector<Case> cases;
  for (const Extent& size :
       request.sizes.empty() ? standard_sizes(kernel, request) : request.sizes) {
    cases.push_back(case_of(kernel, size, request));
  }
  if (!request.is_sweep) {
    return or_else(cases, {});
  }
  // A resize's sizes are rounded, which may swap two or make them the same.
  std::ranges::sort(cases, {}, &Case::elements);
  cases.erase(std::ranges::unique(cases, {}, &Case::elements).begin(), cases.end());
  return cases;
}

void check_options_apply(const Request& request, const std::vector<Kernel>& kernels) {
  const auto has = [&](Kernel kernel) { return std::ranges::count(kernels, kernel) > 0; };
  if (!request.filters.empty() && !has(Kernel::resize)) {
    throw OptionError("<filter> is for resize, on u8");
  }
  if (request.source && !has(Kernel::resize) && !has(Kernel::gather)) {
    throw OptionError("<source> is for gather and resize");
  }
  if (!request.images.empty() && kernels != std::vector{Kernel::resize}) {
    throw OptionError("<images> is for resize alone");
  }
  if (!request.images.empty() && (request.is_sweep || request.source)) {
    throw OptionError("<images> goes with neither <sweep> nor <source>");
  }
}

/// What the reference keeps as doubles: each output's taps, and on each thread the rows under one.
double reference_scratch(const Case& what) {
  if (what.kernel != Kernel::resize) {
    return 0;
  }
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  // Of the user's pictures, only the bytes are known here.
  const Size source = what.pictures > 0 ? what.output : what.source;
  const bool widens = what.filter == Filter::area || what.filter > Filter::pil_nearest;
  const auto taps = [&](int64_t from, int64_t to) {
    return std::max(8.0, widens ? 6 * real(from) / real(to) : 0);
  };
  const auto [width, height] = what.output;
  const double rows = std::min(taps(source.height, height), real(source.height));
  return 16 * (real(width) * taps(source.width, width) +
               real(height) * taps(source.height, height)) +
         8.0 * threads() * (rows * real(width) + real(source.width));
}

/// On a GPU that is really the CPU, the copies take the host's memory too.
bool shares_host_memory(const Schedule& schedule) {
  const Device device = device_for(schedule.kind);
  return !device.is_cpu() && detail::gpu_of(device).info().is_cpu;
}

}  // namespace

std::vector<Case> select_cases(const Request& request) {
  std::vector<Kernel> kernels(request.kernels.size());
  std::ranges::transform(request.kernels, kernels.begin(), parse_kernel);
  kernels = or_else(kernels, request.images.empty() ? all_kernels() : std::vector{Kernel::resize});
  std::erase_if(kernels, [&](Kernel kernel) { return dtypes_for(kernel, request).empty(); });
  check_options_apply(request, kernels);
  std::vector<Case> cases;
  for (const Kernel kernel : kernels) {
    for (const DType dtype : dtypes_for(kernel, request)) {
      for (const Filter filter : filters_for(kernel, request)) {
        for (Case what : cases_of_each_size(kernel, request)) {
          what.dtype = dtype;
          what.filter = filter;
          cases.push_back(what);
        }
      }
    }
  }
  return cases;
}

Schedules schedules_for(std::span<const Case> cases, std::span<const std::string> asked) {
  std::vector<Variant> built;
  std::ranges::copy_if(variants(), std::back_inserter(built), [&](const Variant& variant) {
    return std::ranges::any_of(
        cases, [&](const Case& what) { return name(what.kernel) == variant.kernel; });
  });
  // An error names the first row's kernel.
  std::ranges::partition(
      built, [&](const Variant& variant) { return variant.kernel == name(cases[0].kernel); });
  Schedules candidates;
  for (const std::string& text : asked) {
    const Schedule schedule = parse_schedule(text);
    if (schedule.kind == ScheduleKind::automatic && schedule.isa) {
      throw OptionError("<schedule>: compare takes auto without an instruction set");
    }
    const Variant& variant = choose_variant(
        built, pick_by_rule(0, detail::place(built[0].kernel, {}, schedule).schedule));
    candidates.schedules.push_back(schedule.kind == ScheduleKind::automatic ? schedule
                                                                            : schedule_of(variant));
  }
  if (!asked.empty()) {
    return {or_else(candidates.schedules, {}), {}};
  }
  std::ranges::sort(built, {},
                    [](const Variant& each) { return std::pair(each.schedule, each.isa); });
  for (const Variant& variant : built) {
    const Schedule schedule = schedule_of(variant);
    if (std::ranges::count(candidates.schedules, schedule) > 0 ||
        std::ranges::count(candidates.unavailable, candidate_for(schedule),
                           &Unavailable::candidate) > 0) {
      continue;
    }
    if (const std::string reason = unavailable_reason(variant); reason.empty()) {
      candidates.schedules.push_back(schedule);
    } else {
      candidates.unavailable.push_back({candidate_for(schedule), reason});
    }
  }
  candidates.schedules.emplace_back();
  return candidates;
}

void check_fits(const Case& what, std::span<const Schedule> schedules, int64_t memory) {
  const auto device_copies = 2 * std::ranges::count_if(schedules, shares_host_memory);
  // The reference's output is the other.
  const double bytes =
      static_cast<double>(1 + device_copies) * (what.input_bytes() + what.output_bytes()) +
      what.output_bytes() + reference_scratch(what);
  if (bytes > static_cast<double>(memory)) {
    throw Error(
        ErrorCode::too_large,
        fmt::format("{} needs {} of memory, and {} is free", title_of(what),
                    bytes < 0x1p63 ? readable_bytes(static_cast<uint64_t>(bytes)) : "exabytes",
                    readable_bytes(memory)));
  }
  const auto is_too_large = [&](Size size) {
    return std::max(size.width, size.height) > max_image_side ||
           size.width * size.height * what.channels * size_of(what.dtype) > max_image_bytes;
  };
  if (what.kernel == Kernel::resize &&
      (is_too_large(what.output) || (what.pictures == 0 && is_too_large(what.source)))) {
    throw Error(ErrorCode::too_large,
                fmt::format("{}: a picture may have 2 GiB, and {} pixels a side", title_of(what),
                            readable_number(max_image_side)));
  }
}

}  // namespace calotype::measure
