#include "calotype/dataset/folder_writer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "calotype/core/text.h"
#include "calotype/io/jpeg.h"
#include "calotype/io/png.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

std::string output_name(const std::string& path, Format format) {
  const std::string stem = has_image_extension(path) ? path.substr(0, path.rfind('.')) : path;
  return stem + (format == Format::png ? ".png" : ".jpg");
}

void check_distinct_names(const Listing& listing, Format format) {
  constexpr size_t most_shown = 10;
  std::string report;
  size_t clashes = 0;
  const auto clash = [&](const Entry& a, const Entry& b, const std::string& name) {
    if (++clashes <= most_shown) {
      report += fmt::format("\n  {} and {} both need {}", printable(listing.path_of(a).native()),
                            printable(listing.path_of(b).native()), printable(name));
    }
  };
  std::map<std::string, const Entry*> owners;
  for (const Entry& entry : listing.entries) {
    if (const auto [owner, added] = owners.emplace(output_name(entry.path, format), &entry);
        !added) {
      clash(*owner->second, entry, owner->first);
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

/// What the folder's index says that Calotype wrote there.
struct EarlierFiles {
  /// By the last run, if it had the same sources. This run replaces or removes them.
  Names superseded;
  Names all;

  void read(const fs::path& index_file, const Listing& listing) {
    if (!id_of(index_file)) {
      return;
    }
    const Json index = read_index(index_file);
    try {
      const bool same_job = index.at("sources") == names_to_json(listing.sources);
      for (const Json& file : index.at("files")) {
        all.insert(name_from_json(file));
        if (same_job) {
          superseded.insert(name_from_json(file));
        }
      }
      for (const Json& file : index.at("earlier_files")) {
        all.insert(name_from_json(file));
      }
    } catch (const Json::exception&) {
      throw Error(ErrorCode::bad_data, "damaged index").about(index_file.native());
    }
    // These names are about to be trusted with a removal, and we write none like them.
    std::erase_if(superseded, [](const std::string& name) {
      return name.starts_with('/') || ("/" + name).find("/../") != std::string::npos;
    });
  }
};

/// A hidden folder for unfinished files, held by one run at a time and removed at its end.
class Staging {
 public:
  explicit Staging(const fs::path& output)
      : inside_output_(id_of(output).has_value()),
        path_(inside_output_
                  ? output / ".calotype-staging"
                  : folder_of(output) / ("." + output.filename().native() + ".calotype-staging")) {
    make_folders(path_);
    lock_ = open_folder(path_);
    if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw Error(ErrorCode::conflict, "another run is writing there").about(output.native());
    }
    std::error_code ignored;
    fs::remove_all(files(), ignored);  // What a killed run left.
    make_folders(files());
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] fs::path files() const { return path_ / "files"; }
  [[nodiscard]] bool inside_output() const { return inside_output_; }

  void sync() const {
    if (syncfs(lock_.get()) != 0 && errno != ENOSYS) {
      throw file_failure("write", path_, errno);
    }
  }

 private:
  bool inside_output_;
  fs::path path_;
  Descriptor lock_;
};

class FolderWriter final : public Writer {
 public:
  FolderWriter(const fs::path& folder, const Listing& listing, Format format, int quality)
      : folder_(folder), listing_(listing), format_(format), quality_(quality), staging_(folder) {
    earlier_.read(index_file(), listing);
    earlier_.read(pending_path(index_file()), listing);
    for (const Entry& entry : listing.entries) {
      sources_.push_back(entry.id);
    }
    std::ranges::sort(sources_);
    for (const Entry& entry : listing.entries) {
      check_replaceable(output_name(entry.path, format));
    }
  }

  double add(size_t entry, const ImageView& image) override {
    const std::string name = output_name(listing_.entries[entry].path, format_);
    const fs::path staged = staging_.files() / name;
    make_folders(staged.parent_path());
    const Descriptor file(open(staged.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (!file) {
      throw file_failure("write", folder_ / name, errno);
    }
    write_at(file, 0, format_ == Format::png ? encode_png(image) : encode_jpeg(image, quality_),
             folder_ / name);
    return 0;
  }

  void skip(size_t /*entry*/) override {}
  void abandon() override {}

  void commit(const IndexContents& contents) override {
    std::vector<std::string> files;
    for (size_t i = 0; i < contents.outcomes.size(); ++i) {
      if (contents.outcomes[i].problem.empty()) {
        files.push_back(output_name(listing_.entries[i].path, format_));
        earlier_.all.erase(files.back());
        earlier_.superseded.erase(files.back());
      }
    }
    Json output = {{"format", format_ == Format::png ? "png" : "jpeg"}};
    if (format_ == Format::jpeg) {
      output["quality"] = quality_;
    }
    output["files"] = names_to_json(files);
    // The superseded ones too: if this run is killed, the next must still know them as ours.
    std::erase_if(earlier_.all, [&](const std::string& name) { return !id_of(folder_ / name); });
    output["earlier_files"] = names_to_json(earlier_.all);

    AtomicFile index(staging_.files() / folder_index_name);
    write_index(index, contents, output);
    index.commit();
    staging_.sync();
    if (staging_.inside_output()) {
      move_into_folder(files);
    } else {
      rename_file(staging_.files(), folder_);
    }
  }

 private:
  [[nodiscard]] fs::path index_file() const { return folder_ / folder_index_name; }

  [[nodiscard]] bool is_source(const fs::path& path) const {
    const std::optional<FileId> id = id_of(path);
    return id && std::ranges::binary_search(sources_, *id);
  }

  void check_replaceable(const std::string& name) const {
    const fs::path path = folder_ / name;
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) {
      if (errno != ENOENT) {
        throw file_failure("write", path, errno);
      }
      return;
    }
    if (is_source(path)) {
      throw Error(ErrorCode::conflict, "is a source, and would be overwritten")
          .about(path.native());
    }
    if (!earlier_.all.contains(name) || S_ISDIR(status.st_mode)) {
      throw Error(ErrorCode::conflict,
                  "would be overwritten, and Calotype did not write it; choose another output")
          .about(path.native());
    }
  }

  /// The folder may hold the user's own files too, so it cannot be replaced as a whole.
  void move_into_folder(const std::vector<std::string>& files) const {
    for (const std::string& name : files) {
      make_folders((folder_ / name).parent_path());
    }
    rename_file(staging_.files() / folder_index_name, pending_path(index_file()));
    for (const std::string& name : files) {
      rename_file(staging_.files() / name, folder_ / name);
    }
    for (const std::string& name : earlier_.superseded) {
      if (!is_source(folder_ / name) && unlink((folder_ / name).c_str()) == 0) {
        // An emptied folder would still count as a class.
        for (fs::path parent = fs::path(name).parent_path();
             !parent.empty() && rmdir((folder_ / parent).c_str()) == 0;) {
          parent = parent.parent_path();
        }
      }
    }
    rename_file(pending_path(index_file()), index_file());
  }

  fs::path folder_;
  const Listing& listing_;
  Format format_;
  int quality_;
  Staging staging_;
  EarlierFiles earlier_;
  std::vector<FileId> sources_;
};

}  // namespace

std::unique_ptr<Writer> make_folder_writer(const fs::path& folder, const Listing& listing,
                                           Format format, int quality) {
  const fs::path target = follow_links(folder.has_filename() ? folder : folder.parent_path());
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
