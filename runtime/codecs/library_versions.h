#pragma once

#include <string>
#include <vector>

namespace calotype {

/// The libraries that decode and encode images, such as "libpng 1.6.59". A library that cannot be
/// asked gives the version of the headers that Calotype was built with.
std::vector<std::string> codec_library_versions();

}  // namespace calotype
