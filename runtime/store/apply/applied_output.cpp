#include "runtime/store/apply/applied_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <set>

#include "calotype/dataset/prep.h"
#include "runtime/base/files/atomic_file.h"
#include "runtime/base/files/hash.h"
#include "runtime/base/text.h"
#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/codecs/png/png.h"
#include "runtime/compute/tensor/slabs.h"
#include "runtime/execute/own_generator/picture_call.h"
#include "runtime/kernels/array_files/npy_file.h"
#include "runtime/store/formats/array_swap.h"
#include "runtime/store/formats/index_cache.h"
#include "runtime/store/prep/earlier_output.h"
#include "runtime/store/prep/output_folder.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

Error not_applied(const fs::path& path) {
  return in_the_way(path, "would be overwritten, and `apply` did not write it");
}

/// By a source's place, or after a move by its name.
bool shares_a_source(const Json& earlier, const Listing& listing) {
  const auto last_part = [](const fs::path& path) {
    return (fs::absolute(path).lexically_normal() / "").parent_path().filename();
  };
  std::set<std::optional<FileId>> ids;
  std::set<fs::path> names;
  for (const Source& source : listing.sources) {
    ids.insert(id_of(source.path));
    names.insert(last_part(source.path));
  }
  return std::ranges::any_of(earlier.at("sources"), [&](const Json& name) {
    const fs::path before = name_from_json(name);
    return id_of(before) ? ids.contains(id_of(before)) : names.contains(last_part(before));
  });
}

/// Not after np.save() over it.
bool has_its_rows(const fs::path& array, const Json& earlier) {
  try {
    const NpyHeader header = read_npy_header(array);
    return header.shape.size() > 1 && header.shape[0] == earlier.at("rows").size();
  } catch (const Error&) {
    return false;
  }
}

bool shares_a_name(const Json& earlier, const Listing& listing) {
  std::set<std::string> names;
  for (const Json& row : earlier.at("rows")) {
    names.insert(fs::path(name_from_json(row.value("path", ""))).filename());
  }
  return std::ranges::any_of(listing.entries, [&](const Entry& entry) {
    return names.contains(fs::path(entry.path).filename());
  });
}

/// Throws Json::exception, or returns false, unless the members that a rerun reads have their
/// types.
bool is_applied_list(const Json& list) {
  const auto are_texts = [](const Json& all) { return std::ranges::all_of(all, &Json::is_string); };
  const auto is_row = [](const Json& row) {
    return row.value("source", 0) >= 0 &&
           !(row.value("path", "") + row.value("file", "") + row.value("hash", "")).empty();
  };
  return list.at("version") == applied_list_version && are_texts(list.at("sources")) &&
         are_texts(list.at("classes")) && list.at("rows").is_array() &&
         std::ranges::all_of(list.at("rows"), is_row) &&
         std::ranges::all_of(list.value("earlier_files", Json::array()), is_row);
}

void write_whole(AtomicFile& file, const Json& list) {
  file.write_at(0, bytes_of(dump_json(list, 1) + '\n'));
  file.sync();
}

class ArrayOutput final : public AppliedOutput {
 public:
  ArrayOutput(const fs::path& path, const Listing& listing)
      : listing_(listing), path_(path), array_(path), list_(applied_list_path(path)) {}

  void write(size_t entry, size_t number, const Tensor& result, Json& /*row*/) override {
    {
      const std::scoped_lock lock(mutex_);
      if (header_bytes_ == 0) {
        shape_ = result.shape();
        dtype_ = result.dtype();
        first_path_ = listing_.entries[entry].path;
        header_bytes_ = header_for(0).size();
      }
      if (result.shape() != shape_) {
        throw Error(ErrorCode::conflict,
                    fmt::format("{} and {} give outputs of different sizes, which one array cannot "
                                "hold; write a folder, or give --size and --fit",
                                printable(first_path_), printable(listing_.entries[entry].path)));
      }
    }
    const uint64_t offset = header_bytes_ + number * result.nbytes();
    array_.write_at(offset, bytes_of(result));
    array_.start_write_back(offset, result.nbytes());
  }

  void commit(Json list) override {
    const std::string header = header_for(std::ssize(list.at("rows")));
    if (header.size() != header_bytes_) {
      throw Error(ErrorCode::too_large, "the output has too many dimensions").about(path_.native());
    }
    array_.write_at(0, bytes_of(header));
    write_whole(list_, list);
    array_.commit();
    list_.commit();
    // Of a dataset that was overwritten.
    if (std::error_code ignored;
        id_of(index_path(path_)) && !is_foreign_json(index_path(path_), true)) {
      fs::remove(index_path(path_), ignored);
      fs::remove(cache_path(index_path(path_)), ignored);
    }
  }

 private:
  [[nodiscard]] std::string header_for(int64_t rows) const {
    Dims shape = {rows};
    for (const int64_t extent : shape_) {
      shape.push_back(extent);
    }
    return make_npy_header(dtype_, shape, false);
  }

