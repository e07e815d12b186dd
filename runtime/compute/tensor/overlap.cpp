#include "runtime/compute/tensor/overlap.h"

#include <fmt/core.h>

#include <cstdlib>
#include <numeric>

#include "calotype/core/error.h"

namespace calotype::detail {
namespace {

/// Tells whether a distance is a sum of steps, each taken up to its own number of times.
class StepSearch {
 public:
  void add(int64_t step, int64_t most) {
    if (step == 0 || most == 0) {
      return;
    }
    int place = 0;
    while (place < count_ && steps_[place].step > step) {
      ++place;
    }
    if (place == count_ || steps_[place].step != step) {
      std::copy_backward(&steps_[place], &steps_[count_], &steps_[count_ + 1]);
      steps_[place] = {step, 0};
      ++count_;
    }
    steps_[place].most += most;
  }

  void add(const Tensor& tensor) {
    for (int k = 0; k < tensor.dim(); ++k) {
      add(std::abs(tensor.strides()[k]) * tensor.element_size(), tensor.shape()[k] - 1);
    }
  }

  /// Whether a sum lies in [distance - slack, distance].
  bool may_reach(int64_t distance, int64_t slack, int first = 0) {
    int64_t farthest = 0;
    int64_t divisor = 0;
    for (int k = first; k < count_; ++k) {
      farthest += steps_[k].step * steps_[k].most;
      divisor = std::gcd(divisor, steps_[k].step);
    }
    if (distance <= slack || --patience_ < 0) {
      return true;
    }
    if (divisor == 0 || distance % divisor > slack) {
      return false;
    }
    const auto [step, most] = steps_[first];
    const int64_t others = farthest - step * most + slack;
    for (int64_t times = std::min(most, distance / step);
         times >= 0 && distance - times * step <= others; --times) {
      if (may_reach(distance - times * step, slack, first + 1)) {
        return true;
      }
    }
    return false;
  }

 private:
  struct Step {
    int64_t step;
    int64_t most;
  };

  /// From the longest to the shortest.
  std::array<Step, 2 * max_dims + 1> steps_{};
  int count_ = 0;
  int patience_ = 100'000;
};

int64_t address_of(const Tensor& tensor, int64_t offset) {
  return reinterpret_cast<intptr_t>(tensor.data_ptr()) + offset * tensor.element_size();
}

bool repeats_elements(const Tensor& tensor) {
  int64_t reach = 0;
  for (const int64_t k : innermost_first(tensor.strides())) {
    const int64_t stride = std::abs(tensor.strides()[k]);
    if (tensor.shape()[k] > 1 && stride <= reach) {
      return true;
    }
    reach += stride * (tensor.shape()[k] - 1);
  }
  return false;
}

}  // namespace

Reach reach_of(const Tensor& tensor) {
  Reach reach;
  for (int k = 0; k < tensor.dim(); ++k) {
    const int64_t span = tensor.strides()[k] * (tensor.shape()[k] - 1);
    (span < 0 ? reach.lowest : reach.highest) += span;
  }
  return reach;
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  if (a.data_ptr() != b.data_ptr() || a.device() != b.device() || a.shape() != b.shape() ||
      a.element_size() != b.element_size()) {
    return false;
  }
  for (int k = 0; k < a.dim(); ++k) {
    if (a.shape()[k] > 1 && a.strides()[k] != b.strides()[k]) {
      return false;
    }
  }
  return true;
}

bool overlaps(const Tensor& a, const Tensor& b) {
  if (a.device() != b.device() || a.numel() == 0 || b.numel() == 0) {
    return false;
  }
  const Reach of_a = reach_of(a);
  const Reach of_b = reach_of(b);
  const int64_t distance = address_of(b, of_b.highest + 1) - 1 - address_of(a, of_a.lowest);
  if (distance < 0 || address_of(a, of_a.highest + 1) <= address_of(b, of_b.lowest)) {
    return false;
  }
  // They meet if steps up from a's first byte and down from b's last can cover the distance.
  StepSearch search;
  search.add(a);
  search.add(b);
  return search.may_reach(distance, a.element_size() + b.element_size() - 2);
}

void check_writable(const Tensor& output, std::string_view caller) {
  if (!output.is_writable()) {
    throw Error(ErrorCode::invalid_argument, fmt::format("{}: the output is read-only", caller));
  }
  if (!output.is_contiguous() && repeats_elements(output)) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{}: the output may overlap itself: shape {}, strides {}", caller,
                            to_string(output.shape()), to_string(output.strides())));
  }
}

}  // namespace calotype::detail
