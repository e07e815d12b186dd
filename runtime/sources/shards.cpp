#include "runtime/sources/shards.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "runtime/base/files/format.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/text.h"

namespace calotype {
namespace {

constexpr size_t most_shards = 1'000'000;

Error too_many_shards(const std::string& pattern) {
  return Error(ErrorCode::too_large, "stands for over 1,000,000 files").about(pattern);
}

/// For the text between a pair of braces.
std::vector<std::string> choices_in(std::string_view text, const std::string& pattern) {
  std::vector<std::string> choices;
  const size_t dots = text.find("..");
  const std::string_view from = text.substr(0, dots);
  const std::string_view to = dots == std::string_view::npos ? "" : text.substr(dots + 2);
  const std::optional<uint32_t> first = to_number<uint32_t>(from);
  if (const std::optional<uint32_t> last = to_number<uint32_t>(to); first && last) {
    const int64_t steps = int64_t{*last} - *first;
    if (std::cmp_greater_equal(std::abs(steps), most_shards)) {
      throw too_many_shards(pattern);
    }
    const auto is_padded = [](std::string_view end) { return end.size() > 1 && end[0] == '0'; };
    const size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 1;
    for (int64_t k = 0; k <= std::abs(steps); ++k) {
      choices.push_back(fmt::format("{:0{}}", *first + (steps < 0 ? -k : k), width));
    }
    return choices;
  }
  if (text.find(',') == std::string_view::npos) {
    return {"{" + std::string(text) + "}"};
  }
  for (size_t comma = 0; comma != std::string_view::npos; text.remove_prefix(comma + 1)) {
    comma = text.find(',');
    choices.emplace_back(text.substr(0, comma));
  }
  return choices;
}

std::string_view without_last_field(std::string_view name) {
  return name.substr(0, std::max(name.rfind('.') + 1, shard_key_of(name).size() + 1) - 1);
}

bool is_mask_field(std::string_view name) {
  const std::string_view stem = name.substr(0, name.rfind('.'));
  return stem.ends_with(".seg") || stem.ends_with(".mask") || stem.ends_with(".depth");
}

void warn_of_images(Listing& listing, std::string_view what, const Tally& cases) {
  if (cases.count() > 0) {
    listing.warnings.push_back(fmt::format(
        "{} has {}: {}", printable(listing.sources.back().path.native()), what, cases.words()));
  }
}

constexpr std::string_view further_images = "further images of a sample, which are left out";

}  // namespace

std::vector<std::string> expand_braces(const std::string& pattern) {
  if (pattern.find("::") != std::string::npos) {
    std::vector<std::string> names;
    for (size_t start = 0, end = 0; end != std::string::npos; start = end + 2) {
      end = pattern.find("::", start);
      std::ranges::move(expand_braces(pattern.substr(start, end - start)),
                        std::back_inserter(names));
      if (names.size() > most_shards) {
        throw too_many_shards(pattern);
      }
    }
    return names;
  }
  std::vector<std::string> names = {""};
  std::string_view rest = pattern;
  while (true) {
    const size_t open = rest.find('{');
    const size_t close = rest.find('}', open);
    if (close == std::string_view::npos) {
      break;
    }
    const std::vector<std::string> choices =
        choices_in(rest.substr(open + 1, close - open - 1), pattern);
    if (names.size() * choices.size() > most_shards) {
      throw too_many_shards(pattern);
    }
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& choice : choices) {
        longer.push_back(fmt::format("{}{}{}", name, rest.substr(0, open), choice));
      }
    }
    names = std::move(longer);
    rest.remove_prefix(close + 1);
  }
  for (std::string& name : names) {
    name += rest;
  }
  return names;
}

std::string_view shard_key_of(std::string_view name) {
  return name.substr(0, name.find('.', name.rfind('/') + 1));
}

bool is_shard_label(std::string_view name) {
  constexpr std::array<std::string_view, 2> extensions = {"cls", "cls2"};
  return has_extension(name, extensions);
}

bool holds_a_label(std::string_view json) {
  const std::string text = folded(json);
  constexpr auto keys =
      std::to_array<std::string_view>({"label", "class", "cls", "target", "category"});
  return text.find_first_not_of("0123456789 \r\n") == std::string::npos ||
         std::ranges::any_of(keys, [&](std::string_view key) {
           const size_t start = text.find(fmt::format("\"{}", key));
           const size_t end = start == std::string::npos ? start : text.find('"', start + 1);
           return end != std::string::npos && trimmed(text.substr(end + 1)).starts_with(':');
         });
}

