#include <algorithm>

#include "runtime/sources/labels/label_table.h"
#include "runtime/sources/labels/table_columns.h"
#include "runtime/sources/scan.h"
#include "runtime/sources/shards.h"
#include "tests/fuzz/fuzz.h"

namespace calotype::fuzz {
namespace {

/// The user's options may not suit the input, which is no fault of a parser.
void allowing_wrong_usage(FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument && error.code() != ErrorCode::not_found) {
      throw;
    }
  }
}

void require_labels_among_classes(const Listing& listing) {
  for (const Entry& entry : listing.entries) {
    require(!entry.label || (*entry.label >= 0 && *entry.label < std::ssize(listing.classes)));
  }
}

/// A fuzzer would never hit on a right checksum.
std::string with_tar_checksums(std::string_view input) {
  std::string tar(input);
  for (size_t at = 0; at + 512 <= tar.size(); at += 512) {
    if (tar.compare(at + 257, 5, "ustar") == 0) {
      tar.replace(at + 148, 8, 8, ' ');
      unsigned sum = 0;
      for (const uint8_t byte : bytes_of(tar).subspan(at, 512)) {
        sum += byte;
      }
      for (size_t digit = 6; digit-- > 0; sum /= 8) {
        tar[at + 148 + digit] = static_cast<char>('0' + sum % 8);
      }
      tar[at + 154] = '\0';
    }
  }
  return tar;
}

}  // namespace

/// Whatever is listed as readable has a name that stays inside a folder, and its listed size.
void archive(std::string_view input) {
  allowing_wrong_usage([&] {
    const std::filesystem::path path = as_file(with_tar_checksums(input));
    const std::vector<std::string> columns(input.size() % 1024 == 512 ? 1 : 0, "cls");
    const Listing listing = scan({&path, 1}, {.takes_streams = true, .columns = columns});
    require_labels_among_classes(listing);
    for (const Entry& entry : listing.entries) {
      if (listing.sources[0].archive && entry.problem.empty() && entry.member.size < 1 << 20) {
        const std::filesystem::path name = entry.path;
        require(name.is_relative() && std::ranges::count(name, "..") == 0);
        std::vector<uint8_t> bytes(entry.member.size);
        require(listing.open(entry)->read_at(0, bytes) == bytes.size());
      }
    }
  });
}

void braces(std::string_view input) {
  allowing_wrong_usage([&] { require(!expand_braces(std::string(input)).empty()); });
}

void labels(std::string_view input) {
  Listing listing;
  listing.sources = {{"in"}};
  for (const char* name :
       {"1.jpg", "a.png", "b c.jpg", "x/a.jpg", "x/007.png", "y/a.jpg", "\xc3\xa9.png"}) {
    listing.entries.push_back({name});
  }
  if (input.size() % 3 == 0) {
    const std::vector<std::string> columns = {input.size() % 2 == 0 ? "2" : "label"};
    allowing_wrong_usage([&] {
      add_table_columns(listing, input, {}, columns);
      require(listing.columns.lines.size() == listing.entries.size());
    });
    return;
  }
  allowing_wrong_usage([&] {
    const LabelSet set =
        label_by_text(listing, input, {.label_column = input.size() % 4 == 0 ? "2" : ""});
    number_classes(listing, std::vector{&set}, {});
    require_labels_among_classes(listing);
  });
}

}  // namespace calotype::fuzz
