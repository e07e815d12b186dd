#pragma once

#include <optional>
#include <string>

#include "runtime/base/files/fingerprint.h"
#include "runtime/base/files/format.h"
#include "runtime/base/files/json.h"
#include "runtime/base/rare_text.h"
#include "runtime/codecs/decoder.h"
#include "runtime/execute/remarks.h"

// The entry that an index or a journal has for each source file.
namespace calotype {

/// What became of one source file.
struct Outcome {
  /// Why it was skipped; empty if it was loaded.
  RareText problem = {};
  /// The upright picture's size before the resize.
  int width = 0;
  int height = 0;
  /// Missing if the file could not be read, so that the problem may be a passing one.
  std::optional<Fingerprint> fingerprint = std::nullopt;
  Format format = Format::unknown;
  bool rotated = false;
  bool sixteen_bit = false;
  bool cmyk = false;
  /// Its orientation swaps the sides. Older indexes do not say.
  bool sideways = false;
  Remarks remarks = 0;
  /// Of its row in an array.
  std::optional<uint64_t> row_hash = std::nullopt;

  bool operator==(const Outcome&) const = default;
};

/// Copies the file's format, and what is unusual about the file.
void note_header(Outcome& outcome, const ImageHeader& header);

/// A file as an index or a journal lists it.
struct Record {
  int source = 0;
  std::string path;
  std::optional<int> label;
  Outcome outcome;

  bool operator==(const Record&) const = default;
};

Json record_to_json(const Record& record);
/// Throws Json::exception.
Record record_from_json(const Json& item);

/// Without the stamp.
void add_fingerprint(Json& item, const Fingerprint& fingerprint);
Fingerprint fingerprint_from_json(const Json& item);

}  // namespace calotype
