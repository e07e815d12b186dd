#include "runtime/sources/listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/base/files/failures.h"
#include "runtime/base/files/format.h"
#include "runtime/base/text.h"

namespace calotype {

std::string_view TextStore::keep(std::string_view text) {
  if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < text.size()) {
    blocks_.emplace_back().reserve(std::max<size_t>(text.size(), 64 << 10));
  }
  const std::string& block = blocks_.back().append(text);
  return std::string_view(block).substr(block.size() - text.size());
}

std::function<std::unique_ptr<ByteSource>()> Listing::opener(const Entry& entry) const {
  const Source& source = sources[entry.source];
  return [problem = entry.problem, member = entry.member, stamp = entry.stamp, rows = source.rows,
          archive = source.archive,
          path = source.archive || source.rows ? std::string(entry.path)
                                               : (working_folder / path_of(entry)).native()] {
    if (!problem.empty()) {
      throw Error(ErrorCode::bad_data, problem.string());
    }
    if (rows) {
      return rows->open(static_cast<int64_t>(member.offset));
    }
    std::unique_ptr<ByteSource> bytes;
    retry_while_scarce([&] {
      bytes = archive ? archive->open(member, path, stamp) : std::make_unique<FileSource>(path);
    });
    return bytes;
  };
}

bool Listing::is_unchanged(int64_t position, uint64_t stamp) const {
  const Entry& entry = entries[position];
  if (const Source& source = sources[entry.source]; source.archive || source.rows) {
    return !source.archive || source.archive->is_unchanged();
  }
  const std::optional<struct stat> status = status_of(working_folder / path_of(entry));
  return status && stamp_of(*status) == stamp;
}

std::string Listing::name(int64_t position) const {
  const Entry& entry = entries[position];
  const Source& source = sources[entry.source];
  if (source.path.empty()) {
    return std::string(entry.path.substr(entry.path.rfind('/') + 1));
  }
  // An archive's only folder is its one class, and may as well be a wrapper.
  const bool has_one_class = source.archive && classes.size() == 1 && entry.label == 0;
  const std::string_view below = source.without_wrapper(entry.path);
  return std::string(below.substr(has_one_class ? below.find('/') + 1 : 0));
}

std::string Listing::identity(int64_t position) const {
  const std::shared_ptr<const Archive>& archive = sources[entries[position].source].archive;
  const bool is_row_number = archive && archive->kind() == Archive::Kind::indexed &&
                             to_number<size_t>(entries[position].path);
  return is_row_number ? Catalog::identity(position) : name(position);
}

void Listing::check_source_of(int64_t position) const {
  const Source& source = sources[entries[position].source];
  if (!source.path.empty() && !source.archive && !status_of(working_folder / source.path)) {
    throw Error(ErrorCode::not_found, "has gone since its images were listed")
        .about(source.path.native());
  }
}

void Listing::check_has_images(std::span<const std::filesystem::path> where) const {
  if (!entries.empty()) {
    return;
  }
  std::string shown;
  for (const std::filesystem::path& source : where) {
    shown += (shown.empty() || source.empty() ? "" : ", ") + printable(source.native());
  }
  throw Error(ErrorCode::not_found,
              fmt::format("no images in {} ({} other files ignored)", shown, ignored));
}

std::vector<std::filesystem::path> Listing::source_paths() const {
  std::vector<std::filesystem::path> paths(sources.size());
  std::ranges::transform(sources, paths.begin(), &Source::path);
  return paths;
}

void Listing::forget_labels() {
  classes.clear();
  for (Entry& entry : entries) {
    entry.label.reset();
  }
}

std::vector<uint32_t> Listing::stream_order() const {
  if (std::ranges::none_of(entries, &Entry::is_streamed)) {
    return {};
  }
  std::vector<uint32_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t k) {
    return std::tuple(entries[k].source, entries[k].is_streamed() ? entries[k].member.offset : 0,
                      k);
  });
  return order;
}

std::string_view without_image_extension(std::string_view name) {
  return has_image_extension(name) ? name.substr(0, name.rfind('.')) : name;
}

bool is_clutter(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"__MACOSX", "__pycache__", "@eaDir", "#recycle", "lost+found", "RECYCLER", "$RECYCLE.BIN",
       "$Recycle.Bin", "System Volume Information", "Thumbs.db", "desktop.ini"});
  return (name.starts_with('.') && name != "..") || std::ranges::count(names, name) > 0;
}

bool has_clutter(std::string_view path) {
  for (size_t slash = 0; slash != std::string_view::npos; path.remove_prefix(slash + 1)) {
    slash = path.find('/');
    if (is_clutter(path.substr(0, slash))) {
      return true;
    }
  }
  return false;
}

bool marks_an_output(std::string_view name) {
  return name == folder_index_name || name == folder_list_name;
}

void leave_out_own_copies(Listing& listing, size_t first, std::span<const std::string> outputs) {
  std::vector<Entry>& entries = listing.entries;
  const auto starting_with = [&](const std::string& start) {
    const auto begin = std::ranges::lower_bound(entries.begin() + static_cast<ptrdiff_t>(first),
                                                entries.end(), start, {}, &Entry::path);
    return std::span(begin, std::find_if(begin, entries.end(), [&](const Entry& entry) {
                       return !entry.path.starts_with(start);
                     }));
  };
  for (const std::string& output : outputs) {
    const auto copies = starting_with(output);
    const std::string parent = output.substr(0, output.rfind('/', output.size() - 2) + 1);
    const auto is_copy = [&](const Entry& copy) {
      const std::string_view stem = without_image_extension(copy.path).substr(output.size());
      return !starting_with(parent + std::string(stem) + '.').empty();
    };
    if (!output.empty() && 2 * std::ranges::count_if(copies, is_copy) > std::ssize(copies)) {
      listing.ignored += copies.size();
      const auto begin = entries.begin() + (copies.data() - entries.data());
      entries.erase(begin, begin + std::ssize(copies));
    }
  }
}

void EmptyFolders::add_file(std::string_view path) {
  if (const std::string_view folder = path.substr(0, path.rfind('/') + 1);
      !with_files_.contains(folder)) {
    with_files_.emplace(folder);
  }
}

std::vector<std::string> EmptyFolders::below(std::string_view prefix) const {
  std::vector<std::string> empty;
  for (const std::string& folder : folders_) {
    const auto inside = with_files_.lower_bound(folder);
    if (folder.starts_with(prefix) &&
        (inside == with_files_.end() || !inside->starts_with(folder))) {
      empty.push_back(folder.substr(prefix.size()));
    }
  }
  return empty;
}

}  // namespace calotype
