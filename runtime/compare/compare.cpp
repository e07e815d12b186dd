#include "runtime/compare/compare.h"

#include <fmt/core.h>

#include <algorithm>

#include "calotype/core/thread_pool.h"
#include "calotype/core/warnings.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/compare/generators/compare_generator.h"
#include "runtime/compare/kernels/compare_kernels.h"
#include "runtime/plan/option_values.h"

namespace calotype::measure {
namespace {

void check_options_suit_subject(const Request& request) {
  const GeneratorFile& generator = request.generator;
  if (generator.files.empty()) {
    if (!generator.name.empty() || !generator.params.empty() || !generator.inputs.empty() ||
        generator.timeout > 0 || request.autoschedulers || request.search_seconds > 0 ||
        request.tolerance || !request.must_run.empty() || request.allows_races ||
        !request.against.empty() || !request.listings.empty()) {
      throw OptionError(
          "<generator>, <param>, <input>, <autoschedulers>, <search>, <tolerance>, <timeout>, "
          "<must_run>, <allow_races>, <against> and <emit> are for a generator's file, such as "
          "blur.cpp");
    }
  } else if (!request.kernels.empty()) {
    detail::refuse("name kernels or a generator's file, not both");
  } else if (!request.dtypes.empty() || !request.filters.empty() || request.source) {
    throw OptionError(
        "<dtype>, <filter> and <source> are for Calotype's kernels; a generator takes <param> and "
        "<input>");
  }
}

/// For prep, one number is a side.
void explain_lone_number(const Request& request) {
  if (request.kernels != std::vector<std::string>{"resize"} || request.is_sweep ||
      !request.images.empty()) {
    return;
  }
  for (const Extent& size : request.sizes) {
    if (size.size() == 1 && size[0] <= 4096) {
      warn(fmt::format("{} counts elements; for a side, write {}x{}",
                       option_words("size", std::to_string(size[0])), size[0], size[0]));
    }
  }
}

}  // namespace

void Request::add_subject(const std::string& word) {
  if (word.find_first_of("./") != std::string::npos) {
    generator.files.emplace_back(word);
    return;
  }
  for (const std::string_view kernel : split(word, ',')) {
    kernels.emplace_back(kernel);
  }
}

Comparison compare(Request request, const Progress& progress) {
  check_options_suit_subject(request);
  std::vector<int>& counts = request.thread_counts;
  counts = counts.empty() ? std::vector{threads()} : counts;
  std::ranges::sort(counts);
  counts.erase(std::ranges::unique(counts).begin(), counts.end());
  const ThreadLimit limit(counts.back());
  const Progress report = progress ? progress : [](size_t, size_t, std::string_view) {};
  Comparison comparison = request.generator.files.empty() ? compare_kernels(request, report)
                                                          : compare_generator(request, report);
  explain_lone_number(request);
  if (comparison.photos) {
    comparison.skipped = comparison.photos->skipped;
  }
  for (const auto& [path, reason] : comparison.skipped) {
    warn(fmt::format("skipped {}: {}", printable(path.native()), reason));
  }
  return comparison;
}

}  // namespace calotype::measure
