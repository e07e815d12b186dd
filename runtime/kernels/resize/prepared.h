#pragma once

#include <optional>

#include "calotype/core/image.h"
#include "calotype/core/luma.h"
#include "runtime/compute/dispatch/variants.h"
#include "runtime/portable/lanes/tables.h"
#include "runtime/portable/resize_groups.h"

// One resize on the CPU, for any number of pictures of one size.
namespace calotype::detail {

/// Whether the variant's horizontal pass is Across::shuffled of generators/resize/resize.cpp.
bool shuffles_rows(const Variant& variant);

/// It belongs to one thread, since it lays out its weights when a schedule first needs them.
class PreparedResize {
 public:
  /// Made now, or lately by this thread. The reference lasts until the thread's next call.
  static const PreparedResize& of(const ResizeSpec& spec);

  /// Those that can run it.
  [[nodiscard]] Variants variants() const { return variants_; }
  /// Empty for a halving, which reads the whole source.
  [[nodiscard]] const ResizeTables& tables() const { return tables_; }
  [[nodiscard]] size_t size() const { return tables_.size() * spec_.channels; }

  /// The views' channels count bytes. A source with more of them than the output is RGB, and turns
  /// gray. It checks nothing.
  void run(const ImageView& source, const MutableImageView& output, const LumaWeights& luma,
           const Schedule& schedule) const;

 private:
  static PreparedResize make(const ResizeSpec& spec);

  ResizeSpec spec_;
  Variants variants_;
  ResizeTables tables_;
  mutable std::optional<ColumnGroups> groups_;
  mutable std::optional<lanes::Tables> lanes_;
};

}  // namespace calotype::detail
