#include "calotype/loader/images.h"

#include <fmt/core.h>

#include "runtime/core/text.h"
#include "runtime/dataset/store/reader.h"
#include "runtime/loader/catalog.h"
#include "runtime/loader/masks.h"
#include "runtime/loader/split.h"
#include "runtime/sources/scan.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// A catalog without sources, for images that come with their labels.
std::shared_ptr<Catalog> plain_catalog(size_t images, std::span<const int64_t> labels,
                                       std::vector<std::string> classes,
                                       std::shared_ptr<const void> owner) {
  if (labels.size() != images) {
    detail::refuse(fmt::format("there are {} for {}", counted(labels.size(), "label"),
                               counted(images, "image")));
  }
  return std::make_shared<Catalog>(std::vector<Source>(1), std::move(classes), std::move(owner));
}

/// Nothing for -1.
std::optional<int> checked_label(int64_t label, const Catalog& catalog, std::string_view image) {
  if (const int64_t count = std::ssize(catalog.classes()); label < -1 || label >= count) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("its label {} is not from -1 to {}", label, count - 1))
        .about(image);
  }
  return label < 0 ? std::nullopt : std::optional(static_cast<int>(label));
}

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
  [[nodiscard]] std::string name(int64_t position) const override {
    return whole_->name(positions_[position]);
  }
  [[nodiscard]] std::string identity(int64_t position) const override {
    return whole_->identity(positions_[position]);
  }
  void check_source_of(int64_t position) const override {
    whole_->check_source_of(positions_[position]);
  }
  void check_keeps_color() const override { whole_->check_keeps_color(); }
  [[nodiscard]] std::unique_ptr<ByteSource> open(int64_t position) const override {
    return whole_->open(positions_[position]);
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

Images::Images(std::span<const fs::path> sources) : Images(sources, SourceOptions()) {}

Images::Images(std::span<const fs::path> sources, const SourceOptions& options)
    : source_(catalog_of(scan(sources, {options}), sources, !options.labels.empty(), options)) {}

Images::Images(std::span<const fs::path> files, std::span<const int64_t> labels,
               std::vector<std::string> classes) {
  auto list = plain_catalog(files.size(), labels, std::move(classes), nullptr);
  for (size_t k = 0; k < files.size(); ++k) {
    list->add(
        {.path = files[k].native(), .label = checked_label(labels[k], *list, files[k].native())});
  }
  source_ = std::move(list);
}

Images Images::encoded(std::span<const std::span<const uint8_t>> images,
                       std::span<const int64_t> labels, std::vector<std::string> classes,
                       std::shared_ptr<const void> owner) {
  auto list = plain_catalog(images.size(), labels, std::move(classes), std::move(owner));
  for (size_t k = 0; k < images.size(); ++k) {
    list->add(images[k], checked_label(labels[k], *list, fmt::format("image {}", k)));
  }
  return Images(std::shared_ptr<const SampleSource>(std::move(list)));
}

Images Images::having_masks(const Images& masks) const {
  return subset(positions_with_masks(*this, pair_masks(*this, masks)));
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
  const auto [rest, part] = split_positions(*source_, share, seed);
  return {subset(rest), subset(part)};
}

}  // namespace calotype
