#include "runtime/pipelines/applied_output.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <map>
#include <mutex>
#include <set>

#include "calotype/dataset/prep.h"
#include "calotype/tensor/factories.h"
#include "runtime/array_files/npy_file.h"
#include "runtime/codecs/png/png.h"
#include "runtime/core/text.h"
#include "runtime/dataset/prep/earlier_output.h"
#include "runtime/dataset/prep/writer.h"
#include "runtime/dataset/store/array_swap.h"
#include "runtime/dataset/store/index_cache.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/hash.h"
#include "runtime/io/staged_folder.h"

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

/// Calls `put(place in C order, value)` for an (H, W, C) tensor of any strides.
template <typename Element, typename Put>
void for_each_pixel(const Tensor& image, const Put& put) {
  const auto* first = static_cast<const Element*>(image.data_ptr());
  const int64_t width = image.size(1);
  const int64_t channels = image.size(2);
  const int64_t step = image.stride(1);
  for (int64_t y = 0; y < image.size(0); ++y) {
    for (int64_t c = 0; c < channels; ++c) {
      const Element* row = first + y * image.stride(0) + c * image.stride(2);
#pragma GCC unroll 8
      for (int64_t x = 0; x < width; ++x) {
        put((y * width + x) * channels + c, row[x * step]);
      }
    }
  }
}

/// Tensor's own copy is slow where the innermost dimension is as short as three channels.
Tensor dense(const Tensor& result) {
  if (result.dim() != 3 || result.is_contiguous()) {
    return result.contiguous();
  }
  const Tensor copy = empty(result.shape(), result.dtype());
  detail::with_type(result.dtype(), [&]<typename Element>(Element) {
    auto* out = static_cast<Element*>(copy.data_ptr());
    for_each_pixel<Element>(result, [out](int64_t place, Element value) { out[place] = value; });
  });
  return copy;
}

class ArrayOutput final : public AppliedOutput {
 public:
  explicit ArrayOutput(const fs::path& path)
      : path_(path), array_(path), list_(applied_list_path(path)) {}

