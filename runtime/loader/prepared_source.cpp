#include <fmt/core.h>

#include "runtime/core/option_error.h"
#include "runtime/core/text.h"
#include "runtime/dataset/store/reader.h"
#include "runtime/io/hash.h"
#include "runtime/loader/sample_source.h"

// The rows of a prepared dataset as the pictures of a Loader.
namespace calotype {
namespace {

class PreparedSource final : public SampleSource {
 public:
  explicit PreparedSource(std::shared_ptr<const DatasetReader> dataset)
      : dataset_(std::move(dataset)) {}

  [[nodiscard]] int64_t size() const override { return dataset_->size(); }

  [[nodiscard]] const std::vector<std::string>& classes() const override {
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

  void read(int64_t position, const Request& request) const override {
    const Recipe& recipe = dataset_->recipe();
    const DatasetReader::Place place = dataset_->locate(position);
    // One request for a large row spares a cold disk many small ones.
    if (recipe.row_bytes() >= 16 << 10) {
      dataset_->prefetch({&position, 1});
    }
    dataset_->read({&place, 1}, [&] {
      place.part->watch->guard([&] { hand_over(place.part->rows[place.row], request); });
    });
    if (request.origin == nullptr) {
      return;
    }
    const Outcome file = place.part->stored.store.index.rows.outcome(place.row);
    const bool is_turned = file.rotated && recipe.apply_exif;
    *request.origin = {.size = {file.width, file.height},
                       .is_turned = is_turned,
                       .is_sideways = is_turned && file.sideways,
                       .is_jpeg = file.format == Format::jpeg};
  }

 private:
  void hand_over(Tensor pixels, const Request& request) const {
    const Recipe& recipe = dataset_->recipe();
    const Region crop = request.choose({recipe.width, recipe.height})
                            .crop.value_or(Region{0, 0, recipe.width, recipe.height});
    if (recipe.channels() == 3) {
      pixels = recipe.layout == Layout::chw ? pixels.permute({1, 2, 0}) : pixels;
      pixels = (recipe.color == Color::bgr ? pixels.flip(2) : pixels).contiguous();
    }
    request.use(part_of(
        {pixels.data<const uint8_t>(), recipe.width, recipe.height, recipe.channels()}, crop));
  }

  std::shared_ptr<const DatasetReader> dataset_;
};

}  // namespace

std::shared_ptr<const SampleSource> source_of(std::shared_ptr<const DatasetReader> dataset) {
  if (dataset->recipe().dtype != DType::u8) {
    throw OptionError(dataset->recipe().dtype == DType::u16
                          ? "holds 16-bit samples, but transforms need bytes; use batches(), or "
                            "prepare it with <depth> 8"
                          : "holds floats, but transforms need bytes; prepare it with <dtype> u8",
                      ErrorCode::invalid_argument, dataset->parts()[0].stored.path.native());
  }
  return names_of(std::move(dataset));
}

std::shared_ptr<const SampleSource> names_of(std::shared_ptr<const DatasetReader> dataset) {
  return std::make_shared<PreparedSource>(std::move(dataset));
}

}  // namespace calotype
