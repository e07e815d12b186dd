#pragma once

#include "calotype/dataset/prep.h"
#include "runtime/base/files/json.h"

// The result of prep() as JSON.
namespace calotype {

inline double rate_of(const PrepSummary& summary) {
  return static_cast<double>(summary.rows) / summary.seconds;
}

/// What `prep --json` prints.
Json summary_to_json(const std::filesystem::path& output, const PrepOptions& options,
                     const PrepSummary& summary);

}  // namespace calotype
