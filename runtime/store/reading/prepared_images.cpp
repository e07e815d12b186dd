#include <fmt/core.h>

#include "runtime/base/files/hash.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/codecs/pixel_source.h"
#include "runtime/sources/catalog.h"
#include "runtime/store/reading/reader.h"

// The rows of a prepared dataset as the pictures of a Loader.
namespace calotype {
namespace {

/// (H, W, C) in gray or RGB, whatever the recipe's layout and order.
Tensor picture_in(const DatasetReader::Place& place) {
  const Recipe& recipe = place.part->stored.recipe;
  const Tensor row = place.part->rows[place.row];
  if (recipe.layout == Layout::hwc && recipe.color != Color::bgr) {
    return row;
  }
  const Tensor picture = recipe.layout == Layout::chw ? row.permute({1, 2, 0}) : row;
  return recipe.color == Color::bgr ? picture.flip(2) : picture;
}

class PreparedRow final : public PixelSource {
 public:
  PreparedRow(const DatasetReader& dataset, const DatasetReader::Place& place)
      : PixelSource(picture_in(place)), dataset_(dataset), place_(place) {}

  void guard(FunctionRef<void()> read) const override {
    dataset_.check_whole({&place_, 1});
    place_.part->watch->guard(read);
    dataset_.check_unchanged({&place_, 1});
  }

 private:
  const DatasetReader& dataset_;
  DatasetReader::Place place_;
};

class PreparedImages final : public Catalog {
 public:
  explicit PreparedImages(std::shared_ptr<const DatasetReader> dataset)
      : dataset_(std::move(dataset)) {}

  [[nodiscard]] int64_t size() const override { return dataset_->size(); }

  [[nodiscard]] const std::vector<std::string>& class_names() const override {
    return dataset_->parts()[0].stored.classes;
  }

  [[nodiscard]] int64_t label(int64_t position) const override {
    const auto [part, row] = dataset_->locate(position);
    return part->labels[row];
  }

  [[nodiscard]] std::filesystem::path path(int64_t position) const override {
    const auto [part, row] = dataset_->locate(position);
    const Index& index = part->stored.store.index;
    const Record record = index.rows[row];
    return std::filesystem::path(name_from_json(index.head.at("sources").at(record.source))) /
           record.path;
  }

  [[nodiscard]] std::string name(int64_t position) const override {
    const auto [part, row] = dataset_->locate(position);
    return part->stored.store.index.rows[row].path;
  }

  [[nodiscard]] std::string identity(int64_t position) const override {
    const auto [part, row] = dataset_->locate(position);
    const Record record = part->stored.store.index.rows[row];
    return to_number<size_t>(record.path)
               ? to_hex(record.outcome.fingerprint.value_or(Fingerprint()).hash)
               : record.path;
  }

  void check_keeps_color() const override {
    if (const StoredDataset& stored = dataset_->parts()[0].stored;
        is_gray_by_default(stored.store.index)) {
      throw Error(
          ErrorCode::invalid_argument,
          fmt::format(
              "is gray by prep's default, though its files have colour; prepare it with {0}, "
              "or give the loader {1} or {0} to go on",
              option_words("color", "rgb"), option_words("color", "gray")))
          .about(stored.path.native());
    }
  }

  [[nodiscard]] int depth() const override { return dataset_->recipe().depth; }

  [[nodiscard]] bool is_widened(int64_t position) const override {
    if (depth() == 8) {
      return false;
    }
    const auto [part, row] = dataset_->locate(position);
    return !part->stored.store.index.rows.outcome(row).sixteen_bit;
  }

  [[nodiscard]] std::unique_ptr<ByteSource> open(int64_t position) const override {
    // One request for a large row spares a cold disk many small ones.
    if (dataset_->recipe().row_bytes() >= 16 << 10) {
      dataset_->prefetch({&position, 1});
    }
    return std::make_unique<PreparedRow>(*dataset_, dataset_->locate(position));
  }

  [[nodiscard]] std::optional<Origin> origin(int64_t position) const override {
    const auto [part, row] = dataset_->locate(position);
    const Outcome file = part->stored.store.index.rows.outcome(row);
    const bool is_turned = file.rotated && dataset_->recipe().apply_exif;
    return Origin{.size = {file.width, file.height},
                  .is_turned = is_turned,
                  .is_sideways = is_turned && file.sideways,
                  .is_jpeg = file.format == Format::jpeg};
  }

 private:
  std::shared_ptr<const DatasetReader> dataset_;
};

}  // namespace

Images images_of(std::shared_ptr<const DatasetReader> dataset, bool reads_pixels) {
  if (reads_pixels && is_float(dataset->recipe().dtype)) {
    throw OptionError("holds floats, but transforms need whole samples; prepare it with <dtype> u8",
                      ErrorCode::invalid_argument, dataset->parts()[0].stored.path.native());
  }
  return Images(std::make_shared<const PreparedImages>(std::move(dataset)));
}

Images Images::prepared(std::span<const std::filesystem::path> arrays) {
  return images_of(std::make_shared<const DatasetReader>(arrays, arrays.size() == 1), true);
}

}  // namespace calotype