void ShardLabels::add(std::string_view name, std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  const std::optional<int> label =
      to_number<int>(text.substr(0, text.find_last_not_of(blanks) + 1));
  items_.push_back({bases_.keep(without_last_field(name)), items_.size(),
                    label >= -1 && label < most_numbered_classes ? label : std::nullopt});
}

std::span<const ShardLabels::Item> ShardLabels::of_image(std::string_view path) const {
  const auto from = [&](std::string_view base) {
    return std::ranges::lower_bound(items_, base, {}, &Item::base);
  };
  // "cam.0.jpg" has "cam.0.cls", and "x.rgb.png" has "x.cls".
  for (std::string_view base = path; base != shard_key_of(path);) {
    base = without_last_field(base);
    if (const auto first = from(base); first != items_.end() && first->base == base) {
      return {first, std::ranges::upper_bound(items_, base, {}, &Item::base)};
    }
  }
  // "0.input.jpg" has "0.output.cls", but "cam.1.jpg" does not have "cam.0.cls".
  const std::string_view key = shard_key_of(path);
  const std::span<const Item> fields(from(fmt::format("{}.", key)), from(fmt::format("{}/", key)));
  return fields.empty() || to_number<unsigned>(fields[0].base.substr(key.size() + 1, 1))
             ? std::span<const Item>()
             : fields;
}

bool label_shard(Listing& listing, size_t first, ShardLabels& labels, bool is_lenient) {
  using Item = ShardLabels::Item;
  std::vector<Item>& items = labels.items_;
  std::vector<Entry>& entries = listing.entries;
  // A name that occurs again is another sample, and takes that name's next label.
  std::ranges::sort(items, {}, [](const Item& item) { return std::pair(item.base, item.number); });
  if (items.empty() ||
      std::ranges::all_of(std::span(entries).subspan(first), [&](const Entry& entry) {
        return labels.of_image(entry.path).empty();
      })) {
    return false;
  }
  std::vector<uint32_t> taken(items.size());
  Tally unlabelled;
  Tally further;
  size_t kept = first;
  const Item* sample_before = nullptr;
  for (size_t k = first; k < entries.size(); ++k) {
    Entry entry = std::move(entries[k]);
    const std::span<const Item> found = labels.of_image(entry.path);
    if (!found.empty() && found.data() == sample_before && entries[kept - 1].path != entry.path) {
      const auto rank = [&](std::string_view path) {
        const bool is_main = without_last_field(path) == found[0].base;
        return std::pair(is_main, is_main || !is_mask_field(path));
      };
      if (Entry& before = entries[kept - 1]; rank(entry.path) > rank(before.path)) {
        entry.label = before.label;
        std::swap(before, entry);
      }
      further.add(entry.path);
      continue;
    }
    sample_before = found.data();
    if (found.empty() || taken[found.data() - items.data()] == found.size()) {
      unlabelled.add(entry.path);
    } else if (const std::optional<int> label = found[taken[found.data() - items.data()]++].label;
               label && found.front().base == found.back().base) {
      entry.label = label;
    } else if (!is_lenient) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("the label of {} is not one whole number from -1 to 999,999; "
                              "ct.Images takes other targets with columns=",
                              printable(entry.path)));
    }
    entries[kept++] = std::move(entry);
  }
  listing.ignored += entries.size() - kept;
  entries.resize(kept);
  warn_of_images(listing, "images without a .cls, which get no label", unlabelled);
  warn_of_images(listing, further_images, further);
  return true;
}

void leave_out_masks(Listing& listing, size_t first) {
  std::vector<Entry>& entries = listing.entries;
  if (std::ranges::none_of(std::span(entries).subspan(first), is_mask_field, &Entry::path)) {
    return;
  }
  std::set<std::string_view> stems;
  for (const Entry& entry : std::span(entries).subspan(first)) {
    stems.insert(without_last_field(entry.path));
  }
  Tally further;
  const auto is_further = [&](const Entry& entry) {
    const bool has_main_image = is_mask_field(entry.path) &&
                                stems.contains(without_last_field(without_last_field(entry.path)));
    has_main_image ? further.add(entry.path) : void();
    return has_main_image;
  };
  entries.erase(
      std::remove_if(entries.begin() + static_cast<ptrdiff_t>(first), entries.end(), is_further),
      entries.end());
  listing.ignored += further.count();
  warn_of_images(listing, further_images, further);
}

}  // namespace calotype
