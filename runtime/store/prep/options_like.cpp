#include <fmt/core.h>

#include "calotype/core/warnings.h"
#include "calotype/dataset/prep.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/text.h"
#include "runtime/sources/listing.h"
#include "runtime/store/formats/index_cache.h"
#include "runtime/store/formats/stored_array.h"
#include "runtime/store/options/model_config.h"

// What `--recipe` takes: a prepared dataset, or a model's config.
namespace calotype {
namespace {

namespace fs = std::filesystem;

/// The largest configs name twenty thousand classes in 2 MB.
constexpr int64_t largest_config = 16 << 20;

fs::path file_with_options(const fs::path& given) {
  if (is_array_path(given)) {
    return settled_index(given);
  }
  if (std::error_code ignored; !fs::is_directory(given, ignored)) {
    return given;
  }
  for (const std::string_view name : {folder_index_name,
                                      {"preprocessor_config.json"},
                                      {"processor_config.json"},
                                      {"config.json"}}) {
    if (id_of(given / name)) {
      return given / name;
    }
  }
  return given / folder_index_name;
}

/// Null for an index, whole or damaged.
Json config_in(std::string_view text) {
  const bool is_index = text.find("\"pixel_version\"") != std::string_view::npos;
  try {
    return is_index ? Json() : parse_json(text);
  } catch (const Json::parse_error& error) {
    throw Error(
        ErrorCode::bad_data,
        fmt::format("is no config, or is a damaged index: the JSON breaks at byte {}", error.byte));
  } catch (const Json::exception&) {
    throw damaged_index();
  }
}

}  // namespace

PrepOptions options_like(const fs::path& dataset,
                         const std::function<void(const std::string&)>& on_warning) {
  const fs::path path = file_with_options(dataset);
  const std::optional<struct stat> status = status_of(path);
  if (!status) {
    throw Error(ErrorCode::not_found,
                fmt::format("{} is no prepared dataset or config: there is no {}",
                            printable(dataset.native()), printable(path.native())));
  }
  const bool is_long = status->st_size > largest_config;
  const std::string text = is_long ? "" : read_user_text(path);
  try {
    Index index;
    if (is_long) {
      FileSource file(path);
      index = read_cached_index(path, file, false);
    } else if (const Json config = config_in(text); !config.is_null()) {
      return {.recipe = recipe_from_config(config), .chosen = chosen_by_config};
    } else {
      index = parse_index(text);
    }
    if (!index.is_untouched) {
      const std::string warning =
          printable(path.native()) + ": damaged or edited index; taking it as it stands";
      on_warning ? on_warning(warning) : warn(warning);
    }
    return {.recipe = recipe_in(index), .classes = classes_in(index), .chosen = chosen_in(index)};
  } catch (const Error& error) {
    rethrow_about(error, path.native());
  }
}

}  // namespace calotype
