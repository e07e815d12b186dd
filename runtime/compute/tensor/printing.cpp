#include <fmt/core.h>

#include <cmath>
#include <ostream>

#include "calotype/tensor/tensor.h"

// Prints a tensor.
namespace calotype {
namespace {

constexpr std::string_view opening = "tensor(";
constexpr size_t line_width = 80;
constexpr int64_t most_shown = 1000;
constexpr int64_t edge = 3;
constexpr int64_t gap = -1;

class Printer {
 public:
  explicit Printer(const Tensor& tensor) : shortened_(tensor.numel() > most_shown) {
    collect(tensor);
    const std::string_view pattern = is_float(tensor.dtype()) ? float_pattern() : "";
    for (const Scalar& value : values_) {
      cells_.push_back(cell(value, tensor.dtype(), pattern));
      width_ = std::max(width_, cells_.back().size());
    }
    write(tensor.shape(), 0);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  [[nodiscard]] std::vector<int64_t> shown_indices(int64_t size) const {
    std::vector<int64_t> indices;
    for (int64_t k = 0; k < size; ++k) {
      if (shortened_ && size > 2 * edge && k == edge) {
        indices.push_back(gap);
        k = size - edge;
      }
      indices.push_back(k);
    }
    return indices;
  }

  void collect(const Tensor& part) {
    if (part.dim() == 0) {
      detail::with_type(part.dtype(), [&]<typename T>(T) { values_.emplace_back(part.item<T>()); });
      return;
    }
    for (const int64_t index : shown_indices(part.size(0))) {
      if (index != gap) {
        collect(part[index]);
      }
    }
  }

  /// One notation for all, so that the columns line up.
  [[nodiscard]] std::string_view float_pattern() const {
    bool whole = true;
    for (const Scalar& value : values_) {
      const double size = std::abs(value.to<double>());
      if (!std::isfinite(size) || size == 0) {
        continue;
      }
      if (size >= 1e8 || size < 1e-4) {
        return "{:.4e}";
      }
      whole &= size == std::floor(size);
    }
    return whole ? "{:.0f}." : "{:.4f}";
  }

  static std::string cell(const Scalar& value, DType dtype, std::string_view pattern) {
    if (dtype == DType::boolean) {
      return value.to<bool>() ? "true" : "false";
    }
    if (is_integer(dtype)) {
      return is_unsigned(dtype) ? std::to_string(value.to<uint64_t>())
                                : std::to_string(value.to<int64_t>());
    }
    const auto real = value.to<double>();
    return std::isnan(real) ? "nan"
                            : fmt::format(fmt::runtime(std::isinf(real) ? "{}" : pattern), real);
  }

  void separate(int depth, int inner_dims) {
    const size_t column = text_.size() - (text_.rfind('\n') + 1);
    text_ += ',';
    if (inner_dims == 0 && column + width_ + 3 <= line_width) {
      text_ += ' ';
    } else {
      text_.append(std::max(inner_dims, 1), '\n').append(opening.size() + depth + 1, ' ');
    }
  }

  void write(const Dims& shape, int depth) {
    if (depth == shape.size()) {
      text_ += fmt::format("{:>{}}", cells_[next_cell_++], width_);
      return;
    }
    text_ += '[';
    for (const int64_t index : shown_indices(shape[depth])) {
      if (index != 0) {
        separate(depth, shape.size() - depth - 1);
      }
      index == gap ? static_cast<void>(text_ += "...") : write(shape, depth + 1);
    }
    text_ += ']';
  }

  bool shortened_;
  std::vector<Scalar> values_;
  std::vector<std::string> cells_;
  size_t width_ = 0;
  size_t next_cell_ = 0;
  std::string text_{opening};
};

}  // namespace

std::string to_string(const Tensor& tensor) {
  const bool is_empty = tensor.numel() == 0;
  std::string text = is_empty ? fmt::format("{}[]", opening)
                              : Printer(tensor.numel() > most_shown ? tensor : tensor.cpu()).text();
  if (is_empty || tensor.numel() > most_shown) {
    text += ", shape=" + to_string(tensor.shape());
  }
  if (!tensor.device().is_cpu()) {
    text += ", device=" + name(tensor.device());
  }
  return fmt::format("{}, dtype={})", text, long_name(tensor.dtype()));
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace calotype
