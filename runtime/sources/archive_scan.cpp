#include "runtime/sources/archive_scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "runtime/base/files/failures.h"
#include "runtime/base/files/format.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/text.h"
#include "runtime/sources/archives/tar.h"
#include "runtime/sources/archives/zip.h"
#include "runtime/sources/shards.h"
#include "runtime/sources/sidecars.h"

namespace calotype {
namespace {

using MemberKind = ListedMember::Kind;

bool leads_outside(std::string_view name) {
  return name.find('\0') != std::string_view::npos ||
         fmt::format("/{}/", name).find("/../") != std::string::npos;
}

bool is_named_as_archive(std::string_view name) {
  constexpr auto extensions =
      std::to_array<std::string_view>({"tar", "zip", "tgz", "gz", "bz2", "xz", "zst", "7z", "rar"});
  return has_extension(name, extensions);
}

Entry entry_in(Listing& listing, std::string_view name, const Member& place) {
  const struct stat& status = listing.sources.back().archive->status();
  const std::array words = {stamp_of(status), place.offset};
  return {.path = listing.names->keep(name),
          .source = static_cast<int>(listing.sources.size()) - 1,
          .id = id_of(status),
          .stamp = hash_of_words(std::span(words)),
          .changed_ns = changed_ns(status),
          .member = place};
}

class ArchiveScanner {
 public:
  ArchiveScanner(Listing& listing, std::string_view folder, const ArchiveOptions& options)
      : listing_(listing),
        archive_(*listing.sources.back().archive),
        whole_(archive_.open_whole()),
        prefix_(folder.empty() ? "" : std::string(folder) + '/'),
        first_(listing.entries.size()),
        options_(options),
        suffixes_(options.sidecars) {}

  ShardSigns scan() {
    const auto visit_outer = [this](const ListedMember& member) { visit(member, ""); };
    is_zip() ? list_zip(*whole_, visit_outer, options_.encoding)
             : list_tar(*whole_, 0, whole_->size(), visit_outer);
    if (entries().empty()) {
      refuse_if_only_archives();
    }
    Source& source = listing_.sources.back();
    source.has_own_labels = label_shard(listing_, first_, shard_labels_, !options_.needs_labels);
    if (!source.has_own_labels) {
      if (options_.needs_labels) {
        leave_out_masks(listing_, first_);
      }
      // A plain tar with sidecars is a shard, and keeps its order.
      if (suffixes_.empty() || is_zip() || !links_.empty() || !outputs_.empty()) {
        sort_and_keep_the_last_of_each_name();
      }
      follow_links();
      leave_out_own_copies(listing_, first_, outputs_);
      source.empty_folders = folders_.below(prefix_);
    }
    keep_only_the_folder();
    if (!suffixes_.empty()) {
      add_sidecars(listing_, first_, suffixes_, &sidecars_);
    }
    return signs_;
  }

 private:
  [[nodiscard]] bool is_zip() const { return archive_.kind() == Archive::Kind::zip; }
  [[nodiscard]] bool is_stream() const { return archive_.kind() == Archive::Kind::compressed_tar; }
  [[nodiscard]] std::span<Entry> entries() const {
    return std::span(listing_.entries).subspan(first_);
  }

  void erase_entries(FunctionRef<bool(const Entry&)> is_unwanted) {
    std::vector<Entry>& all = listing_.entries;
    all.erase(std::remove_if(all.begin() + static_cast<ptrdiff_t>(first_), all.end(), is_unwanted),
              all.end());
  }

  /// `inner` is the folder that a tar within the tar stands for, with its slash.
  void visit(const ListedMember& member, const std::string& inner) {
    if (++visited_ > most_members || member.name.size() > longest_member_name ||
        member.target.size() > longest_member_name) {
      throw Error(ErrorCode::too_large,
                  fmt::format("has over {} members, or a name of over {} bytes",
                              readable_number(most_members), longest_member_name));
    }
    const std::string name = inner + clean_member_name(member.name);
    const bool counts = name.starts_with(prefix_);
    const bool is_folder = member.kind == MemberKind::folder;
    if (has_clutter(name) || member.kind == MemberKind::other) {
      listing_.ignored += counts && !is_folder ? 1 : 0;
      // A folder with only a .gitkeep may have no member of its own.
      if (const std::string parent = name.substr(0, name.rfind('/') + 1); !has_clutter(parent)) {
        folders_.add_folder(parent);
        marks_an_output(name.substr(parent.size())) && parent != prefix_
            ? outputs_.push_back(parent)
            : void();
      }
      return;
    }
    if (is_folder) {
      folders_.add_folder(name + '/');
      return;
    }
    folders_.add_file(name);
    if (member.kind != MemberKind::file) {
      note_link(member, name, inner);
    } else if (is_sidecar(name, suffixes_) && !has_image_extension(name)) {
      add_sidecar(member, name);
    } else if (has_image_extension(name) ||
               format_of(bytes_of(head_of(member, 32))) != Format::unknown) {
      add_image(member, name, !inner.empty());
    } else {
      visit_other_file(member, name, inner);
    }
  }

