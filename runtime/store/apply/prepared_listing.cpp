#include "runtime/store/apply/prepared_listing.h"

#include "runtime/store/formats/array_swap.h"
#include "runtime/store/reading/reader.h"

namespace calotype {
namespace {

namespace fs = std::filesystem;

/// A list may have named a file anywhere, and its copy must stay inside the output.
std::string name_within(const fs::path& path) {
  fs::path inside;
  for (const fs::path& part : path.lexically_normal().relative_path()) {
    inside /= part == ".." ? fs::path() : part;
  }
  return inside;
}

}  // namespace

bool is_prepared(const fs::path& source) {
  return is_array_path(source) && id_of(index_path(source));
}

Listing listing_of_prepared(std::span<const fs::path> arrays, const fs::path& output) {
  for (const fs::path& array : arrays) {
    if (!is_prepared(array)) {
      throw Error(ErrorCode::invalid_argument, "is no prepared dataset, and another source is")
          .about(array.native());
    }
    if (id_of(array) == id_of(output)) {
      throw Error(ErrorCode::conflict, "is a source, and would be overwritten")
          .about(array.native());
    }
  }
  const auto reader = std::make_shared<const DatasetReader>(arrays, arrays.size() == 1);
  if (reader->recipe().dtype != DType::u8) {
    throw Error(ErrorCode::invalid_argument, "does not hold bytes, which apply needs")
        .about(arrays[0].native());
  }
  const auto images = std::make_shared<const Images>(images_of(reader, true));
  const std::shared_ptr<const Catalog> rows(images, &images->catalog());
  Listing listing;
  listing.classes = rows->class_names();
  for (const DatasetReader::Part& part : reader->parts()) {
    for (int64_t row = part.first; row < part.first + part.rows.size(0); ++row) {
      Entry& entry =
          listing.entries.emplace_back(Entry{listing.names->keep(name_within(rows->name(row))),
                                             static_cast<int>(listing.sources.size())});
      entry.label = rows->label(row) < 0 ? std::nullopt : std::optional<int>(rows->label(row));
      entry.member.offset = row;
    }
    listing.sources.push_back({.path = part.stored.path, .rows = rows});
  }
  return listing;
}

}  // namespace calotype
