#include "calotype/dataset/prep.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "calotype/ops/resize.h"
#include "runtime/base/interruption.h"
#include "runtime/base/option_error.h"
#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"
#include "runtime/codecs/jpeg/jpeg.h"
#include "runtime/engine/survey.h"
#include "runtime/plan/recipes.h"
#include "runtime/store/formats/index_cache.h"
#include "runtime/store/formats/stored_array.h"
#include "runtime/store/prep/earlier_output.h"
#include "runtime/store/prep/writer.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

void check_arguments(std::span<const fs::path> sources, const fs::path& output,
                     const PrepOptions& options) {
  const auto require = [](bool condition, const std::string& message) {
    if (!condition) {
      detail::refuse(message);
    }
  };
  const Recipe& recipe = options.recipe;
  require(!sources.empty() || !options.list.empty(), "no source was given");
  require(std::ranges::none_of(sources, &fs::path::empty), "a source has no name");
  require(!output.empty(), "the output has no name");
  if (!is_array_path(output)) {
    require(
        options.format != Format::jpeg || std::max(recipe.width, recipe.height) <= max_jpeg_side,
        fmt::format("the size must be 1 to {} pixels a side, not {}x{}", max_jpeg_side,
                    recipe.width, recipe.height));
    if (recipe.color == Color::bgr || recipe.dtype != DType::u8 || recipe.layout != Layout::hwc) {
      throw OptionError(
          "image files hold gray or RGB bytes; write a .npy, or use <dtype> u8 <layout> hwc and "
          "<color> gray or rgb");
    }
  }
  if (!is_array_path(output) && recipe.color == Color::index && options.format == Format::jpeg) {
    throw OptionError("JPEG would change the labels of <color> index; use <format> png");
  }
  check_recipe(recipe);
  require(options.format == Format::png || options.format == Format::jpeg,
          "the format must be PNG or JPEG");
  require(options.quality >= 1 && options.quality <= 100, "the quality must be 1 to 100");
  require(options.max_pixels >= 1, "the pixel limit must be at least 1");
  require(options.shard.part >= 0 && options.shard.part < options.shard.parts,
          "a shard K/N needs a K from 0 to N - 1");
  check_resize_schedule(options.schedule);
}

std::vector<FileId> files_of_array(const fs::path& array) {
  std::vector<FileId> ids;
  for (const fs::path& path : {array, index_path(array), pending_path(index_path(array)),
                               work_path(array), cache_path(index_path(array))}) {
    if (const std::optional<FileId> id = id_of(path)) {
      ids.push_back(*id);
    }
  }
  return ids;
}

Listing find_images(std::span<const fs::path> sources, const fs::path& output, const PrepJob& job,
                    const EarlierOutput& earlier) {
  const PrepOptions& options = job.options;
  const bool is_array = is_array_path(output);
  const std::optional<FileId> folder = is_array ? std::nullopt : id_of(output);
  for (const fs::path& source : sources) {
    if (folder && id_of(source) == folder) {
      throw would_overwrite_source(output);
    }
  }
  std::vector<fs::path> inputs(sources.begin(), sources.end());
  inputs.insert(inputs.end(), {options.list, options.sources.labels});
  Listing listing = scan(
      sources, {.sources = options.sources,
                .excluded = folder,
                .uncounted = is_array ? files_of_array(output) : std::vector<FileId>(),
                .list = options.list,
                .known = {options.classes, earlier.classes, prepared_train_beside(output, inputs)},
                .takes_streams = true,
                // A folder of images keeps the source's tree, whatever that means.
                .needs_labels = is_array && options.recipe.color != Color::index});
  for (const std::string& warning : listing.warnings) {
    job.warn(warning);
  }
  listing.check_has_images(std::span(inputs).first(sources.size() + 1));
  return listing;
}

/// Refuses the defaults that would spoil this source, unless the output was made with them before.
void check_defaults(PrepJob& job, const EarlierOutput& earlier) {
  const Recipe& recipe = job.options.recipe;
  const Chosen& chosen = job.options.chosen;
  const Recipe* before = earlier.index && earlier.recipe ? &*earlier.recipe : nullptr;
  const bool is_gray_unasked = !chosen.color && recipe.color == Color::gray;
  const bool was_gray = before != nullptr && before->color == Color::gray;
  const bool has_color = survey(
      job.listing,
      {.depth = !chosen.depth && recipe.depth == 8 && recipe.color != Color::index &&
                (before == nullptr || before->depth != 8),
       .white = !chosen.alpha && recipe.alpha == Alpha::white && recipe.color != Color::index &&
                before == nullptr,
       .masks = (is_gray_unasked || chosen.is_color_inherited) && recipe.color != Color::index &&
                (before == nullptr || before->color != recipe.color),
       .color = is_gray_unasked && !was_gray});
  job.is_gray_by_default =
      is_gray_unasked && earlier.index && was_gray ? is_gray_by_default(*earlier.index) : has_color;
}

