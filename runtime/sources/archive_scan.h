#pragma once

#include "calotype/sources/options.h"
#include "runtime/sources/listing.h"

// Lists the images of an archive as those of its unpacked folder would be.
namespace calotype {

/// Adds the entries of the listing's last source, which is an archive. With a `folder`, only the
/// members below it are taken. A WebDataset shard's entries get their numbers as labels. Returns
/// the names of the folders that stand beside the class folders, those included. The members with
/// the suffixes in `sidecars` go to the listing's columns.
std::vector<std::string> scan_archive(Listing& listing, std::string_view folder,
                                      std::span<const std::string> sidecars = {});

/// The same for a file whose images the caller has found. Its labels are taken as they are.
void scan_indexed_file(Listing& listing, const IndexedFile& file);

}  // namespace calotype
