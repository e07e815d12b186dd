#include "runtime/sources/shards.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "calotype/io/format.h"
#include "runtime/core/text.h"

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

/// Such as "x.seg.png".
bool has_long_field(std::string_view name) {
  return name.rfind('.') != shard_key_of(name).size();
}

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
  constexpr std::array<std::string_view, 1> extension = {"cls"};
  return has_extension(name, extension) && !has_long_field(name);
}

void ShardLabels::add(std::string_view name, std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  const std::optional<int> label =
      to_number<int>(text.substr(0, text.find_last_not_of(blanks) + 1));
  items_.push_back({keys_.keep(shard_key_of(name)), items_.size(),
                    label >= -1 && label < most_numbered_classes ? label : std::nullopt});
}

bool label_shard(Listing& listing, size_t first, ShardLabels& labels) {
  using Item = ShardLabels::Item;
  std::vector<Item>& items = labels.items_;
  std::vector<Entry>& entries = listing.entries;
  // A key that occurs again is another sample, and takes that key's next label.
  std::ranges::sort(items, {}, [](const Item& item) { return std::pair(item.key, item.number); });
  const auto labels_of = [&](const Entry& entry) {
    const std::string_view key = shard_key_of(entry.path);
    return std::span(std::ranges::lower_bound(items, key, {}, &Item::key),
                     std::ranges::upper_bound(items, key, {}, &Item::key));
  };
  if (std::ranges::all_of(std::span(entries).subspan(first),
                          [&](const Entry& entry) { return labels_of(entry).empty(); })) {
    return false;
  }
  std::vector<uint32_t> taken(items.size());
  Tally unlabelled;
  Tally further;
  size_t kept = first;
  for (size_t k = first; k < entries.size(); ++k) {
    Entry entry = std::move(entries[k]);
    if (Entry* before = kept > first ? &entries[kept - 1] : nullptr;
        before != nullptr && shard_key_of(before->path) == shard_key_of(entry.path) &&
        before->path != entry.path) {
      if (has_long_field(before->path) && !has_long_field(entry.path)) {
        entry.label = before->label;
        std::swap(*before, entry);
      }
      further.add(entry.path);
      continue;
    }
    const auto found = labels_of(entry);
    if (found.empty() || taken[found.data() - items.data()] == found.size()) {
      unlabelled.add(entry.path);
    } else if (const std::optional<int> label = found[taken[found.data() - items.data()]++].label) {
      entry.label = *label < 0 ? std::nullopt : label;
    } else {
      throw Error(ErrorCode::bad_data,
                  fmt::format("the label of {} is not a whole number from -1 to 999,999",
                              printable(entry.path)));
    }
    entries[kept++] = std::move(entry);
  }
  listing.ignored += entries.size() - kept;
  entries.resize(kept);
  for (const auto& [what, cases] :
       {std::pair("images without a .cls, which get no label", &unlabelled),
        {"further images of a sample, which are left out", &further}}) {
    if (cases->count() > 0) {
      listing.warnings.push_back(fmt::format(
          "{} has {}: {}", printable(listing.sources.back().path.native()), what, cases->words()));
    }
  }
  return true;
}

}  // namespace calotype