  void add_sidecar(const ListedMember& member, const std::string& name) {
    if (member.size > largest_sidecar_mebibytes << 20 || !member.problem.empty()) {
      throw Error(ErrorCode::bad_data, member.problem.empty()
                                           ? "is over 16 MiB, the limit for a target"
                                           : std::string(member.problem))
          .about(name);
    }
    if (name.starts_with(prefix_)) {
      sidecars_.emplace(name.substr(prefix_.size()), head_of(member, member.size));
    }
    visit_other_file(member, name, "");
  }

  void visit_other_file(const ListedMember& member, const std::string& name,
                        const std::string& inner) {
    constexpr std::array<std::string_view, 1> tar = {"tar"};
    if (!is_zip() && name.starts_with(prefix_)) {
      note_json(member, name);
    }
    if (is_shard_label(name)) {
      shard_labels_.add(name, head_of(member, 32));
    } else if (has_extension(name, tar) && inner.empty() && !is_zip() && !has_loose_images_) {
      list_inner_tar(member, name);
    } else if (is_named_as_archive(name) && name.starts_with(prefix_)) {
      unread_archives_.add(name);
      ++listing_.ignored;
    } else {
      listing_.ignored += name.starts_with(prefix_) ? 1 : 0;
    }
  }

  /// A shard's members come in runs, so it looks only at the latest image and the latest JSON.
  void note_json(const ListedMember& member, const std::string& name) {
    constexpr std::array<std::string_view, 1> json = {"json"};
    if (!signs_.has_json_sidecars && has_extension(name, json)) {
      latest_key_ = shard_key_of(name);
      latest_json_ = head_of(member, 4096);
      note_sample(entries().empty() ? "" : entries().back().path);
    }
  }

  void note_sample(std::string_view image) {
    if (!latest_key_.empty() && !signs_.has_json_sidecars && shard_key_of(image) == latest_key_) {
      signs_ = {true, holds_a_label(latest_json_)};
    }
  }

  /// As in ImageNet. Beside loose images a tar is ignored, as it would be in a folder.
  void list_inner_tar(const ListedMember& member, const std::string& name) {
    const std::string folder = name.substr(0, name.rfind('.')) + '/';
    try {
      list_tar(*whole_, member.place.offset, member.place.offset + member.size,
               [&](const ListedMember& each) { visit(each, folder); });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::bad_data) {
        throw;
      }
      throw error.about(name);
    }
  }

  [[nodiscard]] std::string head_of(const ListedMember& member, size_t size) const {
    std::string head(member.problem.empty() ? std::min<uint64_t>(size, member.size) : 0, '\0');
    const std::span room(reinterpret_cast<uint8_t*>(head.data()), head.size());
    if (!head.empty()) {
      head.resize(is_zip() ? read_zip_head(*whole_, member.place, room)
                           : whole_->read_at(member.place.offset, room));
    }
    return head;
  }

  void add_image(const ListedMember& member, const std::string& name, bool is_inner) {
    const bool counts = name.starts_with(prefix_);
    if (!is_inner && counts && !std::exchange(has_loose_images_, true) && has_inner_images_) {
      erase_entries([&](const Entry& entry) { return entry.path.starts_with(prefix_); });
      has_inner_images_ = false;
    }
    has_inner_images_ |= is_inner && counts;
    note_sample(name);
    Entry entry = entry_in(listing_, name, member.place);
    const bool is_packed =
        is_stream() || (is_zip() && member.place.packing != Member::Packing::zip_stored);
    if (leads_outside(name)) {
      entry.problem = RareText("its name leads out of the archive");
      entry.is_missing = true;
    } else if (!member.problem.empty()) {
      entry.problem = RareText(member.problem);
    } else if (is_packed &&
               std::max<uint64_t>(member.size, member.place.packed_size) > largest_packed_member) {
      const std::string cause = "is over 256 MiB, the limit for a compressed member";
      // Even passing over it would mean unpacking it.
      if (is_stream()) {
        throw Error(ErrorCode::too_large, cause).about(name);
      }
      entry.problem = RareText(cause);
    } else if (member.size > UINT32_MAX) {
      entry.problem = RareText("is over 4 GiB, the limit for a member");
    } else if (is_stream()) {
      entry.member.packing = Member::Packing::streamed;
      entry.stamp = hash_of_member(member);
    }
    listing_.entries.push_back(std::move(entry));
  }

  /// The bytes pass by now, and going back for them later would be slow.
  uint64_t hash_of_member(const ListedMember& member) {
    chunk_.resize(64 << 10);
    hasher_.reset();
    for (uint64_t done = 0; done < member.size;) {
      const auto room =
          std::span(chunk_).first(std::min<uint64_t>(chunk_.size(), member.size - done));
      if (whole_->read_at(member.place.offset + done, room) < room.size()) {
        throw Error(ErrorCode::bad_data, "is cut off inside the member " + printable(member.name));
      }
      hasher_.add(room);
      done += room.size();
    }
    return hasher_.value();
  }