  void write(size_t number, const Entry& entry, const Tensor& result, Json& /*row*/) override {
    {
      const std::scoped_lock lock(mutex_);
      if (header_bytes_ == 0) {
        shape_ = result.shape();
        dtype_ = result.dtype();
        first_path_ = entry.path;
        header_bytes_ = header_for(0).size();
      }
      if (result.shape() != shape_) {
        throw Error(ErrorCode::conflict,
                    fmt::format("{} and {} give outputs of different sizes, which one array cannot "
                                "hold; write a folder, or give --size",
                                printable(first_path_), printable(entry.path)));
      }
    }
    const Tensor row = dense(result);
    const uint64_t offset = header_bytes_ + number * row.nbytes();
    array_.write_at(
        offset, {static_cast<const uint8_t*>(row.data_ptr()), static_cast<size_t>(row.nbytes())});
    array_.start_write_back(offset, row.nbytes());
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
  FolderOutput(const fs::path& folder, const Listing& listing, const Json& earlier, bool overwrites)
      : folder_(folder) {
    const GoneFiles gone(earlier.is_null() ? Json() : earlier.at("sources"), listing);
    for (const char* member : {"rows", "earlier_files"}) {
      for (const Json& row : earlier.is_null() ? Json() : earlier.value(member, Json())) {
        const std::string name = name_from_json(row.value("file", ""));
        hashes_[name] = row.value("hash", "");
        if (overwrites ||
            gone.has(row.value("source", -1), name_from_json(row.value("path", "")))) {
          removable_.insert(name);
        }
      }
    }
    std::set<FileId> sources;
    for (const Entry& entry : listing.entries) {
      sources.insert(entry.id);
    }
    std::map<std::string, const Entry*> owners;
    for (const Entry& entry : listing.entries) {
      removable_.erase(name_of(entry));
      if (!entry.problem.empty()) {
        continue;
      }
      const auto [owner, is_new] = owners.emplace(name_of(entry), &entry);
      if (!is_new) {
        throw Error(
            ErrorCode::conflict,
            fmt::format("{} and {} would both become {}; rename one, or write a .npy",
                        printable(listing.path_of(*owner->second).native()),
                        printable(listing.path_of(entry).native()), printable(owner->first)));
      }
      const fs::path path = folder / owner->first;
      if (id_of(path) && sources.contains(id_of(path).value_or(FileId()))) {
        throw would_overwrite_source(path);
      }
      if (id_of(path) && !overwrites && !is_unchanged(owner->first)) {
        throw not_applied(path);
      }
    }
    std::erase_if(removable_, [&](const std::string& name) {
      const std::optional<FileId> id = id_of(folder / name);
      return !id || sources.contains(*id) || !is_unchanged(name);
    });
    staged_ = std::make_unique<StagedFolder>(folder);
  }

  void write(size_t /*number*/, const Entry& entry, const Tensor& result, Json& row) override {
    const Tensor image = result.dim() == 2 ? result.unsqueeze(2) : result;
    if (image.dim() != 3 || (image.size(2) != 1 && image.size(2) != 3)) {
      detail::refuse("the output is neither a gray nor an RGB picture; write a .npy");
    }
    const Tensor bytes = to_bytes(image);
    const std::vector<uint8_t> png =
        encode_png({bytes.data<const uint8_t>(), static_cast<int>(image.size(1)),
                    static_cast<int>(image.size(0)), static_cast<int>(image.size(2))});
    const fs::path path = staged_->path_of(name_of(entry));
    make_folders(path.parent_path());
    const Descriptor file(open(path.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC | O_EXCL, 0666));
    if (!file) {
      throw file_failure("write", folder_ / name_of(entry), errno);
    }
    write_at(file, 0, png, folder_ / name_of(entry));
    row.update({{"file", name_to_json(name_of(entry))}, {"hash", to_hex(hash_of(png))}});
  }

  void commit(Json list) override {
    std::vector<std::string> names;
    for (const Json& row : list.at("rows")) {
      hashes_.erase(names.emplace_back(name_from_json(row.at("file"))));
    }
    Json& earlier = list["earlier_files"] = Json::array();
    for (const auto& [name, hash] : hashes_) {
      if (id_of(folder_ / name) && !removable_.contains(name)) {
        earlier.push_back({{"file", name_to_json(name)}, {"hash", hash}});
      }
    }
    AtomicFile file(staged_->path_of(names.emplace_back(folder_list_name)));
    write_whole(file, list);
    file.commit();
    staged_->publish(names);
    remove_from_folder(folder_, std::vector(removable_.begin(), removable_.end()));
  }

  [[nodiscard]] std::string warning() const override {
    return clipped_ == 0
               ? ""
               : fmt::format(
                     "{} had values beyond black or white, which were clipped; a .npy keeps them",
                     counted(clipped_, "output"));
  }

 private:
  [[nodiscard]] bool is_unchanged(const std::string& name) const {
    return hashes_.contains(name) &&
           hashes_.at(name) == to_hex(hash_of(bytes_of(read_text(folder_ / name))));
  }

  static std::string name_of(const Entry& entry) {
    const std::string_view path = entry.path;
    return std::string(has_image_extension(path) ? path.substr(0, path.rfind('.')) : path) + ".png";
  }

  /// The reverse of what the pipeline was fed: floats run from 0 to 1.
  Tensor to_bytes(const Tensor& image) {
    if (image.dtype() == DType::u8) {
      return dense(image);
    }
    const float scale = is_float(image.dtype()) || image.dtype() == DType::boolean ? 255 : 1;
    const float offset = image.dtype() == DType::i8 ? 128.5F : 0.5F;
    const Tensor bytes = empty(image.shape(), DType::u8);
    auto* out = bytes.data<uint8_t>();
    bool is_clipped = false;
    for_each_pixel<float>(image.to(DType::f32), [&](int64_t place, float value) {
      const float level = value * scale + offset;
      // A NaN is black.
      const float kept = level > 0 ? std::min(level, 255.999F) : 0;
      is_clipped |= kept != level;
      out[place] = static_cast<uint8_t>(kept);
    });
    clipped_ += is_clipped ? 1 : 0;
    return bytes;
  }

  fs::path folder_;
  /// Of the files that earlier runs wrote.
  std::map<std::string, std::string> hashes_;
  /// Those among them whose source has gone.
  std::set<std::string> removable_;
  std::unique_ptr<StagedFolder> staged_;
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
                                                   const Json& earlier, bool overwrites) {
  if (!overwrites && !earlier.is_null() &&
      !(shares_a_source(earlier, listing) && shares_a_name(earlier, listing))) {
    throw in_the_way(output, "was made of other images");
  }
  if (!is_array_path(output)) {
    return std::make_unique<FolderOutput>(output_folder(output), listing, earlier, overwrites);
  }
  const std::optional<struct stat> status = status_of(output);
  if (!overwrites && status && status->st_size > 0 &&
      (earlier.is_null() || id_of(index_path(output)) || !has_its_rows(output, earlier))) {
    throw not_applied(output);
  }
  make_folders(folder_of(output));
  return std::make_unique<ArrayOutput>(output);
}

}  // namespace calotype
