#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "calotype/core/api.h"
#include "calotype/sources/options.h"

// The labelled images that a Loader reads.
namespace calotype {

class Catalog;

/// A list of images with their labels. It decodes nothing, and copies of it share their memory.
class CALOTYPE_API Images {
 public:
  /// Lists files, folders and archives as prep() does. Each first-level folder is a class, and a
  /// file beside those folders is left out.
  explicit Images(std::span<const std::filesystem::path> sources);
  explicit Images(const std::filesystem::path& source) : Images(std::span(&source, 1)) {}
  Images(std::span<const std::filesystem::path> sources, const SourceOptions& options);
  Images(const std::filesystem::path& source, const SourceOptions& options)
      : Images(std::span(&source, 1), options) {}

  /// These files, in this order. A label is a position in `classes`, or -1 for none.
  Images(std::span<const std::filesystem::path> files, std::span<const int64_t> labels,
         std::vector<std::string> classes);
  explicit Images(std::shared_ptr<const Catalog> catalog) : catalog_(std::move(catalog)) {}

  /// The bytes of image files, which are not copied. They must last as long as `owner`, which is
  /// kept.
  static Images encoded(std::span<const std::span<const uint8_t>> images,
                        std::span<const int64_t> labels, std::vector<std::string> classes,
                        std::shared_ptr<const void> owner = nullptr);

  /// The rows of arrays that prep() wrote with the type u8 or u16.
  static Images prepared(std::span<const std::filesystem::path> arrays);

  [[nodiscard]] int64_t size() const;
  [[nodiscard]] const std::vector<std::string>& classes() const;
  [[nodiscard]] int64_t label(int64_t position) const;
  [[nodiscard]] std::filesystem::path path(int64_t position) const;

  /// The images at these positions, in this order, with all the classes.
  [[nodiscard]] Images subset(std::span<const int64_t> positions) const;
  /// The images that have a mask of the same name. It warns of the others.
  [[nodiscard]] Images having_masks(const Images& masks) const;

  /// The rest, and then `share` of each class. Both keep the order.
  [[nodiscard]] std::pair<Images, Images> split(double share, uint64_t seed = 0) const;

  [[nodiscard]] const Catalog& catalog() const { return *catalog_; }

 private:
  std::shared_ptr<const Catalog> catalog_;
};

}  // namespace calotype
