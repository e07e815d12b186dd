#include "runtime/sources/labels/name_index.h"

#include <algorithm>

#include "runtime/base/files/format.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/files/user_text.h"

namespace calotype {
namespace {

/// What all the spellings of a path share. A spreadsheet saves "0007" as "7", and pandas
/// as "7.0".
std::string loose_key(std::string_view path) {
  std::string key = folded(without_image_extension(path));
  std::ranges::replace(key, '\\', '/');
  const size_t last = key.rfind('/') + 1;
  if (key.ends_with(".0") && key.find_first_not_of("0123456789", last) == key.size() - 2) {
    key.resize(key.size() - 2);
  }
  if (last < key.size() && key.find_first_not_of("0123456789", last) == std::string::npos) {
    key.erase(last, std::min(key.find_first_not_of('0', last), key.size() - 1) - last);
  }
  return key;
}

uint32_t hash_of_key(std::string_view key) {
  return static_cast<uint32_t>(hash_of(bytes_of(key))) & ~1U;
}

bool ends_with_parts(std::string_view path, std::string_view ending) {
  return path.ends_with(ending) &&
         (path.size() == ending.size() || path[path.size() - ending.size() - 1] == '/');
}

}  // namespace

NameIndex::NameIndex(const Listing& listing, bool any_extension)
    : listing_(listing), any_extension_(any_extension) {
  for (const Source& source : listing.sources) {
    const std::filesystem::path full =
        std::filesystem::absolute(source.path / "").lexically_normal();
    source_keys_.push_back(folded(full.parent_path().filename().native()) + '/');
  }
  for (size_t entry = 0; entry < listing.entries.size(); ++entry) {
    const std::string key = loose_key(listing.entries[entry].path);
    size_t start = 0;
    do {
      endings_.push_back({hash_of_key(std::string_view(key).substr(start)) | (start > 0 ? 1 : 0),
                          static_cast<uint32_t>(entry)});
      start = key.find('/', start) + 1;
    } while (start > 0);
  }
  std::ranges::sort(endings_);
}

NameIndex::Match NameIndex::find(std::string_view name) const {
  std::string written(name);
  std::ranges::replace(written, '\\', '/');
  written = clean_member_name(written);
  const std::string key = loose_key(written);
  size_t start = 0;
  do {
    if (const Match match = find_ending(written, key, start); match.kind != Match::Kind::none) {
      return match;
    }
    start = key.find('/', start) + 1;
  } while (start > 0);
  return {};
}

NameIndex::Match NameIndex::find_ending(std::string_view name, std::string_view key,
                                        size_t start) const {
  // Past this many, a name is ambiguous whatever the others are.
  constexpr int most_rivals = 1024;
  const std::string_view ending = key.substr(start);
  const uint32_t hash = hash_of_key(ending);
  const std::string extension =
      any_extension_ ? "" : folded(name.substr(without_image_extension(name).size()));
  Match match;
  int best = -1;
  auto each = std::ranges::lower_bound(endings_, hash, {}, &Ending::hash);
  for (int k = 0; each != endings_.end() && (each->hash & ~1U) == hash && k < most_rivals;
       ++each, ++k) {
    const bool is_whole_path = each->hash == hash;
    const Entry& entry = listing_.entries[each->entry];
    if (!is_whole_path && (best >= 2 || (best == 1 && match.kind == Match::Kind::several))) {
      break;
    }
    // A name whose first folders are dropped must still hold all of the path below the wrapper.
    const std::string path_key = loose_key(entry.path);
    const bool is_inside =
        is_whole_path || start == 0 ||
        loose_key(listing_.sources[entry.source].without_wrapper(entry.path)) == ending;
    if (!is_inside || !ends_with_parts(path_key, ending) ||
        folded(entry.path.substr(entry.path.size() -
                                 std::min(extension.size(), entry.path.size()))) != extension) {
      continue;
    }
    const bool is_elsewhere =
        start > 0 && !ends_with_parts(key.substr(0, start), source_keys_[entry.source]);
    const std::string_view stem = without_image_extension(entry.path);
    const bool is_spelled_so = ends_with_parts(stem, without_image_extension(name)) ||
                               ends_with_parts(without_image_extension(name), stem);
    const int rank =
        (start > 0 && !is_elsewhere ? 4 : 0) + (is_whole_path ? 2 : 0) + (is_spelled_so ? 1 : 0);
    if (rank > best) {
      best = rank;
      match = {Match::Kind::one, each->entry, 0, is_elsewhere};
    } else if (rank == best) {
      match.kind = Match::Kind::several;
      match.rival = each->entry;
    }
  }
  return match;
}

}  // namespace calotype
