#include "calotype/loader/images.h"

#include <fmt/core.h>

#include <algorithm>

#include "calotype/core/warnings.h"
#include "runtime/core/text.h"
#include "runtime/dataset/store/reader.h"
#include "runtime/loader/sample_source.h"
#include "runtime/loader/split.h"
#include "runtime/sources/scan.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// Millions of files take little room: each has its name below its folder, and 16 bytes.
class FileCatalog final : public SampleSource {
 public:
  FileCatalog(std::vector<fs::path> folders, std::vector<std::string> classes)
      : folders_(std::move(folders)), classes_(std::move(classes)) {}

  void add(int folder, const std::string& name, int64_t label) {
    names_ += name;
    files_.push_back({names_.size(), folder, static_cast<int32_t>(label)});
  }

  [[nodiscard]] int64_t size() const override { return std::ssize(files_); }
  [[nodiscard]] const std::vector<std::string>& classes() const override { return classes_; }
  [[nodiscard]] int64_t label(int64_t position) const override { return files_[position].label; }

  [[nodiscard]] fs::path path(int64_t position) const override {
    return folders_[files_[position].folder] / name_at(position);
  }

  void read(int64_t position, const Request& request) const override {
    FileSource file(working_folder_ / path(position));
    request.worker.decode_crop(file, request.choose, request.is_known_whole, request.use);
  }

 private:
  struct Item {
    size_t name_end;
    int32_t folder;
    int32_t label;
  };

  [[nodiscard]] std::string_view name_at(int64_t position) const {
    const size_t start = position == 0 ? 0 : files_[position - 1].name_end;
    return std::string_view(names_).substr(start, files_[position].name_end - start);
  }

  /// The paths stay good if the program changes its folder.
  fs::path working_folder_ = fs::current_path();
  std::vector<fs::path> folders_;
  std::vector<std::string> classes_;
  std::string names_;
  std::vector<Item> files_;
};

class Subset final : public SampleSource {
 public:
  Subset(std::shared_ptr<const SampleSource> whole, std::span<const int64_t> positions)
      : whole_(std::move(whole)), positions_(positions.begin(), positions.end()) {
    for (int64_t& position : positions_) {
      position = checked_position(position, whole_->size());
    }
  }

  [[nodiscard]] int64_t size() const override { return std::ssize(positions_); }
  [[nodiscard]] const std::vector<std::string>& classes() const override {
    return whole_->classes();
  }
  [[nodiscard]] int64_t label(int64_t position) const override {
    return whole_->label(positions_[position]);
  }
  [[nodiscard]] fs::path path(int64_t position) const override {
    return whole_->path(positions_[position]);
  }
  void read(int64_t position, const Request& request) const override {
    whole_->read(positions_[position], request);
  }

 private:
  std::shared_ptr<const SampleSource> whole_;
  std::vector<int64_t> positions_;
};

}  // namespace

int64_t checked_position(int64_t position, int64_t size) {
  if (position < -size || position >= size) {
    throw Error(ErrorCode::out_of_range,
                fmt::format("index {} is out of range for {}", position, counted(size, "image")));
  }
  return position < 0 ? position + size : position;
}

Images::Images(std::span<const fs::path> sources) {
  const Listing listing = scan(sources);
  std::ranges::for_each(listing.warnings, warn);
  auto files = std::make_shared<FileCatalog>(listing.sources, listing.classes);
  for (const Entry& entry : listing.entries) {
    if (entry.path.ends_with('/')) {
      warn(
          fmt::format("skipped {}: {}", printable(listing.path_of(entry).native()), entry.problem));
    } else {
      files->add(entry.source, entry.path, entry.label.value_or(-1));
    }
  }
  if (files->size() == 0 && !sources.empty()) {
    throw Error(ErrorCode::not_found, "holds no images").about(sources[0].native());
  }
  source_ = std::move(files);
}

Images::Images(std::span<const fs::path> files, std::span<const int64_t> labels,
               std::vector<std::string> classes) {
  if (labels.size() != files.size()) {
    detail::refuse(fmt::format("there are {} for {}", counted(labels.size(), "label"),
                               counted(files.size(), "image")));
  }
  const int64_t count = std::ssize(classes);
  auto list = std::make_shared<FileCatalog>(std::vector<fs::path>(1), std::move(classes));
  for (size_t k = 0; k < files.size(); ++k) {
    if (labels[k] < -1 || labels[k] >= count) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("its label {} is not from -1 to {}", labels[k], count - 1))
          .about(files[k].native());
    }
    list->add(0, files[k].native(), labels[k]);
  }
  source_ = std::move(list);
}

Images Images::prepared(std::span<const fs::path> arrays) {
  return Images(source_of(std::make_shared<DatasetReader>(arrays, arrays.size() == 1)));
}

int64_t Images::size() const {
  return source_->size();
}

const std::vector<std::string>& Images::classes() const {
  return source_->classes();
}

int64_t Images::label(int64_t position) const {
  return source_->label(checked_position(position, size()));
}

fs::path Images::path(int64_t position) const {
  return source_->path(checked_position(position, size()));
}

Images Images::subset(std::span<const int64_t> positions) const {
  return Images(std::make_shared<const Subset>(source_, positions));
}

std::pair<Images, Images> Images::split(double share, uint64_t seed) const {
  std::vector<int64_t> labels(size());
  for (int64_t position = 0; position < size(); ++position) {
    labels[position] = source_->label(position);
  }
  const auto [rest, part] = split_positions(labels, share, seed);
  return {subset(rest), subset(part)};
}

}  // namespace calotype
