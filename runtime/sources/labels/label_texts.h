#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/sources/labels/classes.h"

// What a label's text means, and which texts are unlikely to be the classes that they seem.
namespace calotype {

/// A text that some images have as their label.
struct Label {
  std::string text;
  const LabelSet* set = nullptr;
  uint32_t line = 0;
  size_t images = 0;
  /// Whether no known class has this name.
  bool is_new = true;
  /// Among the classes, or -1.
  int number = -1;

  [[nodiscard]] bool is_folder() const { return set->kind == LabelSet::Kind::folders; }
  /// Throws a ClassDoubt that names this label, and then says `cause`.
  [[noreturn]] void doubt(const std::string& cause) const;
};

/// pandas writes 3 as "3.0", NumPy as "3.000e+00", and a German spreadsheet as "3,0".
std::optional<double> number_in(std::string_view text);

/// Whether it stands for no label, as an empty cell and "nan" do.
bool is_gap(std::string_view text);
/// "NA" is a gap to R, and also Namibia.
bool may_be_gap(std::string_view text);

/// For labels that are all numbers, and are to be the class numbers themselves.
void doubt_numbers(std::span<const Label* const> labels, bool has_known_classes);
/// For labels of which the new ones are to be sorted and numbered.
void doubt_names(std::span<const Label* const> labels, ClassOrder order);

}  // namespace calotype
