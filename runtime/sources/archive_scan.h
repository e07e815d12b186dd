#pragma once

#include "calotype/sources/options.h"
#include "runtime/sources/listing.h"

// Lists the images of an archive as those of its unpacked folder would be.
namespace calotype {

struct ArchiveOptions {
  /// The members with these suffixes go to the listing's columns.
  std::span<const std::string> sidecars;
  std::string_view encoding;
  /// False for masks, and where a table or the sidecars give the labels.
  bool needs_labels = true;
};

/// What a tar has beside its images, under their names.
struct ShardSigns {
  bool has_json_sidecars = false;
  /// Going by the first.
  bool has_labels_in_json = false;
};

/// Adds the entries of the listing's last source, which is an archive. With a `folder`, only the
/// members below it are taken. A WebDataset shard's entries get their numbers as labels.
ShardSigns scan_archive(Listing& listing, std::string_view folder, const ArchiveOptions& options);

/// The same for a file whose images the caller has found. Its labels are taken as they are.
void scan_indexed_file(Listing& listing, const IndexedFile& file);

}  // namespace calotype
