#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "calotype/core/image.h"
#include "runtime/base/files/byte_source.h"

namespace calotype {

/// What is known of a picture's file.
struct Origin {
  /// Upright.
  Size size = {};
  /// By its EXIF orientation, which is 0 where only these two are known.
  bool is_turned = false;
  bool is_sideways = false;
  int orientation = 0;
  bool is_jpeg = false;
};

/// Images by position: each has a path, a label and bytes. It decodes nothing. Any thread may read
/// it, and positions are not checked.
class Catalog {
 public:
  Catalog() = default;
  Catalog(const Catalog&) = default;
  Catalog& operator=(const Catalog&) = default;
  virtual ~Catalog() = default;

  [[nodiscard]] virtual int64_t size() const = 0;
  /// What messages call the image.
  [[nodiscard]] virtual std::filesystem::path path(int64_t position) const = 0;
  /// Errors give the cause, and leave the image's name to the caller.
  [[nodiscard]] virtual std::unique_ptr<ByteSource> open(int64_t position) const = 0;

  [[nodiscard]] virtual const std::vector<std::string>& class_names() const;
  /// -1 for none.
  [[nodiscard]] virtual int64_t label(int64_t /*position*/) const { return -1; }
  /// The path below the source, without an archive's wrapping folder. For a listed file, its name.
  [[nodiscard]] virtual std::string name(int64_t position) const { return path(position); }
  /// What split() goes by: the name, or where that is only a position, a hash of the content.
  [[nodiscard]] virtual std::string identity(int64_t position) const;
  /// Throws if the folder in which this image was found has gone as a whole.
  virtual void check_source_of(int64_t /*position*/) const {}
  /// Whether open() would still give the version that has this stamp. It reads no file.
  [[nodiscard]] virtual bool is_unchanged(int64_t /*position*/, uint64_t /*stamp*/) const {
    return true;
  }

  /// These four are for a prepared dataset, whose files have been decoded already.
  [[nodiscard]] virtual std::optional<Origin> origin(int64_t /*position*/) const { return {}; }
  [[nodiscard]] virtual int depth() const { return 8; }
  /// Whether it holds a file's 8-bit samples in 16 bits, unscaled.
  [[nodiscard]] virtual bool is_widened(int64_t /*position*/) const { return false; }
  /// Throws if the pictures had colour, and have lost it though nobody asked for gray.
  virtual void check_keeps_color() const {}
};

/// Some of another catalog's images, in any order.
class Subset final : public Catalog {
 public:
  /// Checks the positions.
  Subset(std::shared_ptr<const Catalog> whole, std::span<const int64_t> positions);

  [[nodiscard]] int64_t size() const override { return std::ssize(at_); }
  [[nodiscard]] std::filesystem::path path(int64_t k) const override {
    return whole_->path(at_[k]);
  }
  [[nodiscard]] std::unique_ptr<ByteSource> open(int64_t k) const override {
    return whole_->open(at_[k]);
  }
  [[nodiscard]] const std::vector<std::string>& class_names() const override {
    return whole_->class_names();
  }
  [[nodiscard]] int64_t label(int64_t k) const override { return whole_->label(at_[k]); }
  [[nodiscard]] std::string name(int64_t k) const override { return whole_->name(at_[k]); }
  [[nodiscard]] std::string identity(int64_t k) const override { return whole_->identity(at_[k]); }
  void check_source_of(int64_t k) const override { whole_->check_source_of(at_[k]); }
  [[nodiscard]] bool is_unchanged(int64_t k, uint64_t stamp) const override {
    return whole_->is_unchanged(at_[k], stamp);
  }
  [[nodiscard]] std::optional<Origin> origin(int64_t k) const override {
    return whole_->origin(at_[k]);
  }
  [[nodiscard]] int depth() const override { return whole_->depth(); }
  [[nodiscard]] bool is_widened(int64_t k) const override { return whole_->is_widened(at_[k]); }
  void check_keeps_color() const override { whole_->check_keeps_color(); }

 private:
  std::shared_ptr<const Catalog> whole_;
  std::vector<int64_t> at_;
};

/// Throws ErrorCode::out_of_range. A negative position counts from the end.
int64_t checked_position(int64_t position, int64_t size);

}  // namespace calotype
