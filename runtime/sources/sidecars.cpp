#include "runtime/sources/sidecars.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runtime/base/files/user_text.h"
#include "runtime/base/interruption.h"
#include "runtime/base/text.h"
#include "runtime/sources/shards.h"

namespace calotype {
namespace {

/// A name that occurs again replaces the earlier one, unless its image occurs again too.
std::optional<std::string> take_sidecar(const Source& source, const std::string& name,
                                        SidecarMembers* members, bool has_one_image) {
  if (members == nullptr) {
    const std::filesystem::path file = source.path / name;
    return status_of(file) ? std::optional(read_user_text(file, largest_sidecar_mebibytes))
                           : std::nullopt;
  }
  const auto [first, end] = members->equal_range(name);
  if (first == end) {
    return std::nullopt;
  }
  return std::move(members->extract(has_one_image ? std::prev(end) : first).mapped());
}

}  // namespace

bool is_sidecar(std::string_view name, std::span<const std::string> suffixes) {
  return std::ranges::any_of(
      suffixes, [&](const std::string& suffix) { return name.ends_with('.' + suffix); });
}

void add_sidecars(Listing& listing, size_t first, std::span<const std::string> suffixes,
                  SidecarMembers* members) {
  std::vector<Entry>& entries = listing.entries;
  const Source& source = listing.sources.back();
  std::map<std::string_view, int> stems;
  for (const Entry& entry : std::span(entries).subspan(first)) {
    ++stems[without_image_extension(entry.path)];
  }
  listing.columns.texts.resize(suffixes.size());
  const auto missing = [&](const std::string& name) {
    // The caller names an archive.
    return Error(ErrorCode::bad_data, "is missing, so its image has no target")
        .about(members == nullptr ? (source.path / name).native() : name);
  };
  std::set<std::string_view> samples;
  const auto add_all = [&](std::string_view base) {
    for (size_t k = 0; k < suffixes.size(); ++k) {
      const std::string name = fmt::format("{}.{}", base, suffixes[k]);
      const std::optional<std::string> text =
          take_sidecar(source, name, members, !stems.contains(base) || stems.at(base) == 1);
      if (!text && k > 0) {
        throw missing(name);
      }
      if (!text) {
        return false;
      }
      listing.columns.texts[k].add(*text);
    }
    samples.insert(base);
    return true;
  };

  Tally further;
  size_t kept = first;
  for (size_t k = first; k < entries.size(); ++k) {
    stop_if_interrupted();
    const std::string_view path = entries[k].path;
    const std::string_view stem = without_image_extension(path);
    const std::string_view key = shard_key_of(path);
    // "x.txt" belongs to "x.rgb.png" only if there is no "x.png".
    const bool may_take_key = !stems.contains(key) && !samples.contains(key);
    if (path.ends_with('/') || add_all(stem) || (may_take_key && add_all(key))) {
      std::swap(entries[kept++], entries[k]);
    } else if (samples.contains(stem) || samples.contains(key) ||
               (key != stem && stems.contains(key))) {
      further.add(path);
    } else {
      throw missing(fmt::format("{}.{}", stem, suffixes[0]));
    }
  }
  entries.resize(kept);
  if (further.count() > 0) {
    listing.warnings.push_back(
        fmt::format("{} has further images of a sample, which are left out: {}",
                    printable(source.path.native()), further.words()));
  }
}

}  // namespace calotype
