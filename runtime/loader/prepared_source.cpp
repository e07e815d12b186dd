#include "runtime/core/option_error.h"
#include "runtime/dataset/store/reader.h"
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
    return part->stored.store.index.rows.label(row).value_or(-1);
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

  void read(int64_t position, const Request& request) const override {
    const Recipe& recipe = dataset_->recipe();
    const auto [part, row] = dataset_->locate(position);
    DatasetReader::check_whole(*part);
    // One request for a large row spares a cold disk many small ones.
    if (recipe.row_bytes() >= 16 << 10) {
      dataset_->prefetch({&position, 1});
    }
    const Region crop = request.choose({recipe.width, recipe.height})
                            .crop.value_or(Region{0, 0, recipe.width, recipe.height});
    Tensor pixels = part->rows[row];
    if (recipe.channels() == 3) {
      pixels = recipe.layout == Layout::chw ? pixels.permute({1, 2, 0}) : pixels;
      pixels = (recipe.color == Color::bgr ? pixels.flip(2) : pixels).contiguous();
    }
    request.use(part_of(
        {pixels.data<const uint8_t>(), recipe.width, recipe.height, recipe.channels()}, crop));
  }

 private:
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
  return std::make_shared<PreparedSource>(std::move(dataset));
}

}  // namespace calotype
