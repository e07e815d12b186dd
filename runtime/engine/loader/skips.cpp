#include "runtime/engine/loader/skips.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "calotype/core/warnings.h"
#include "runtime/base/files/failures.h"
#include "runtime/base/text.h"
#include "runtime/sources/catalog.h"

namespace calotype {
namespace {

constexpr int64_t most_skipped_files = 10;
constexpr int64_t most_skipped_percent = 5;
/// A smaller class may well be lost by chance.
constexpr int64_t least_guarded_class = 5;

[[noreturn]] void give_up(std::string_view what, std::string_view example) {
  throw Error(
      ErrorCode::bad_data,
      fmt::format("{}, such as {}. To go on without them, pass on_error=\"skip\"", what, example));
}

}  // namespace

Skips::Skips(const Images& images, const LoaderOptions& options)
    : images_(images),
      skips_none_(options.strict),
      skips_any_number_(options.skips_any_number),
      is_skipped_(images.size()) {}

bool Skips::note(const std::exception_ptr& failure, int64_t position,
                 FunctionRef<bool(int64_t)> is_readable) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    if (skips_none_ || !is_fault_of_image(error)) {
      throw;
    }
    if (!skips_any_number_) {
      images_.catalog().check_source_of(position);
    }
    const bool is_new = !is_skipped_[position].exchange(true);
    if (is_new) {
      warn(fmt::format("skipped {}", error.what()));
    }
    check_count(count_ += is_new ? 1 : 0, error.what());
    if (!skips_any_number_) {
      check_class(position, error.what(), is_readable);
    }
    return is_new;
  }
}

void Skips::check_count(int64_t files, std::string_view example) const {
  if (!skips_any_number_ && files > most_skipped_files &&
      100 * files > most_skipped_percent * images_.size()) {
    give_up(fmt::format("{} of {} images could not be read so far", readable_number(files),
                        readable_number(images_.size())),
            example);
  }
}

void Skips::check_class(int64_t position, std::string_view example,
                        FunctionRef<bool(int64_t)> is_readable) {
  const auto label_of = [&](int64_t each) { return images_.catalog().label(each); };
  const int64_t label = label_of(position);
  if (label < 0) {
    return;
  }
  std::call_once(is_sorted_, [&] {
    by_label_.resize(images_.size());
    std::iota(by_label_.begin(), by_label_.end(), 0);
    std::ranges::sort(by_label_, {}, label_of);
  });
  // It looks for itself, since this rank may never be dealt the class's other images.
  const auto members = std::ranges::equal_range(by_label_, label, {}, label_of);
  if (std::ssize(members) >= least_guarded_class &&
      std::ranges::none_of(members,
                           [&](int64_t each) { return !has(each) && is_readable(each); })) {
    give_up(fmt::format("none of the {} images of the class '{}' can be read", members.size(),
                        printable(images_.classes()[label])),
            example);
  }
}

}  // namespace calotype
