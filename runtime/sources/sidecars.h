#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "runtime/sources/listing.h"

// The files that hold an image's targets, such as "0.txt" beside "0.jpg" in a shard or a folder.
namespace calotype {

inline constexpr size_t largest_sidecar_mebibytes = 16;

bool is_sidecar(std::string_view name, std::span<const std::string> suffixes);

/// An archive's sidecars by their names. A name that occurs again is another sample's.
using SidecarMembers = std::multimap<std::string, std::string, std::less<>>;

/// Adds to the listing's columns the sidecars of the entries from `first` on. `members` is null for
/// a folder. A sample's further images, such as "x.seg.png", are removed. Throws for an image that
/// lacks a sidecar.
void add_sidecars(Listing& listing, size_t first, std::span<const std::string> suffixes,
                  SidecarMembers* members);

}  // namespace calotype
