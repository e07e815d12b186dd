// Gather, square and average.

#include <algorithm>

#include "calotype/core/thread_pool.h"
#include "calotype_config.h"
#include "runtime/kernels/c_kit/calls.h"
#include "runtime/portable/array_rules.h"

namespace calotype::standalone {
namespace {

using detail::most_elements_per_call;

DType dtype_named(const char* text) {
  for (size_t k = 0; text != nullptr && k < dtype_count; ++k) {
    if (name(static_cast<DType>(k)) == text) {
      return static_cast<DType>(k);
    }
  }
  throw Failure{CALOTYPE_BAD_ARGUMENT, "the type must be one such as u8, i32 or f64"};
}

/// An array, checked.
struct Array {
  Array(const void* data, DType dtype, int64_t rows, int64_t columns = 1)
      : start(static_cast<const std::byte*>(data)), size(size_of(dtype)) {
    require(rows >= 0 && columns >= 0, "a size is negative");
    require(columns == 0 || rows <= PTRDIFF_MAX / size / columns, "an array is too large");
    bytes = rows * columns * size;
    require(data != nullptr || bytes == 0, "an array is NULL");
    require(reinterpret_cast<uintptr_t>(data) % size == 0,
            "an array is not aligned to its elements");
  }

  [[nodiscard]] const void* at(int64_t element) const { return start + element * size; }
  [[nodiscard]] bool overlaps(const Array& other) const {
    return std::less()(start, other.start + other.bytes) && std::less()(other.start, start + bytes);
  }

