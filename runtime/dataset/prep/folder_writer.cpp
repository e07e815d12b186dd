#include "runtime/dataset/prep/folder_writer.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <map>
#include <set>

#include "runtime/codecs/decoder.h"
#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/png/png.h"
#include "runtime/core/text.h"
#include "runtime/dataset/prep/earlier_output.h"
#include "runtime/io/failures.h"
#include "runtime/io/staged_folder.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

std::string output_name(std::string_view path, Format format) {
  const std::string stem(has_image_extension(path) ? path.substr(0, path.rfind('.')) : path);
  return stem + (format == Format::png ? ".png" : ".jpg");
}

/// Cameras keep a.HEIC or a.NEF beside a.jpg. Only a file that gets written needs its name.
bool may_decode(const Listing& listing, const Entry& entry) {
  try {
    return entry.problem.empty() &&
           (entry.is_streamed() || read_image_header(*listing.open(entry)).width > 0);
  } catch (const Error& error) {
    if (!is_fault_of_image(error)) {
      rethrow_about(error, listing.path_of(entry).native());
    }
    return false;
  }
}

void check_distinct_names(const Listing& listing, Format format) {
  constexpr size_t most_shown = 10;
  std::string report;
  size_t clashes = 0;
  const auto decodes = [&](const Entry& entry) { return may_decode(listing, entry); };
  const auto clash = [&](const Entry& a, const Entry& b, const std::string& name) {
    if (decodes(a) && decodes(b) && ++clashes <= most_shown) {
      report += fmt::format("\n  {} and {} both need {}", printable(listing.path_of(a).native()),
                            printable(listing.path_of(b).native()), printable(name));
    }
  };
  std::map<std::string, const Entry*> owners;
  for (const Entry& entry : listing.entries) {
    const auto [owner, added] = owners.emplace(output_name(entry.path, format), &entry);
    if (!added && decodes(*owner->second)) {
      clash(*owner->second, entry, owner->first);
    } else {
      owner->second = &entry;
    }
  }
  for (const auto& [name, entry] : owners) {
    const auto inside = owners.lower_bound(name + '/');
    if (inside != owners.end() && inside->first.starts_with(name + '/')) {
      clash(*entry, *inside->second, name);
    }
  }
  if (clashes > 0) {
    throw Error(ErrorCode::conflict,
                fmt::format("sources would map to one output name ({} in all); rename them, or "
                            "write a .npy:{}",
                            clashes, report));
  }
}

Error not_ours(const fs::path& path) {
  return in_the_way(path, "would be overwritten, and Calotype did not write it");
}

/// The files that earlier runs wrote in a folder, by its index. After a crash there are two
/// indexes, and a file may be as either says.
class EarlierFiles {
 public:
  EarlierFiles(fs::path folder, const std::optional<Index>& index,
               const std::optional<Index>& pending)
      : folder_(std::move(folder)) {
    for (const std::optional<Index>* each : {&index, &pending}) {
      if (*each) {
        add(**each);
      }
    }
  }

  /// Empty if we did not write the file, or someone has changed it since.
  [[nodiscard]] std::optional<Fingerprint> unchanged(const std::string& name) const {
    struct stat status{};
    if (lstat((folder_ / name).c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
      return std::nullopt;
    }
    const auto [first, last] = files_.equal_range(name);
    for (auto file = first; file != last; ++file) {
      const Fingerprint& written = file->second;
      // Copying a folder changes its times.
      if (std::cmp_equal(status.st_size, written.size) &&
          (modified_ns(status) == written.modified_ns || hash_now(name) == written.hash)) {
        return written;
      }
    }
    return std::nullopt;
  }

  void forget(const std::string& name) { files_.erase(name); }

  [[nodiscard]] FileList still_there() const {
    FileList remaining;
    for (auto file = files_.begin(); file != files_.end(); file = files_.upper_bound(file->first)) {
      if (const std::optional<Fingerprint> fingerprint = unchanged(file->first)) {
        remaining.push_back({file->first, *fingerprint});
      }
    }
    return remaining;
  }

 private:
  void add(const Index& index) {
    for (const FileList* list : {&index.files.of_rows, &index.files.of_earlier_runs}) {
      for (const WrittenFile& file : *list) {
        files_.emplace(file.path, file.fingerprint);
      }
    }
  }

  [[nodiscard]] uint64_t hash_now(const std::string& name) const {
    return hash_of(bytes_of(read_text(folder_ / name)));
  }

  fs::path folder_;
  std::multimap<std::string, Fingerprint> files_;
};

class FolderWriter final : public Writer {
 public:
  FolderWriter(const fs::path& folder, const PrepJob& job, RowCache& cache)
      : folder_(folder),
        job_(job),
        cache_(cache),
        staged_(job.options.dry_run ? nullptr : std::make_unique<StagedFolder>(folder)),
        index_(index_if_readable(folder / folder_index_name)),
        earlier_(folder, index_, index_if_readable(pending_path(folder / folder_index_name))),
        files_(job.outcomes.size()),
        is_staged_(job.outcomes.size()) {
    const Listing& listing = job.listing;
    std::ranges::transform(listing.entries, std::back_inserter(sources_), &Entry::id);
    std::ranges::sort(sources_);
    for (size_t entry = 0; entry < listing.entries.size(); ++entry) {
      try {
        check_writable(name_of(entry));
      } catch (const Error&) {
        if (may_decode(listing, listing.entries[entry])) {
          throw;
        }
      }
    }
    const std::optional<struct stat> status = status_of(folder / folder_index_name);
    if (index_ && index_->files.of_rows.size() == index_->rows.size()) {
      note_gone_sources(*index_);
    }
    if (index_ && status && is_usable(*index_)) {
      recalled_ = &cache.add({std::move(*index_), changed_ns(*status)}).index;
    }
  }