void keep_only_the_shard(PrepJob& job) {
  std::vector<Entry>& entries = job.listing.entries;
  const Shard shard = job.options.shard;
  Hasher paths;
  for (const Entry& entry : entries) {
    paths.add(bytes_of(std::string(entry.path) + '\0'));
  }
  job.listing_hash = paths.value();
  const auto start_of = [count = std::ssize(entries), shard](int part) {
    return count * part / shard.parts;
  };
  entries.erase(entries.begin() + start_of(shard.part + 1), entries.end());
  entries.erase(entries.begin(), entries.begin() + start_of(shard.part));
}

/// Without the files that are already known to be unreadable.
void count_without_running(const PrepJob& job, PrepSummary& summary) {
  for (size_t entry = 0; entry < job.outcomes.size(); ++entry) {
    const Entry& file = job.listing.entries[entry];
    const RareText& problem = file.problem.empty() ? job.outcomes[entry].problem : file.problem;
    if (problem.empty()) {
      ++summary.rows;
    } else {
      summary.skipped.push_back({job.listing.path_of(file), problem.string()});
    }
  }
}

void run_job(PrepJob& job, RowCache& cache, Writer& writer, PrepSummary& summary) {
  make_rows(job, cache, writer, summary);
  // The other shards have no use for a gap.
  if (summary.rows == 0 && job.options.shard.parts == 1) {
    const SkippedFile& first = summary.skipped.front();
    // Where each skip has been reported, the caller knows the causes.
    const std::string cause =
        job.options.on_skip ? ""
                            : fmt::format("; {}: {}", printable(first.path.native()), first.reason);
    throw Error(ErrorCode::bad_data,
                fmt::format("no image could be read ({} skipped), so nothing was written{}",
                            summary.skipped.size(), cause));
  }
  const Stopwatch watch;
  writer.commit();
  summary.times.writing += watch.seconds();
}

PrepSummary prepare(std::span<const fs::path> sources, const fs::path& output,
                    PrepOptions options) {
  const Stopwatch watch;
  check_arguments(sources, output, options);
  PrepJob job{options};
  {
    const EarlierOutput earlier = options.overwrite ? EarlierOutput() : read_earlier_output(output);
    Recipe& recipe = options.recipe;
    if (earlier.recipe && !options.chosen.alpha && recipe.alpha == Alpha::white) {
      recipe.alpha = earlier.recipe->alpha;
    }
    if (recipe != earlier.recipe) {
      check_scale(recipe, options.chosen);
    }
    job.listing = find_images(sources, output, job, earlier);
    if (is_array_path(output)) {
      check_array_name(output, job);
    }
    if (!options.overwrite) {
      check_replaceable(output, earlier, job.listing);
    }
    check_defaults(job, earlier);
  }
  if (options.shard.parts > 1) {
    keep_only_the_shard(job);
  }
  job.outcomes.resize(job.listing.entries.size());
  RowCache cache(job);
  const std::unique_ptr<Writer> writer = is_array_path(output)
                                             ? make_array_writer(output, job, cache)
                                             : make_folder_writer(output, job, cache);
  PrepSummary summary = writer->begin();
  options.dry_run ? count_without_running(job, summary) : run_job(job, cache, *writer, summary);
  summary.up_to_date = summary.decoded == 0 && writer->was_up_to_date();
  summary.bytes =
      summary.rows * options.recipe.row_bytes() + (is_array_path(output) ? npy_header_size : 0);
  summary.ignored = job.listing.ignored;
  summary.classes = job.listing.classes;
  summary.seconds = watch.seconds();
  return summary;
}

}  // namespace

bool is_array_path(const fs::path& output) {
  return output.native().ends_with(".npy");
}

PrepSummary prep(std::span<const fs::path> sources, const fs::path& output,
                 const PrepOptions& options) {
  const Interruption interruption(options.interrupt);
  try {
    return prepare(sources, output, options);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::interrupted) {
      throw Error(error.code(), "interrupted; the output is as it was");
    }
    throw;
  }
}

}  // namespace calotype
