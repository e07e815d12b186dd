#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/loader/sample_source.h"
#include "runtime/sources/listing.h"

namespace calotype {

/// Encoded images: files, members of archives, or bytes in memory. Millions take little room: a
/// file has its name below its source and 16 bytes, and a member 24 more.
class Catalog final : public SampleSource {
 public:
  /// It keeps `owner` alive.
  Catalog(std::vector<Source> sources, std::vector<std::string> classes,
          std::shared_ptr<const void> owner = nullptr);

  /// A catalog holds only entries, or only bytes.
  void add(const Entry& entry);
  void add(std::span<const uint8_t> bytes, std::optional<int> label);

  [[nodiscard]] int64_t size() const override { return std::ssize(items_); }
  [[nodiscard]] const std::vector<std::string>& classes() const override { return classes_; }
  [[nodiscard]] int64_t label(int64_t position) const override { return items_[position].label; }
  [[nodiscard]] std::filesystem::path path(int64_t position) const override;
  [[nodiscard]] std::string name(int64_t position) const override;
  [[nodiscard]] std::string identity(int64_t position) const override;
  void check_source_of(int64_t position) const override;
  [[nodiscard]] std::unique_ptr<ByteSource> open(int64_t position) const override;
  void read(int64_t position, const Request& request) const override;

 private:
  struct Item {
    size_t name_end;
    int32_t source;
    int32_t label;
  };

  [[nodiscard]] std::string stored_path(int64_t position) const;

  /// The paths stay good if the program changes its folder.
  std::filesystem::path working_folder_ = std::filesystem::current_path();
  std::vector<Source> sources_;
  std::vector<std::string> classes_;
  std::shared_ptr<const void> owner_;
  bool has_archives_;
  std::string names_;
  std::deque<Item> items_;
  /// For each item, or for none.
  std::deque<Member> members_;
  std::vector<std::span<const uint8_t>> encoded_;
  /// Of the members that are known to be unreadable.
  std::map<int64_t, std::string> problems_;
};

/// Hands the listing's warnings to warn(), and throws if `sources` held no image. A stray is a file
/// beside the class folders.
std::shared_ptr<Catalog> catalog_of(const Listing& listing,
                                    std::span<const std::filesystem::path> sources,
                                    bool keeps_strays, const SourceOptions& options);

}  // namespace calotype
