#pragma once

#include "runtime/codecs/fast_path.h"
#include "runtime/images/transform.h"
#include "runtime/ops/resize/run.h"

// Works out which pixels a decoder may leave out.
namespace calotype {

/// Takes what is in use of `region`, and gives the same for the whole `picture`.
detail::SourceInUse in_whole_picture(const detail::SourceInUse& used, const Region& region,
                                     Size picture);

/// Takes what is in use of the upright picture, and gives the same for the picture as it is stored.
NeededPixels needed_pixels(detail::SourceInUse used, int orientation);

}  // namespace calotype
