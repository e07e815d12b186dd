#include "runtime/sources/labels/table_lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/base/files/failures.h"
#include "runtime/base/files/format.h"
#include "runtime/base/files/user_text.h"
#include "runtime/base/option_error.h"

namespace calotype {
namespace {

constexpr size_t largest_table_mebibytes = 256;

std::string_view checked_text(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(ErrorCode::bad_data,
                "is not a table in UTF-8; save it as CSV, or give " + option_words("encoding"));
  }
  return text;
}

}  // namespace

std::string read_table(const SourceOptions& options) {
  const std::filesystem::path& table = options.labels;
  if (!split_at_archive(table)) {
    return read_user_text(table == "-" ? "/dev/stdin" : table, largest_table_mebibytes,
                          options.encoding);
  }
  const std::string bytes = read_file_in_archive(table, options.encoding);
  try {
    return decode_user_text(bytes, options.encoding);
  } catch (const Error& error) {
    rethrow_about(error, table.native());
  }
}

TableLines::TableLines(Listing& listing, std::string_view text, const SourceOptions& options,
                       std::span<const std::string> columns)
    : listing_(listing),
      text_(checked_text(text)),
      options_(options),
      names_(listing, false),
      layout_(find_table_layout(text, names_, options, columns)) {}

std::vector<std::string> TableLines::cut_after_name(Cells cells) const {
  const size_t space = cells[0].find(' ');
  if (layout_.separator != two_cells || layout_.name_column != 0 || cells.size() != 2 ||
      space == std::string::npos || names_.find(cells[0]).kind != NameIndex::Match::Kind::none) {
    return {};
  }
  return {cells[0].substr(0, space), cells[0].substr(space + 1) + ' ' + cells[1]};
}

void TableLines::for_each(FunctionRef<void(Cells, size_t)> check,
                          FunctionRef<void(size_t, Cells, size_t)> visit) {
  std::vector<bool> is_found(listing_.entries.size());
  size_t found = 0;
  // Lines for "test/1.jpg" are not about the source "train", unless the table has only such lines.
  for (const bool takes_other_folders : {false, true}) {
    if (found > 0 || ambiguous_.count() > 0) {
      break;
    }
    missing_ = {};
    for_each_table_row(text_, layout_.separator, [&](Cells cells, size_t line) {
      if (line < layout_.first_line || std::ranges::equal(cells, layout_.heading)) {
        return true;
      }
      const std::vector<std::string> recut = cut_after_name(cells);
      cells = recut.empty() ? cells : Cells(recut);
      check(cells, line);
      if (layout_.name_column >= cells.size() || cells[layout_.name_column].empty()) {
        return true;
      }
      const std::string& name = cells[layout_.name_column];
      if (name.find('\n') != std::string::npos) {
        refuse_open_quote(line);
      }
      if (const auto entry =
              entry_named(name, takes_other_folders, cells[0].starts_with('#'), line)) {
        found += is_found[*entry] ? 0 : 1;
        is_found[*entry] = true;
        visit(*entry, cells, line);
      }
      return true;
    });
  }
  refuse_cases("names that fit several images", ambiguous_,
               "add their folders or extensions, or name one folder as the source");
  refuse_if_names_do_not_fit(found);
  warn("names with a folder that the source does not have, which is ignored", elsewhere_);
  warn("names without an image in the source", missing_);
}

/// A table may list only some of the files, or more files than are there, but hardly both.
void TableLines::refuse_if_names_do_not_fit(size_t found) const {
  for (const Entry& entry :
       std::span(listing_.entries).first(missing_.count() > 0 ? listing_.entries.size() : 0)) {
    const Source& source = listing_.sources[entry.source];
    if (source.archive && source.archive->kind() == Archive::Kind::zip && !is_utf8(entry.path)) {
      detail::refuse(not_unicode(printable(listing_.path_of(entry).native())));
    }
  }
  if (missing_.count() > found && listing_.entries.size() > 2 * found && !options_.classes) {
    detail::refuse(fmt::format(
        "names only {} of the {} images, and has names without an image: {}; check {}, or give {} "
        "to go on",
        found, listing_.entries.size(), missing_.words(), option_words("name_column"),
        option_words("classes")));
  }
}

std::optional<size_t> TableLines::entry_named(const std::string& name, bool takes_other_folders,
                                              bool is_comment, size_t line) {
  const NameIndex::Match match = names_.find(name);
  const auto path_of = [&](size_t entry) {
    return printable(listing_.path_of(listing_.entries[entry]).native());
  };
  if (match.kind == NameIndex::Match::Kind::none || (match.is_elsewhere && !takes_other_folders)) {
    if (!is_comment) {
      // A footnote may be in any code page.
      if (has_image_extension(name) || name.find(' ') == std::string::npos) {
        require_unicode(name, line);
      }
      missing_.add(name);
    }
    return std::nullopt;
  }
  if (match.is_elsewhere) {
    const std::filesystem::path source =
        listing_.sources[listing_.entries[match.entry].source].path / "";
    const std::filesystem::path folder =
        std::filesystem::path(clean_member_name(name)).parent_path();
    if (elsewhere_.count() == 0 && !folder.empty() && id_of(source / ".." / folder)) {
      throw Error(ErrorCode::bad_data,
                  fmt::format("its names, such as {}, are of another folder than {}",
                              printable(name), printable(source.native())));
    }
    elsewhere_.add(name);
  }
  if (match.kind == NameIndex::Match::Kind::several) {
    ambiguous_.add_described([&] {
      return fmt::format("{} is {} or {}", printable(name), path_of(match.entry),
                         path_of(match.rival));
    });
    return std::nullopt;
  }
  return match.entry;
}

void TableLines::warn(std::string_view what, const Tally& cases) const {
  const std::string warning =
      fmt::format("{}: {}: {}", printable(options_.labels.native()), what, cases.words());
  // One table may be read for its labels and again for its columns.
  if (cases.count() > 0 && std::ranges::count(listing_.warnings, warning) == 0) {
    listing_.warnings.push_back(warning);
  }
}

void require_unicode(std::string_view cell, size_t line) {
  if (!is_utf8(cell)) {
    detail::refuse(
        not_unicode(fmt::format("'{}' on line {}", printable(cell.substr(0, 60)), line)));
  }
}

void refuse_open_quote(size_t line) {
  throw Error(ErrorCode::bad_data,
              fmt::format("line {} opens a quote that it does not close", line));
}

void refuse_cases(std::string_view what, const Tally& cases, std::string_view remedy) {
  if (cases.count() > 0) {
    throw Error(ErrorCode::bad_data, fmt::format("{}: {}; {}", what, cases.words(), remedy));
  }
}

}  // namespace calotype
