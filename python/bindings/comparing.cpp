// What compare() is built on. Options come as the command's own text.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/common.h"
#include "runtime/base/interruption.h"
#include "runtime/compare/compare.h"
#include "runtime/compare/reports/files.h"
#include "runtime/compare/results_file.h"
#include "runtime/compare/sizes.h"
#include "runtime/plan/option_values.h"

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
  const auto texts = [&](const char* key) {
    std::vector<std::string> items;
    // As paths, which keep the bytes of a name that is not UTF-8.
    for (const auto& text : nb::cast<std::vector<std::filesystem::path>>(given[key])) {
      items.push_back(text.native());
    }
    return items;
  };
  measure::Request request{.sizes = each("size", measure::parse_extent),
                           .schedules = texts("schedule"),
                           .thread_counts = nb::cast<std::vector<int>>(given["threads"]),
                           .dtypes = each("dtype", parse_dtype),
                           .filters = each("filter", parse_filter),
                           .generator = {.name = nb::cast<std::string>(given["generator"]),
                                         .params = texts("params"),
                                         .inputs = texts("inputs"),
                                         .python = texts("python").at(0)},
                           .autoschedulers = nb::cast<bool>(given["autoschedulers"]),
                           .must_run = each("must_run", measure::parse_extent),
                           .allows_races = nb::cast<bool>(given["allow_races"]),
                           .against = texts("against").at(0)};
  for (const std::string& word : texts("subjects")) {
    request.add_subject(word);
  }
  for (const double seconds : each("search", parse_seconds)) {
    request.search_seconds = seconds;
  }
  for (const double seconds : each("timeout", parse_seconds)) {
    request.generator.timeout = seconds;
  }
  for (const double tolerance : each("tolerance", parse_tolerance)) {
    request.tolerance = tolerance;
  }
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

/// Returns the JSON, the text, the CSV, the SVG, the HTML and any complaint.
std::vector<std::string> compare_watched(const nb::dict& given,
                                         const std::optional<std::filesystem::path>& images,
                                         bool cold, Watch& watch) {
  measure::Request request = request_from(given);
  request.images = images.value_or(std::filesystem::path());
  request.cold = cold;
  measure::Comparison comparison;
  run_without_gil([&] {
    const Interruption interruption(&watch.interrupt);
    comparison = compare(request, [&](size_t done, size_t total, std::string_view unit) {
      if (unit == "cases") {
        watch.total = total;
        watch.done = done;
      }
      stop_if_interrupted();
    });
  });
  const reports::Report report = reports::make_report(comparison);
  return {
      results_to_json(comparison),          to_text(report, 80, false),
      reports::to_csv(comparison),          reports::to_svg(comparison, comparison.measurements),
      reports::to_html(comparison, report), comparison.complaint()};
}

}  // namespace

void add_comparing(nb::module_& module) {
  module.def("compare", compare_watched, "given"_a, "images"_a.none(), "cold"_a, "watch"_a);
}

}  // namespace calotype::python
