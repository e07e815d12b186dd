#include "runtime/sources/images/images.h"

#include <fmt/core.h>

#include <algorithm>

#include "calotype/core/warnings.h"
#include "runtime/base/option_error.h"
#include "runtime/base/text.h"
#include "runtime/sources/scan.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

struct EncodedImages final : Catalog {
  std::vector<std::span<const uint8_t>> images;
  std::vector<int64_t> labels;
  std::vector<std::string> classes;
  std::shared_ptr<const void> owner;

  [[nodiscard]] int64_t size() const override { return std::ssize(images); }
  [[nodiscard]] fs::path path(int64_t k) const override { return fmt::format("image {}", k); }
  [[nodiscard]] std::unique_ptr<ByteSource> open(int64_t k) const override {
    return std::make_unique<MemorySource>(images[k]);
  }
  [[nodiscard]] const std::vector<std::string>& class_names() const override { return classes; }
  [[nodiscard]] int64_t label(int64_t k) const override { return labels[k]; }
};

void check_labels(const Catalog& images, std::span<const int64_t> labels) {
  if (std::ssize(labels) != images.size()) {
    detail::refuse(fmt::format("there are {} for {}", counted(labels.size(), "label"),
                               counted(images.size(), "image")));
  }
  const int64_t count = std::ssize(images.class_names());
  for (int64_t k = 0; k < images.size(); ++k) {
    if (labels[k] < -1 || labels[k] >= count) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("its label {} is not from -1 to {}", labels[k], count - 1))
          .about(images.path(k).native());
    }
  }
}

}  // namespace

Images images_of(Listing listing, std::span<const fs::path> sources, bool keeps_strays,
                 const SourceOptions& options) {
  std::ranges::for_each(listing.warnings, warn);
  const auto has_class = [](const Entry& entry) { return entry.label.has_value(); };
  const bool drops_strays = !keeps_strays && std::ranges::any_of(listing.entries, has_class);
  Tally strays;
  std::erase_if(listing.entries, [&](const Entry& entry) {
    const auto shown = [&] { return printable(listing.path_of(entry).native()); };
    if (entry.path.ends_with('/')) {
      warn(fmt::format("skipped {}: {}", shown(), entry.problem.view()));
      return true;
    }
    const bool is_stray =
        drops_strays && !entry.label && !listing.sources[entry.source].has_own_labels;
    is_stray ? strays.add_described(shown) : void();
    return is_stray;
  });
  if (std::cmp_greater(strays.count(), std::max<int64_t>(listing.size(), 9)) && !options.classes) {
    detail::refuse(
        fmt::format("most images lie beside the class folders, and would be left out: {}; an empty "
                    "{} takes all without labels, and one with the folders' names goes on",
                    strays.words(), option_words("classes")));
  }
  if (strays.count() > 0) {
    warn("images outside every class are left out: " + strays.words());
  }
  if (listing.size() == 0 && !sources.empty()) {
    throw Error(ErrorCode::not_found, "holds no images").about(sources[0].native());
  }
  for (Entry& entry : listing.entries) {
    // A file may be mended by the time that it is read.
    if (!listing.sources[entry.source].archive) {
      entry.problem = {};
    }
  }
  listing.working_folder = fs::current_path();
  return Images(std::make_shared<const Listing>(std::move(listing)));
}

Images::Images(std::span<const fs::path> sources) : Images(sources, SourceOptions()) {}

Images::Images(std::span<const fs::path> sources, const SourceOptions& options)
    : Images(images_of(scan(sources, {options}), sources, !options.labels.empty(), options)) {}

Images::Images(std::span<const fs::path> files, std::span<const int64_t> labels,
               std::vector<std::string> classes) {
  const auto list = std::make_shared<Listing>();
  list->sources.resize(1);
  list->classes = std::move(classes);
  list->working_folder = fs::current_path();
  list->entries.reserve(files.size());
  for (const fs::path& file : files) {
    list->entries.push_back({list->names->keep(file.native())});
  }
  check_labels(*list, labels);
  for (size_t k = 0; k < files.size(); ++k) {
    list->entries[k].label = labels[k] < 0 ? std::nullopt : std::optional<int>(labels[k]);
  }
  catalog_ = list;
}

Images Images::encoded(std::span<const std::span<const uint8_t>> images,
                       std::span<const int64_t> labels, std::vector<std::string> classes,
                       std::shared_ptr<const void> owner) {
  const auto list = std::make_shared<EncodedImages>();
  list->images.assign(images.begin(), images.end());
  list->labels.assign(labels.begin(), labels.end());
  list->classes = std::move(classes);
  list->owner = std::move(owner);
  check_labels(*list, labels);
  return Images(std::shared_ptr<const Catalog>(list));
}

Images Images::having_masks(const Images& masks) const {
  return subset(positions_with_masks(*this, pair_masks(*this, masks)));
}

int64_t Images::size() const {
  return catalog_->size();
}

const std::vector<std::string>& Images::classes() const {
  return catalog_->class_names();
}

int64_t Images::label(int64_t position) const {
  return catalog_->label(checked_position(position, size()));
}

fs::path Images::path(int64_t position) const {
  return catalog_->path(checked_position(position, size()));
}

Images Images::subset(std::span<const int64_t> positions) const {
  return Images(std::make_shared<const Subset>(catalog_, positions));
}

std::pair<Images, Images> Images::split(double share, uint64_t seed) const {
  const auto [rest, part] = split_positions(*catalog_, share, seed);
  return {subset(rest), subset(part)};
}

}  // namespace calotype
