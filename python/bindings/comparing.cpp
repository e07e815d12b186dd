// What compare() is built on. Options come as the command's own text.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "calotype/core/thread_pool.h"
#include "python/bindings/common.h"
#include "runtime/compare/reports/files.h"
#include "runtime/compare/sizes.h"
#include "runtime/options/values.h"

namespace calotype::python {
namespace {

using namespace nb::literals;

measure::Request request_from(const nb::dict& given) {
  const auto each = [&]<typename Item>(const char* key, Item (*parse)(std::string_view)) {
    std::vector<Item> items;
    for (const std::string& text : nb::cast<std::vector<std::string>>(given[key])) {
      items.push_back(parse(text));
    }
    return items;
  };
  measure::Request request{.kernels = each("kernels", measure::parse_kernel),
                           .dtypes = each("dtype", parse_dtype),
                           .filters = each("filter", parse_filter),
                           .sizes = each("size", measure::parse_extent),
                           .schedules = each("schedule", parse_schedule)};
  for (const std::vector<measure::Extent>& sizes : each("sweep", measure::parse_sweep)) {
    request.sizes = sizes;
    request.is_sweep = true;
  }
  for (const Size& source : each("source", parse_sides)) {
    request.source = source;
  }
  for (const double seconds : each("seconds", parse_seconds)) {
    request.seconds = seconds;
  }
  return request;
}

/// Returns the JSON, the text, the CSV, the SVG and the HTML.
std::vector<std::string> compare_watched(const nb::dict& given,
                                         const std::optional<std::filesystem::path>& images,
                                         bool cold, int threads, Watch& watch) {
  measure::Request request = request_from(given);
  request.images = images.value_or(std::filesystem::path());
  request.cold = cold;
  measure::Comparison comparison;
  run_without_gil([&] {
    const ThreadLimit limit(threads);
    comparison = compare(request, [&](size_t done, size_t total) {
      watch.total = total;
      watch.done = done;
      if (watch.interrupt) {
        throw Error(ErrorCode::interrupted, "interrupted");
      }
    });
  });
  const reports::Report report = reports::make_report(comparison, nullptr);
  return {
      results_to_json(comparison), to_text(report, 80, false), reports::to_csv(comparison, nullptr),
      reports::to_svg(comparison, comparison.measurements), reports::to_html(comparison, report)};
}

}  // namespace

void add_comparing(nb::module_& module) {
  module.def("compare", compare_watched, "given"_a, "images"_a.none(), "cold"_a, "threads"_a,
             "watch"_a);
}

}  // namespace calotype::python