  const Listing& listing_;
  fs::path path_;
  AtomicFile array_;
  AtomicFile list_;
  std::mutex mutex_;
  size_t header_bytes_ = 0;
  Dims shape_;
  DType dtype_ = DType::u8;
  std::string first_path_;
};

class FolderOutput final : public AppliedOutput {
 public:
  FolderOutput(const fs::path& folder, const Listing& listing, const Json& earlier,
               const PrepOptions& options)
      : format_(options.format), quality_(options.quality), folder_(folder, listing, format_) {
    const bool overwrites = options.overwrite;
    const GoneFiles gone(earlier.is_null() ? Json() : earlier.at("sources"), listing);
    for (const char* member : {"rows", "earlier_files"}) {
      for (const Json& row : earlier.is_null() ? Json() : earlier.value(member, Json())) {
        const std::string name = name_from_json(row.value("file", ""));
        folder_.note_earlier({name, {.hash = from_hex(row.value("hash", ""))}});
        if (overwrites ||
            gone.has(row.value("source", -1), name_from_json(row.value("path", "")))) {
          removable_.insert(name);
        }
      }
    }
    for (size_t entry = 0; entry < listing.entries.size(); ++entry) {
      removable_.erase(folder_.name_of(entry));
    }
    folder_.check_names(overwrites);
  }

  void write(size_t entry, size_t /*number*/, const Tensor& result, Json& row) override {
    const Tensor image = result.dim() == 2 ? result.unsqueeze(2) : result;
    if (image.dim() != 3 || (image.size(2) != 1 && image.size(2) != 3)) {
      detail::refuse("the output is neither a gray nor an RGB picture; write a .npy");
    }
    bool is_clipped = false;
    const Tensor bytes = picture_bytes(image, is_clipped).contiguous();
    clipped_ += is_clipped ? 1 : 0;
    const ImageView view{bytes.data<const uint8_t>(), static_cast<int>(image.size(1)),
                         static_cast<int>(image.size(0)), static_cast<int>(image.size(2))};
    row.update(json_of(folder_.stage(
        entry, format_ == Format::png ? encode_png(view) : encode_jpeg(view, quality_))));
  }

  void commit(Json list) override {
    FileList made;
    for (const Json& row : list.at("rows")) {
      made.push_back({name_from_json(row.at("file")), {}});
    }
    const auto is_removable = [&](const WrittenFile& file) {
      return removable_.contains(file.path);
    };
    Json& earlier = list["earlier_files"] = Json::array();
    std::ranges::transform(folder_.sort_out(made, is_removable), std::back_inserter(earlier),
                           json_of);
    const std::string name(folder_list_name);
    AtomicFile file(folder_.staged_path(name));
    write_whole(file, list);
    file.commit();
    folder_.publish(name, OutputFolder::ListGoes::last);
  }

  [[nodiscard]] std::string warning() const override {
    return clipped_ == 0
               ? ""
               : fmt::format(
                     "{} had values beyond black or white, which were clipped; a .npy keeps them",
                     counted(clipped_, "output"));
  }

 private:
  static Json json_of(const WrittenFile& file) {
    return {{"file", name_to_json(file.path)}, {"hash", to_hex(file.fingerprint.hash)}};
  }

  Format format_;
  int quality_;
  OutputFolder folder_;
  /// The files of earlier runs whose source has gone.
  std::set<std::string> removable_;
  std::atomic<size_t> clipped_ = 0;
};

}  // namespace

Json earlier_applied_list(const fs::path& output, bool overwrites) {
  const fs::path path =
      is_array_path(output) ? applied_list_path(output) : output / folder_list_name;
  Json list;
  try {
    list = id_of(path) ? parse_json(read_text(path)) : Json();
    if (list.is_null() || is_applied_list(list)) {
      return id_of(output) ? list : Json();
    }
  } catch (const Json::exception&) {
    list = nullptr;
  }
  if (!overwrites) {
    throw not_applied(path);
  }
  return {};
}

std::unique_ptr<AppliedOutput> open_applied_output(const fs::path& output, const Listing& listing,
                                                   const Json& earlier,
                                                   const PrepOptions& options) {
  const bool overwrites = options.overwrite;
  if (!overwrites && !earlier.is_null() &&
      !(shares_a_source(earlier, listing) && shares_a_name(earlier, listing))) {
    throw in_the_way(output, "was made of other images");
  }
  if (!is_array_path(output)) {
    return std::make_unique<FolderOutput>(output, listing, earlier, options);
  }
  const std::optional<struct stat> status = status_of(output);
  if (!overwrites && status && status->st_size > 0 &&
      (earlier.is_null() || id_of(index_path(output)) || !has_its_rows(output, earlier))) {
    throw not_applied(output);
  }
  make_folders(folder_of(output));
  return std::make_unique<ArrayOutput>(output, listing);
}

}  // namespace calotype
