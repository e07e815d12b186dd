#include "calotype/dataset/load.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <exception>

#include "calotype/core/warnings.h"
#include "runtime/codecs/pixel_source.h"
#include "runtime/core/interruption.h"
#include "runtime/images/load_inputs.h"
#include "runtime/images/recipe_rules.h"
#include "runtime/images/remarks.h"
#include "runtime/images/survey.h"
#include "runtime/images/worker_team.h"
#include "runtime/io/failures.h"
#include "runtime/ops/resize/run.h"
#include "runtime/sources/archives/archive.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// Bytes are never shown, only counted.
std::string name_of_input(std::span<const ImageInput> inputs, size_t place) {
  if (const auto* path = std::get_if<fs::path>(&inputs[place])) {
    return *path;
  }
  const auto* encoded = std::get_if<EncodedImage>(&inputs[place]);
  const std::string what = encoded != nullptr ? counted(encoded->size(), "byte") : "an array";
  return inputs.size() == 1 ? fmt::format("the image ({})", what)
                            : fmt::format("image {} ({})", place, what);
}

void read_input(const ImageInput& input, FunctionRef<void(ByteSource&)> work) {
  if (const auto* encoded = std::get_if<EncodedImage>(&input)) {
    MemorySource source(*encoded);
    work(source);
  } else if (const auto* decoded = std::get_if<Tensor>(&input)) {
    PixelSource source(*decoded);
    work(source);
  } else {
    const auto& path = std::get<fs::path>(input);
    std::unique_ptr<FileSource> file;
    try {
      retry_while_scarce([&] { file = std::make_unique<FileSource>(path); });
    } catch (const Error& error) {
      if (error.error_number() != ENOTDIR || !split_at_archive(path)) {
        throw;
      }
      read_input(bytes_of(read_file_in_archive(path)), work);
      return;
    }
    work(*file);
  }
}

/// The inputs are the whole source, so it refuses what survey() would.
void heed_remarks(std::span<const ImageInput> inputs, std::span<const Remarks> remarks,
                  const PrepOptions& options) {
  const auto holds_for_all = [&](Remark remark) {
    return !remarks.empty() &&
           std::ranges::all_of(remarks, [&](Remarks each) { return (each & bit_of(remark)) != 0; });
  };
  if (!options.chosen.depth && holds_for_all(Remark::dim)) {
    throw dim_samples(name_of_input(inputs, 0));
  }
  if (!options.chosen.color && options.recipe.color == Color::gray &&
      holds_for_all(Remark::palette)) {
    throw palette_masks(name_of_input(inputs, 0));
  }
  RemarkTally tally;
  for (size_t k = 0; k < inputs.size(); ++k) {
    tally.add(remarks[k], [&] { return name_of_input(inputs, k); });
  }
  for (const std::string& warning : tally.warnings()) {
    options.on_warning ? options.on_warning(warning) : warn(warning);
  }
}

/// A first row that is all one colour is the only sign that white has hidden the pictures.
void check_not_blanked(std::span<const ImageInput> inputs, const Tensor& rows,
                       const PrepOptions& options) {
  const Recipe& recipe = options.recipe;
  if (inputs.empty() || options.chosen.alpha || recipe.alpha != Alpha::white ||
      recipe.color == Color::index) {
    return;
  }
  const auto* first = static_cast<const uint8_t*>(rows.data_ptr());
  const int64_t step =
      int64_t{size_of(recipe.dtype)} * (recipe.layout == Layout::hwc ? recipe.channels() : 1);
  const int64_t bytes = recipe.row_bytes() / (recipe.layout == Layout::hwc ? 1 : recipe.channels());
  if (std::memcmp(first, first + step, bytes - step) != 0) {
    return;
  }
  const auto open = [&](size_t k) -> std::unique_ptr<ByteSource> {
    if (const auto* encoded = std::get_if<EncodedImage>(&inputs[k])) {
      return std::make_unique<MemorySource>(*encoded);
    }
    const auto* path = std::get_if<fs::path>(&inputs[k]);
    // A pipe has been read already.
    std::error_code ignored;
    return path != nullptr && fs::is_regular_file(*path, ignored)
               ? std::make_unique<FileSource>(*path)
               : nullptr;
  };
  survey(inputs.size(), {.white = true}, open, [&](size_t k) { return name_of_input(inputs, k); });
}

