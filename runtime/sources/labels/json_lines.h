#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

// Reads JSON Lines as a table: each line is an object, and each key a column.
namespace calotype {

bool is_json_lines(std::string_view text);

class JsonRowParser {
 public:
  /// A text is its cell as it is, null is an empty cell, and anything else stays JSON.
  void add_line(std::string_view text, size_t line);

  [[nodiscard]] const std::vector<std::string>& cells() const { return cells_; }
  /// In the order in which they have first appeared.
  [[nodiscard]] const std::vector<std::string>& keys() const { return keys_; }

 private:
  std::map<std::string, size_t> columns_;
  std::vector<std::string> keys_;
  std::vector<std::string> cells_;
};

}  // namespace calotype