  [[nodiscard]] bool keeps_order() const override { return false; }
  [[nodiscard]] bool was_up_to_date() const override { return was_up_to_date_; }

  void begin() override {
    const size_t count = job_.outcomes.size();
    if (recalled_ == nullptr) {
      job_.announce(fmt::format("writing {}: {}, {} before compression",
                                printable(folder_.native()), counted(count, "file"),
                                readable_bytes(count * job_.options.recipe.row_bytes())));
    }
  }

  double add(size_t entry, std::span<const uint8_t> row) override {
    const PrepOptions& options = job_.options;
    const Recipe& recipe = options.recipe;
    const ImageView image{row.data(), recipe.width, recipe.height, recipe.channels()};
    stage(entry,
          options.format == Format::png ? encode_png(image) : encode_jpeg(image, options.quality));
    return 0;
  }

  bool reuse(size_t entry, const CachedRow& cached, std::vector<uint8_t>& /*scratch*/) override {
    const WrittenFile& made = cache_.store_of(cached).index.files.of_rows[cached.place];
    const auto as_made = [&](const std::string& name) {
      const std::optional<Fingerprint> there = earlier_.unchanged(name);
      return there && there->hash == made.fingerprint.hash ? there : std::nullopt;
    };
    if (const std::optional<Fingerprint> in_place = as_made(name_of(entry))) {
      files_[entry] = {name_of(entry), *in_place};
      return true;
    }
    if (!as_made(made.path)) {
      return false;
    }
    stage(entry, bytes_of(read_text(folder_ / made.path)));
    return true;
  }

  void skip(size_t /*entry*/) override {}
  void abandon() override {}

  void commit() override {
    // The index goes first under its pending name, so that after a crash every file is accounted
    // for.
    const std::string pending = pending_path(folder_index_name);
    std::vector<std::string> names = {pending};
    FolderFiles files;
    for (size_t entry = 0; entry < files_.size(); ++entry) {
      if (is_staged_[entry]) {
        names.push_back(files_[entry].path);
      }
      if (!files_[entry].path.empty()) {
        earlier_.forget(files_[entry].path);
        files.of_rows.push_back(std::move(files_[entry]));
      }
    }
    was_up_to_date_ =
        names.size() == 1 && recalled_ != nullptr && has_same_rows(*recalled_, job_.draft_index());
    const std::vector<std::string> leftovers = sort_out(earlier_.still_there(), files);
    AtomicFile index(staged_->path_of(pending));
    index.take_permissions_of(folder_ / folder_index_name);
    write_index(index, job_.draft_index(encoding()), files);
    index.commit();
    staged_->publish(names);
    remove_from_folder(folder_, leftovers);
    if (!leftovers.empty()) {
      job_.note(fmt::format("removed {} of earlier runs from {}",
                            counted(leftovers.size(), "image"), printable(folder_.native())));
    }
    rename_file(folder_ / pending, folder_ / folder_index_name);
    if (const FileList& remaining = files.of_earlier_runs;
        !remaining.empty() && job_.options.shard.parts == 1) {
      job_.warn(fmt::format("{} still holds images of earlier runs ({} in all), such as {}",
                            printable(folder_.native()), remaining.size(),
                            printable(remaining.front().path)));
    }
  }

 private:
  void note_gone_sources(const Index& index) {
    std::set<std::string_view> listed;
    for (const Entry& entry : job_.listing.entries) {
      listed.insert(entry.path);
    }
    const GoneFiles gone(index.head.value("sources", Json::array()), job_.listing);
    for (size_t row = 0; row < index.rows.size(); ++row) {
      if (const Record record = index.rows[row];
          !listed.contains(record.path) && gone.has(record.source, record.path)) {
        of_gone_sources_.insert(index.files.of_rows[row].path);
      }
    }
  }