  const std::byte* start;
  int size;
  int64_t bytes = 0;
};

void check_length(int64_t count) {
  if (CALOTYPE_LENGTH > 0 && count != CALOTYPE_LENGTH) {
    throw Failure{CALOTYPE_NOT_GENERATED, "the length " + std::to_string(CALOTYPE_LENGTH) +
                                              " was baked in, not " + std::to_string(count)};
  }
}

template <typename... Input>
void elementwise(const char* kernel, const char* type, const char* schedule, int64_t count,
                 void* out, const Input*... inputs) {
  DType dtype = dtype_named(type);
  const Array result(out, dtype, count);
  for (const Array& input : {Array(inputs, dtype, count)...}) {
    require(input.start == result.start || !input.overlaps(result),
            "the output partly overlaps an input");
  }
  const bool worth_threads = result.bytes >= least_parallel_bytes / int{1 + sizeof...(Input)};
  const Variant* variant = find_variant(kernel, name(dtype), {}, schedule, worth_threads);
  if (variant == nullptr && sizeof...(Input) == 1 && is_integer(dtype)) {
    dtype = detail::with_other_sign(dtype);
    variant = find_variant(kernel, name(dtype), {}, schedule, worth_threads);
  }
  if (variant == nullptr) {
    fail_as_missing(std::string(kernel) + " on " + type, schedule);
  }
  check_length(count);
  for (int64_t done = 0; done < count; done += most_elements_per_call) {
    const int64_t width = std::min(count - done, most_elements_per_call);
    const auto piece = [&](const void* data) {
      return Buffer(static_cast<const std::byte*>(data) + done * result.size, dtype,
                    {{width, 1}, {1, width}});
    };
    [&](const Buffer& to, const auto&... from) {
      Operands operands(*variant);
      operands.run(operands.input(from)..., operands.output(to));
    }(piece(out), piece(inputs)...);
  }
}

void check_indices(const int64_t* indices, int64_t count, int64_t size, const char* called) {
  const auto is_outside = [size](int64_t index) { return index < -size || index >= size; };
  const int64_t* found = std::find_if(indices, indices + count, is_outside);
  if (found != indices + count) {
    throw Failure{CALOTYPE_BAD_ARGUMENT, std::string(called) + "[" +
                                             std::to_string(found - indices) + "] is " +
                                             std::to_string(*found) +
                                             ", out of range for the size " + std::to_string(size)};
  }
}

void gather(const char* type, const void* matrix, int64_t rows, int64_t columns, const int64_t* i,
            const int64_t* j, const void* out, int64_t count, const char* schedule) {
  const bool pairs = j != nullptr;
  const int64_t run = pairs ? 1 : columns;
  const DType word = detail::integer_dtype(size_of(dtype_named(type)), false);
  const Array source(matrix, word, rows, columns);
  const Array result(out, word, count, run);
  const int64_t* second = pairs ? j : i;
  for (const Array& input :
       {source, Array(i, DType::i64, count), Array(second, DType::i64, count)}) {
    require(!input.overlaps(result), "the output overlaps an input");
  }
  require(run <= most_elements_per_call, "a row has over 2^30 elements");
  const Variant* variant = find_variant(
      "gather", name(word), pairs ? "elements" : "rows", schedule,
      detail::gather_traffic(std::min(result.bytes, least_parallel_bytes),
                             std::min(count, least_parallel_bytes)) >= least_parallel_bytes);
  if (variant == nullptr) {
    fail_as_missing(std::string("gather on ") + type, schedule);
  }
  require(!variant->is_for_gpu() || rows * columns <= INT32_MAX,
          "on a GPU a matrix has under 2^31 elements");
  check_length(count);
  require(CALOTYPE_LENGTH == 0 || count * run <= most_elements_per_call,
          "with a baked length, the output has at most 2^30 elements");
  check_indices(i, count, rows, "i");
  if (pairs) {
    check_indices(j, count, columns, "j");
  }

  const int64_t step = most_elements_per_call / std::max<int64_t>(run, 1);
  for (int64_t done = 0; done < count && run > 0; done += step) {
    const int64_t picks = std::min(count - done, step);
    const auto piece = [&](const void* data, DType dtype, int64_t along_row) {
      return pairs ? Buffer(data, dtype, {{picks, 1}, {1, picks}})
                   : Buffer(data, dtype, {{run, along_row}, {picks, along_row == 0 ? 1 : run}});
    };
    const Buffer whole(matrix, word, {{std::min<int64_t>(rows * columns, INT32_MAX), 1}});
    const Buffer windows = detail::windows_over(matrix, word, rows * columns - 1);
    const Buffer all_i(i + done, {{picks, 1}});
    const Buffer all_j(second + done, {{picks, 1}});
    const Buffer first_indices = piece(i + done, DType::i64, 0);
    const Buffer second_indices = piece(second + done, DType::i64, 0);
    const Buffer to = piece(result.at(done * run), word, 1);
    Operands operands(*variant);
    const detail::GatherArguments arguments{
        .source = operands.input(windows, whole),
        .origin = 0,
        .first = {operands.input(first_indices, all_i), rows, columns},
        .second = {operands.input(second_indices, all_j), pairs ? columns : 0, pairs ? 1 : 0},
        .x_stride = pairs ? 0 : 1,
        .y_stride = 0,
        .output = operands.output(to)};
    arguments.pass_to([&](const auto*... each) { operands.run(each...); });
  }
}

}  // namespace
}  // namespace calotype::standalone

namespace standalone = calotype::standalone;

calotype_status calotype_square(const char* dtype, const void* x, void* out, int64_t count,
                                const char* schedule) try {
  standalone::elementwise("square", dtype, schedule, count, out, x);
  return CALOTYPE_OK;
} catch (...) {
  return standalone::report_failure();
}

calotype_status calotype_average(const char* dtype, const void* a, const void* b, void* out,
                                 int64_t count, const char* schedule) try {
  standalone::elementwise("average", dtype, schedule, count, out, a, b);
  return CALOTYPE_OK;
} catch (...) {
  return standalone::report_failure();
}

// NOLINTBEGIN(misc-const-correctness): Halide writes to `out`
calotype_status calotype_gather(const char* dtype, const void* matrix, int64_t rows,
                                int64_t columns, const int64_t* i, const int64_t* j, void* out,
                                int64_t count, const char* schedule) try {
  standalone::gather(dtype, matrix, rows, columns, i, j, out, count, schedule);
  return CALOTYPE_OK;
} catch (...) {
  return standalone::report_failure();
}
// NOLINTEND(misc-const-correctness)