/// The recipe's colour, type and layout, with a framing that moves no pixel.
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

Tensor as_one_row(const ImageView& pixels, const ImageHeader& header, Recipe recipe) {
  recipe.width = pixels.width;
  recipe.height = pixels.height;
  check_recipe(recipe);
  const Tensor row = empty(recipe.shape(1), recipe.dtype)[0];
  const bool is_ready = !is_float(recipe.dtype) && recipe.color != Color::bgr &&
                        header.decoded_channels == recipe.channels() &&
                        8 * header.sample_bytes == recipe.depth &&
                        (recipe.layout == Layout::hwc || recipe.channels() == 1);
  if (is_ready) {
    for (int y = 0; y < pixels.height; ++y) {
      std::memcpy(static_cast<uint8_t*>(row.data_ptr()) + y * pixels.row_bytes(), pixels.row(y),
                  pixels.row_bytes());
    }
    return row;
  }
  RowMaker maker(recipe);
  const Picture picture{pixels, header.luma, frame(recipe, pixels.width, pixels.height),
                        header.sample_bytes};
  std::ranges::copy(maker.make(picture, {}), static_cast<uint8_t*>(row.data_ptr()));
  return row;
}

}  // namespace

Tensor load_inputs(std::span<const ImageInput> inputs, const PrepOptions& options) {
  const Interruption interruption(options.interrupt);
  check_recipe(options.recipe);
  check_scale(options.recipe, options.chosen);
  check_resize_schedule(options.schedule);
  const Tensor rows = empty(options.recipe.shape(std::ssize(inputs)), options.recipe.dtype);
  std::vector<std::exception_ptr> failures(inputs.size());
  std::vector<Remarks> remarks(inputs.size());
  WorkerTeam team(image_settings_of(options), inputs.size());
  const auto read = [&](size_t entry, int slot, FunctionRef<void(ByteSource&)> work) {
    stop_if_interrupted();
    try {
      read_input(inputs[entry], work);
      remarks[entry] = team[slot].remarks();
      return true;
    } catch (const Error&) {
      failures[entry] = std::current_exception();
      throw;
    }
  };
  const auto store = [&](size_t entry, int /*slot*/, std::span<const uint8_t> row) {
    std::memcpy(rows[static_cast<int64_t>(entry)].data_ptr(), row.data(), row.size());
  };
  try {
    team.make_rows(0, inputs.size(), {read, store});
  } catch (...) {
    // Report the earliest image, whichever thread failed first.
    for (size_t k = 0; k < failures.size(); ++k) {
      try {
        failures[k] ? std::rethrow_exception(failures[k]) : void();
      } catch (const Error& error) {
        rethrow_about(error, name_of_input(inputs, k));
      }
    }
    throw;
  }
  check_not_blanked(inputs, rows, options);
  heed_remarks(inputs, remarks, options);
  return rows;
}

Tensor decode_input(const ImageInput& input, const PrepOptions& options) {
  const Interruption interruption(options.interrupt);
  ImageSettings settings = image_settings_of(options);
  settings.recipe = without_framing(options.recipe);
  check_recipe(settings.recipe);
  check_scale(settings.recipe, options.chosen);
  MemoryBudget budget(decoding_budget);
  PictureReader reader(settings, budget);
  Tensor picture;
  try {
    read_input(input, [&](ByteSource& source) {
      reader.read_whole(source, [&](const ImageView& pixels) {
        picture = as_one_row(pixels, reader.facts().header, settings.recipe);
      });
    });
  } catch (const Error& error) {
    rethrow_about(error, name_of_input({&input, 1}, 0));
  }
  const Remarks remarks =
      remarks_on(reader.facts().header, settings.recipe) & ~bit_of(Remark::palette);
  heed_remarks({&input, 1}, {&remarks, 1}, options);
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
