#include "calotype/dataset/load.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <exception>

#include "calotype/core/warnings.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/interruption.h"
#include "runtime/codecs/pixel_source.h"
#include "runtime/engine/load.h"
#include "runtime/engine/rows.h"
#include "runtime/engine/survey.h"
#include "runtime/execute/remarks.h"
#include "runtime/kernels/resize/run.h"
#include "runtime/plan/recipes.h"
#include "runtime/sources/archives/archive.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

class Inputs final : public Catalog {
 public:
  explicit Inputs(std::span<const ImageInput> inputs) : inputs_(inputs) {}

  [[nodiscard]] int64_t size() const override { return std::ssize(inputs_); }

  /// Bytes are never shown, only counted.
  [[nodiscard]] fs::path path(int64_t position) const override {
    if (const auto* file = std::get_if<fs::path>(&inputs_[position])) {
      return *file;
    }
    const auto* encoded = std::get_if<EncodedImage>(&inputs_[position]);
    const std::string what = encoded != nullptr ? counted(encoded->size(), "byte") : "an array";
    return size() == 1 ? fmt::format("the image ({})", what)
                       : fmt::format("image {} ({})", position, what);
  }

  [[nodiscard]] std::unique_ptr<ByteSource> open(int64_t position) const override {
    if (const auto* encoded = std::get_if<EncodedImage>(&inputs_[position])) {
      return std::make_unique<MemorySource>(*encoded);
    }
    if (const auto* decoded = std::get_if<Tensor>(&inputs_[position])) {
      return std::make_unique<PixelSource>(*decoded);
    }
    const auto& file = std::get<fs::path>(inputs_[position]);
    std::unique_ptr<ByteSource> source;
    try {
      retry_while_scarce([&] { source = std::make_unique<FileSource>(file); });
    } catch (const Error& error) {
      if (error.error_number() != ENOTDIR || !split_at_archive(file)) {
        throw;
      }
      const auto member = std::make_shared<const std::string>(read_file_in_archive(file));
      source = std::make_unique<MemorySource>(bytes_of(*member), member);
    }
    return source;
  }

  /// Errors name the image.
  void read(int64_t position, FunctionRef<void(ByteSource&)> work) const {
    try {
      work(*open(position));
    } catch (const Error& error) {
      rethrow_about(error, path(position).native());
    }
  }

 private:
  std::span<const ImageInput> inputs_;
};

/// The inputs are the whole source, so it refuses what survey() would.
void heed_remarks(const Inputs& inputs, std::span<const Remarks> remarks,
                  const PrepOptions& options) {
  const auto holds_for_all = [&](Remark remark) {
    return !remarks.empty() &&
           std::ranges::all_of(remarks, [&](Remarks each) { return (each & bit_of(remark)) != 0; });
  };
  if (!options.chosen.depth && holds_for_all(Remark::dim)) {
    throw dim_samples(inputs.path(0).native());
  }
  if (!options.chosen.color && options.recipe.color == Color::gray &&
      holds_for_all(Remark::palette)) {
    throw palette_masks(inputs.path(0).native());
  }
  RemarkTally tally;
  for (int64_t k = 0; k < inputs.size(); ++k) {
    tally.add(remarks[k], [&] { return inputs.path(k).native(); });
  }
  for (const std::string& warning : tally.warnings()) {
    options.on_warning ? options.on_warning(warning) : warn(warning);
  }
}

/// A first row that is all one colour is the only sign that white has hidden the pictures.
void check_not_blanked(const Inputs& inputs, const Tensor& rows, const PrepOptions& options) {
  const Recipe& recipe = options.recipe;
  if (inputs.size() == 0 || options.chosen.alpha || recipe.alpha != Alpha::white ||
      recipe.color == Color::index) {
    return;
  }
  const auto* first = static_cast<const uint8_t*>(rows.data_ptr());
  const int64_t step =
      int64_t{size_of(recipe.dtype)} * (recipe.layout == Layout::hwc ? recipe.channels() : 1);
  const int64_t bytes = recipe.row_bytes() / (recipe.layout == Layout::hwc ? 1 : recipe.channels());
  if (std::memcmp(first, first + step, bytes - step) == 0) {
    survey(inputs, {.white = true});
  }
}

/// The recipe's colour, type and layout alone.
Recipe without_framing(const Recipe& recipe) {
  return {.width = 1,
          .height = 1,
          .filter = Filter::pil_nearest,
          .luma = recipe.luma,
          .apply_exif = recipe.apply_exif,
          .color = recipe.color,
          .dtype = recipe.dtype,
          .layout = recipe.layout,
          .scale = recipe.scale,
          .mean = recipe.mean,
          .std = recipe.std,
          .preset = recipe.preset,
          .depth = recipe.depth,
          .alpha = recipe.alpha};
}

}  // namespace

Tensor load_inputs(std::span<const ImageInput> given, const PrepOptions& options) {
  const Interruption interruption(options.interrupt);
  stop_if_interrupted();
  check_recipe(options.recipe);
  check_scale(options.recipe, options.chosen);
  check_resize_schedule(options.schedule);
  const Inputs inputs(given);
  const Tensor rows = empty(options.recipe.shape(inputs.size()), options.recipe.dtype);
  std::vector<Remarks> remarks(given.size());
  RowMaker maker(image_settings_of(options), given.size(), rows);
  maker.run([&](size_t task, int slot) {
    inputs.read(static_cast<int64_t>(task),
                [&](ByteSource& source) { maker.decode(task, slot, source); });
    remarks[task] = maker.reader(slot).remarks();
  });
  check_not_blanked(inputs, rows, options);
  heed_remarks(inputs, remarks, options);
  return rows;
}

Tensor decode_input(const ImageInput& input, const PrepOptions& options) {
  const Interruption interruption(options.interrupt);
  ImageSettings settings = image_settings_of(options);
  Recipe& recipe = settings.recipe = without_framing(options.recipe);
  check_recipe(recipe);
  check_scale(recipe, options.chosen);
  MemoryBudget budget(decoding_budget);
  PictureReader reader(settings, budget);
  const auto planner = [&](Size size) {
    return Plan(size, recipe.channels(), output_format_of(recipe));
  };
  Tensor picture;
  const Inputs inputs({&input, 1});
  inputs.read(0, [&](ByteSource& source) {
    reader.read(source, planner, [&](const Plan& plan, const Pixels& pixels) {
      recipe.width = plan.width();
      recipe.height = plan.height();
      check_recipe(recipe);
      picture = empty(recipe.shape(1), recipe.dtype)[0];
      Workspace workspace;
      execute(plan, pixels, workspace, picture);
    });
  });
  const Remarks remarks = reader.remarks() & ~bit_of(Remark::palette);
  heed_remarks(inputs, {&remarks, 1}, options);
  return picture;
}

Tensor load(std::span<const fs::path> paths, const PrepOptions& options) {
  return load_inputs(std::vector<ImageInput>(paths.begin(), paths.end()), options);
}

Tensor load_encoded(std::span<const EncodedImage> images, const PrepOptions& options) {
  return load_inputs(std::vector<ImageInput>(images.begin(), images.end()), options);
}

Tensor decode(const fs::path& path, const PrepOptions& options) {
  return decode_input(path, options);
}

Tensor decode(EncodedImage image, const PrepOptions& options) {
  return decode_input(image, options);
}

}  // namespace calotype
