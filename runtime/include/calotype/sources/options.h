#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// Which images of a source are taken, and where their labels come from.
namespace calotype {

/// With `number`, class folders named 0, 1, ... 10 get those labels. `unset` is as `name`, but
/// refuses such folders.
enum class ClassOrder { name, number, unset };

/// A file whose images the caller has found, such as a Parquet file.
struct IndexedFile {
  /// As it stands among the sources.
  std::filesystem::path source;
  /// The file that holds the bytes: the source, or a copy of its images.
  std::filesystem::path data;
  /// For each image, its name and then a NUL.
  std::string names;
  std::vector<int64_t> offsets;
  std::vector<int64_t> sizes;
  /// Each is a position in `classes`, or -1. Without classes, the numbers name themselves.
  std::vector<int64_t> labels;
  std::vector<std::string> classes;
  /// Whether the classes are texts that still need numbers, in sorted order over all the sources.
  bool sorts_classes = false;
  /// Kept for as long as `data` may be read.
  std::shared_ptr<const void> owner = nullptr;
};

/// docs/reference/classes.md has the rules.
struct SourceOptions {
  /// A table of names and labels. Only the images in it are taken.
  std::filesystem::path labels = {};
  /// A heading, or a position from 1. Needed only where the table is ambiguous.
  std::string name_column = {};
  std::string label_column = {};
  ClassOrder class_order = ClassOrder::unset;
  std::vector<std::shared_ptr<const IndexedFile>> indexed = {};
  /// All the classes, in the order of their numbers. With none, no image gets a label.
  std::optional<std::vector<std::string>> classes = std::nullopt;
  /// The code page, such as "cp1252", of a table, a list or a zip's names that are not Unicode.
  std::string encoding = {};
};

}  // namespace calotype