  /// Returns the names of the earlier files that are to go, and adds the others to `files`. A shard
  /// cannot tell what is another shard's.
  [[nodiscard]] std::vector<std::string> sort_out(const FileList& earlier,
                                                  FolderFiles& files) const {
    const auto last_part = [](const std::string& name) { return name.substr(name.rfind('/') + 1); };
    std::set<std::pair<uint64_t, std::string>> made;
    for (size_t k = 0; !earlier.empty() && k < files.of_rows.size(); ++k) {
      made.emplace(files.of_rows[k].fingerprint.hash, last_part(files.of_rows[k].path));
    }
    std::vector<std::string> leftovers;
    for (const WrittenFile& file : earlier) {
      const bool is_unwanted = job_.options.overwrite || of_gone_sources_.contains(file.path) ||
                               made.contains({file.fingerprint.hash, last_part(file.path)});
      const bool is_source =
          std::ranges::binary_search(sources_, id_of(folder_ / file.path).value_or(FileId()));
      is_unwanted && !is_source && job_.options.shard.parts == 1
          ? leftovers.push_back(file.path)
          : files.of_earlier_runs.push_back(file);
    }
    return leftovers;
  }

  std::optional<Index> index_if_readable(const fs::path& path) {
    std::optional<Index> index;
    try {
      index = id_of(path) ? std::optional(read_index(path)) : std::nullopt;
      has_lost_track_ |= index && !index->is_untouched;
    } catch (const Error& error) {
      if (!is_fault_of_image(error)) {
        throw;
      }
      job_.warn(fmt::format("{}; rebuilding {}", error.what(), printable(folder_.native())));
      has_lost_track_ = true;
    }
    return index;
  }

  [[nodiscard]] std::string name_of(size_t entry) const {
    return output_name(job_.listing.entries[entry].path, job_.options.format);
  }

  [[nodiscard]] Json encoding() const {
    const PrepOptions& options = job_.options;
    return options.format == Format::png ? Json{{"format", "png"}}
                                         : Json{{"format", "jpeg"}, {"quality", options.quality}};
  }

  [[nodiscard]] bool is_usable(const Index& index) const {
    std::string reason = why_unusable(index.head, job_);
    const Json wanted = encoding();
    for (const auto& [key, value] : wanted.items()) {
      reason = index.head.value(key, Json()) == value ? reason : "the format has changed";
    }
    if (!index.is_untouched || index.files.of_rows.size() != index.rows.size()) {
      reason = "damaged or edited index";
    }
    if (!reason.empty()) {
      job_.note(fmt::format("rebuilding {}: {}", printable(folder_.native()), reason));
    }
    return reason.empty();
  }

  void stage(size_t entry, std::span<const uint8_t> bytes) {
    const std::string name = name_of(entry);
    const fs::path staged = staged_->path_of(name);
    make_folders(staged.parent_path());
    const Descriptor file(open(staged.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC | O_EXCL, 0666));
    if (!file) {
      throw file_failure("write", folder_ / name, errno);
    }
    write_at(file, 0, bytes, folder_ / name);
    if (has_lost_track_ && !job_.options.overwrite && id_of(folder_ / name) &&
        !earlier_.unchanged(name) &&
        !std::ranges::equal(bytes_of(read_text(folder_ / name)), bytes) &&
        !differs_only_in_compression(folder_ / name, staged)) {
      throw not_ours(folder_ / name);
    }
    struct stat status{};
    fstat(file.get(), &status);
    files_[entry] = {name, {bytes.size(), modified_ns(status), hash_of(bytes)}};
    is_staged_[entry] = true;
  }

  void check_writable(const std::string& name) const {
    const fs::path path = folder_ / name;
    if (path.filename().native().size() > NAME_MAX) {
      throw file_failure("write", path, ENAMETOOLONG);
    }
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) {
      if (errno != ENOENT) {
        throw file_failure("write", path, errno);
      }
      return;
    }
    if (std::ranges::binary_search(sources_, id_of(status))) {
      throw would_overwrite_source(path);
    }
    const bool may_replace = job_.options.overwrite && S_ISREG(status.st_mode);
    if (!has_lost_track_ && !earlier_.unchanged(name) && !may_replace) {
      throw not_ours(path);
    }
  }

  fs::path folder_;
  const PrepJob& job_;
  const RowCache& cache_;
  std::unique_ptr<StagedFolder> staged_;
  /// With a damaged index, a file in the way may be ours. It is if we make the same picture.
  bool has_lost_track_ = false;
  std::optional<Index> index_;
  EarlierFiles earlier_;
  /// The files in that index whose source has gone.
  std::set<std::string> of_gone_sources_;
  /// Sorted.
  std::vector<FileId> sources_;
  /// That index, once the RowCache has it.
  const Index* recalled_ = nullptr;
  /// One for each entry, without a name until it is written.
  FileList files_;
  std::vector<std::atomic<bool>> is_staged_;
  bool was_up_to_date_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_folder_writer(const fs::path& folder, const PrepJob& job,
                                           RowCache& cache) {
  const fs::path target = output_folder(folder);
  check_distinct_names(job.listing, job.options.format);
  return std::make_unique<FolderWriter>(target, job, cache);
}

}  // namespace calotype
