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

/// "-" is standard input. In that and in a pipe, paths start from the working folder.
PathList read_path_list(const std::filesystem::path& list);

/// Without the blank ones. Throws ErrorCode::bad_data for what is no text.
std::vector<std::string> lines_of_list(std::string_view text);

/// What a line may mean, the most literal first: it may have spaces or quotes around it, and
/// Windows' backslashes and code page.
std::vector<std::string> spellings_of(const std::string& line);

}  // namespace calotype
