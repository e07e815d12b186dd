#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// The text file of `prep --list`.
namespace calotype {

struct PathList {
  /// The list's own folder and, if it names files outside that, the deepest that holds them all.
  std::vector<std::filesystem::path> folders;
  /// A place in `folders`, and the path within it. A file that is not there is as its line has it.
  std::vector<std::pair<int, std::string>> files;
};

/// What the lines under one of a list's folders are as a whole. A list that names folders and what
/// lies in them, as `find photos` does, is read as that tree would be.
class ListedTree {
 public:
  ListedTree(const PathList& list, size_t folder);

  [[nodiscard]] bool is_whole_tree() const { return is_whole_tree_; }
  /// The folder that `find` was given, with its slash. Empty for another list.
  [[nodiscard]] std::string root() const { return is_whole_tree_ ? common_ : ""; }
  /// Whether the path leads through a hidden folder that not all the lines share. In a whole tree,
  /// hidden files count too.
  [[nodiscard]] bool is_hidden(std::string_view path) const;
  [[nodiscard]] const std::vector<std::string>& empty_folders() const { return empty_folders_; }

 private:
  /// The deepest folder that has all the lines, with its slash.
  std::string common_;
  bool is_whole_tree_ = false;
  std::vector<std::string> empty_folders_;
};

/// "-" is standard input. In that and in a pipe, paths start from the working folder.
PathList read_path_list(const std::filesystem::path& list, std::string_view encoding);

/// Without the blank ones. Throws ErrorCode::bad_data for what is no text.
std::vector<std::string> lines_of_list(std::string_view text);

/// What a line may mean, the most literal first: it may have spaces or quotes around it, and
/// Windows' backslashes.
std::vector<std::string> spellings_of(const std::string& line);

}  // namespace calotype
