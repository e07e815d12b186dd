#include "runtime/compare/kernels/listings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace calotype::measure {
namespace {

// These two are in the order of the variant table; see generators/loop_nests.cpp.
constexpr auto loop_nests = std::to_array<const char*>({
#include "loop_nests.inc"
});
constexpr auto generators = std::to_array<const char*>({
#include "variant_generators.inc"
});

struct Source {
  std::string_view path;
  std::string_view text;
};

constexpr auto sources = std::to_array<Source>({
#include "generator_sources.inc"
});

bool includes(const Source& generator, const Source& helper) {
  const std::string_view file = helper.path.substr(helper.path.rfind('/'));
  const std::string_view stem = file.substr(0, file.rfind('.'));
  return generator.text.find(fmt::format("{}.h\"", stem)) != std::string_view::npos;
}

}  // namespace

std::vector<CodeListing> listings_of(const std::set<const Variant*>& used) {
  std::vector<CodeListing> listings;
  std::vector<const Source*> files;
  const auto add_file = [&](const Source& file) {
    if (std::ranges::count(files, &file) == 0) {
      files.push_back(&file);
    }
  };
  for (const Variant* variant : used) {
    listings.push_back({fmt::format("Loops of {}{}{}", name(schedule_of(*variant)),
                                    variant->method.empty() ? "" : ", method ", variant->method),
                        loop_nests.at(row_of(*variant))});
    for (const Source& file : sources) {
      if (file.path.ends_with(fmt::format("/{}.cpp", generators.at(row_of(*variant))))) {
        add_file(file);
      }
    }
  }
  for (const Source* generator : std::vector(files)) {
    for (const Source& helper : sources) {
      if (includes(*generator, helper)) {
        add_file(helper);
      }
    }
  }
  for (const Source* file : files) {
    listings.push_back({fmt::format("Source: {}", file->path), std::string(file->text)});
  }
  return listings;
}

}  // namespace calotype::measure