  void note_link(const ListedMember& member, const std::string& name, const std::string& inner) {
    namespace fs = std::filesystem;
    const std::string target =
        is_zip() ? head_of(member, longest_member_name) : std::string(member.target);
    const fs::path full = member.kind == MemberKind::hard_link
                              ? fs::path(inner + clean_member_name(target))
                              : fs::path(name).parent_path() / target;
    links_[name] = full.lexically_normal();
  }

  /// Unpacking would overwrite the earlier ones.
  void sort_and_keep_the_last_of_each_name() {
    std::ranges::sort(entries(), [](const Entry& a, const Entry& b) {
      return a.path != b.path ? a.path < b.path : a.member.offset > b.member.offset;
    });
    Tally repeated;
    std::string_view before;
    erase_entries([&](const Entry& entry) {
      const bool is_repeat = std::exchange(before, entry.path) == entry.path;
      if (is_repeat) {
        repeated.add(entry.path);
      }
      return is_repeat;
    });
    warn("names that occur again, of which only the last is read", repeated);
  }

  void follow_links() {
    std::vector<Entry> linked;
    Tally unfollowed;
    for (const auto& [name, first_target] : links_) {
      std::string_view target = first_target;
      for (int hops = 0; hops < 40 && links_.contains(target); ++hops) {
        target = links_.find(target)->second;
      }
      const auto found = std::ranges::lower_bound(entries(), target, {}, &Entry::path);
      if (found != entries().end() && found->path == target && !leads_outside(name)) {
        linked.push_back(*found);
        linked.back().path = listing_.names->keep(name);
      } else if (name.starts_with(prefix_)) {
        unfollowed.add(name);
        ++listing_.ignored;
      }
    }
    warn("links that lead to no image inside it, and are ignored", unfollowed);
    if (!linked.empty()) {
      std::ranges::move(linked, std::back_inserter(listing_.entries));
      sort_and_keep_the_last_of_each_name();
    }
  }

  void keep_only_the_folder() {
    erase_entries([&](const Entry& entry) { return !entry.path.starts_with(prefix_); });
    for (Entry& entry : entries()) {
      entry.path.remove_prefix(prefix_.size());
    }
  }

  void refuse_if_only_archives() const {
    if (unread_archives_.count() > 0) {
      throw Error(ErrorCode::too_large,
                  fmt::format("holds no images, but archives: {}. Only a plain tar directly inside "
                              "a tar is read in place; unpack the outer archive first",
                              unread_archives_.words()));
    }
  }

  void warn(std::string_view what, const Tally& cases) const {
    if (cases.count() > 0) {
      listing_.warnings.push_back(
          fmt::format("{} has {}: {}", printable(archive_.shown().native()), what, cases.words()));
    }
  }

  Listing& listing_;
  const Archive& archive_;
  std::unique_ptr<ByteSource> whole_;
  std::string prefix_;
  size_t first_;
  const ArchiveOptions& options_;
  std::span<const std::string> suffixes_;
  SidecarMembers sidecars_;
  size_t visited_ = 0;
  bool has_loose_images_ = false;
  bool has_inner_images_ = false;
  Tally unread_archives_;
  EmptyFolders folders_;
  std::vector<std::string> outputs_;
  ShardSigns signs_;
  std::string latest_key_;
  std::string latest_json_;
  std::map<std::string, std::string, std::less<>> links_;
  ShardLabels shard_labels_;
  Hasher hasher_;
  std::vector<uint8_t> chunk_;
};

}  // namespace

ShardSigns scan_archive(Listing& listing, std::string_view folder, const ArchiveOptions& options) {
  try {
    return ArchiveScanner(listing, folder, options).scan();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::interrupted) {
      throw;
    }
    throw ArchiveError(listing.sources.back().archive->shown().native(), error);
  }
}

void scan_indexed_file(Listing& listing, const IndexedFile& file) {
  const size_t count = file.offsets.size();
  if (file.sizes.size() != count || file.labels.size() != count ||
      std::cmp_not_equal(std::ranges::count(file.names, '\0'), count)) {
    detail::refuse("an indexed file needs a name, an offset, a size and a label for each image");
  }
  listing.sources.back().has_own_labels = true;
  std::string_view names = file.names;
  for (size_t k = 0; k < count; ++k) {
    const std::string_view given = names.substr(0, names.find('\0'));
    names.remove_prefix(given.size() + 1);
    if (!std::in_range<uint32_t>(file.sizes[k]) || file.labels[k] < -1 ||
        file.labels[k] >=
            (file.classes.empty() ? most_numbered_classes : std::ssize(file.classes))) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("row {} has a label outside the classes, or is over 4 GiB", k))
          .about(file.source.native());
    }
    // The name only describes the image, so its last part will do.
    const std::string name =
        clean_member_name(leads_outside(given) ? given.substr(given.rfind('/') + 1) : given);
    Entry entry =
        entry_in(listing, name.empty() || name == ".." ? std::to_string(k) : name,
                 {static_cast<uint64_t>(file.offsets[k]), static_cast<uint32_t>(file.sizes[k])});
    if (file.labels[k] >= 0 || file.classes.empty()) {
      entry.label = static_cast<int>(file.labels[k]);
    }
    listing.entries.push_back(std::move(entry));
  }
}

}  // namespace calotype
