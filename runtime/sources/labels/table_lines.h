#pragma once

#include "runtime/base/text.h"
#include "runtime/sources/labels/table_layout.h"
#include "runtime/sources/labels/table_rows.h"

// Finds the image that each line of a table is about. Errors leave the table's name to the caller.
namespace calotype {

/// From a file, a pipe or an archive's member, in UTF-8. Its errors name the table.
std::string read_table(const SourceOptions& options);

class TableLines {
 public:
  /// `columns` are the headings of the targets, if those are wanted and not the labels.
  TableLines(Listing& listing, std::string_view text, const SourceOptions& options,
             std::span<const std::string> columns = {});

  [[nodiscard]] const TableLayout& layout() const { return layout_; }
  [[nodiscard]] const NameIndex& names() const { return names_; }

  /// Calls `check` for each line below the heading, and then `visit` if it names one of the
  /// listing's entries. Throws if a name fits several.
  void for_each(FunctionRef<void(Cells cells, size_t line)> check,
                FunctionRef<void(size_t entry, Cells cells, size_t line)> visit);

  void warn(std::string_view what, const Tally& cases) const;

 private:
  /// In "0007 Cessna 172", the number is the label's last word. Empty for any other line.
  [[nodiscard]] std::vector<std::string> cut_after_name(Cells cells) const;
  /// Nothing unless the name is of one entry.
  std::optional<size_t> entry_named(const std::string& name, bool takes_other_folders,
                                    bool is_comment, size_t line);
  void refuse_if_names_do_not_fit(size_t found) const;

  Listing& listing_;
  std::string_view text_;
  const SourceOptions& options_;
  NameIndex names_;
  TableLayout layout_;
  Tally missing_;
  Tally elsewhere_;
  Tally ambiguous_;
};

/// Throws for a cell that is no UTF-8.
void require_unicode(std::string_view cell, size_t line);

/// For a line whose stray quote has joined some rows.
[[noreturn]] void refuse_open_quote(size_t line);

/// Throws if there are any such cases.
void refuse_cases(std::string_view what, const Tally& cases, std::string_view remedy);

}  // namespace calotype
