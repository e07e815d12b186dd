#include "calotype/dataset/folder_writer.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <map>

#include "calotype/core/text.h"
#include "calotype/io/jpeg.h"
#include "calotype/io/png.h"
#include "calotype/io/staged_folder.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

std::string output_name(const std::string& path, Format format) {
  const std::string stem = has_image_extension(path) ? path.substr(0, path.rfind('.')) : path;
  return stem + (format == Format::png ? ".png" : ".jpg");
}

/// Phones keep a.HEIC beside a.jpg. Only a file that gets written needs its name.
bool may_decode(const fs::path& path) {
  return is_decodable(format_of_file(path));
}

void check_distinct_names(const Listing& listing, Format format) {
  constexpr size_t most_shown = 10;
  std::string report;
  size_t clashes = 0;
  const auto decodes = [&](const Entry& entry) { return may_decode(listing.path_of(entry)); };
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

/// The files that earlier runs wrote in a folder, by its index. After a crash there are two
/// indexes, and a file may be as either says.
class EarlierFiles {
 public:
  explicit EarlierFiles(const fs::path& folder) : folder_(folder) {
    read(folder / folder_index_name);
    read(pending_path(folder / folder_index_name));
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
  void read(const fs::path& index) {
    if (id_of(index)) {
      for (WrittenFile& file : read_written_files(index)) {
        files_.emplace(std::move(file.path), file.fingerprint);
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
  FolderWriter(const fs::path& folder, const Listing& listing, Format format, int quality)
      : folder_(folder),
        listing_(listing),
        format_(format),
        quality_(quality),
        staged_(folder),
        earlier_(folder),
        files_(listing.entries.size()) {
    std::vector<FileId> sources(listing.entries.size());
    std::ranges::transform(listing.entries, sources.begin(), &Entry::id);
    std::ranges::sort(sources);
    for (const Entry& entry : listing.entries) {
      try {
        check_writable(output_name(entry.path, format), sources);
      } catch (const Error&) {
        if (may_decode(listing.path_of(entry))) {
          throw;
        }
      }
    }
  }

  double add(size_t entry, const ImageView& image) override {
    const std::string name = output_name(listing_.entries[entry].path, format_);
    const std::vector<uint8_t> bytes =
        format_ == Format::png ? encode_png(image) : encode_jpeg(image, quality_);
    const fs::path staged = staged_.path_of(name);
    make_folders(staged.parent_path());
    const Descriptor file(open(staged.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (!file) {
      throw file_failure("write", folder_ / name, errno);
    }
    write_at(file, 0, bytes, folder_ / name);
    struct stat status{};
    fstat(file.get(), &status);
    files_[entry] = {name, {bytes.size(), modified_ns(status), hash_of(bytes)}};
    return 0;
  }

  void skip(size_t /*entry*/) override {}
  void abandon() override {}

  std::vector<std::string> commit(const IndexContents& contents) override {
    std::erase_if(files_, [](const WrittenFile& file) { return file.path.empty(); });
    // The index goes first under its pending name, so that after a crash every file is accounted
    // for.
    const std::string pending = pending_path(folder_index_name);
    std::vector<std::string> names = {pending};
    for (const WrittenFile& file : files_) {
      earlier_.forget(file.path);
      names.push_back(file.path);
    }
    const FileList remaining = earlier_.still_there();
    Json output = {{"format", format_ == Format::png ? "png" : "jpeg"}};
    if (format_ == Format::jpeg) {
      output["quality"] = quality_;
    }
    AtomicFile index(staged_.path_of(pending));
    write_index(index, contents, output, {files_, remaining});
    index.commit();
    staged_.publish(names);
    rename_file(folder_ / pending, folder_ / folder_index_name);
    if (remaining.empty()) {
      return {};
    }
    return {fmt::format("{} still holds images of earlier runs ({} in all), such as {}",
                        printable(folder_.native()), remaining.size(),
                        printable(remaining.front().path))};
  }

 private:
  void check_writable(const std::string& name, const std::vector<FileId>& sources) const {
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
    if (std::ranges::binary_search(sources, id_of(status))) {
      throw would_overwrite_source(path);
    }
    if (!earlier_.unchanged(name)) {
      throw Error(ErrorCode::conflict,
                  "would be overwritten, and Calotype did not write it; move it, or choose "
                  "another output")
          .about(path.native());
    }
  }

  fs::path folder_;
  const Listing& listing_;
  Format format_;
  int quality_;
  StagedFolder staged_;
  EarlierFiles earlier_;
  /// One for each entry, without a name until it is written.
  FileList files_;
};

}  // namespace

std::unique_ptr<Writer> make_folder_writer(const fs::path& folder, const Listing& listing,
                                           Format format, int quality) {
  fs::path target = folder;
  while (target.has_parent_path() && target != target.root_path() &&
         (!target.has_filename() || target.filename() == ".")) {
    target = target.parent_path();
  }
  target = follow_links(target);
  std::error_code ignored;
  if (id_of(target) && !fs::is_directory(target, ignored)) {
    throw Error(ErrorCode::conflict,
                "is a file, but an output that does not end in .npy is a folder")
        .about(target.native());
  }
  check_distinct_names(listing, format);
  return std::make_unique<FolderWriter>(target, listing, format, quality);
}

}  // namespace calotype
