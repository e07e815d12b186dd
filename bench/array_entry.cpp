// Lets the benchmarks call the kernels on tensors through ctypes, in the same process as the
// peers, and gives them the copies to measure against. An exception ends the benchmark.

#include <cstring>

#include "calotype/core/thread_pool.h"
#include "calotype/ops/elementwise.h"
#include "calotype/ops/gather.h"
#include "runtime/base/parallel.h"

namespace {

/// One argument, because ctypes takes longer over each than a small kernel does.
struct Call {
  calotype::Schedule schedule;
  /// The output first.
  std::vector<calotype::Tensor> operands;
};

// The widest stores that the CPU has. CMakeLists.txt keeps the loop from becoming a memcpy.
#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void copy_words(uint64_t* to, const uint64_t* from, size_t count) {
  for (size_t k = 0; k < count; ++k) {
    to[k] = from[k];
  }
}

}  // namespace

extern "C" {

Call* calotype_bench_prepare(const char* schedule) {
  return new Call{calotype::parse_schedule(schedule), {}};
}

void calotype_bench_add_operand(Call* call, void* data, const char* dtype, int dims,
                                const int64_t* shape, const int64_t* strides) {
  auto type = calotype::DType::boolean;
  while (long_name(type) != dtype) {
    type = static_cast<calotype::DType>(static_cast<int>(type) + 1);
  }
  call->operands.emplace_back(calotype::TensorMemory{
      data, type, {shape, shape + dims}, calotype::Dims(strides, strides + dims)});
}

void calotype_bench_free(const Call* call) {
  delete call;
}

void calotype_bench_square(const Call* call) {
  square_out(call->operands[0], call->operands[1], call->schedule);
}

void calotype_bench_average(const Call* call) {
  average_out(call->operands[0], call->operands[1], call->operands[2], call->schedule);
}

void calotype_bench_gather(const Call* call) {
  const auto& [schedule, operands] = *call;
  operands.size() == 3 ? gather_out(operands[0], operands[1], operands[2], schedule)
                       : gather_out(operands[0], operands[1], operands[2], operands[3], schedule);
}

/// One equal part for each thread.
void calotype_bench_copy(uint64_t* to, const uint64_t* from, size_t words, bool with_memcpy) {
  const size_t parts = calotype::threads();
  calotype::parallel_for(parts, calotype::threads(), [&](size_t part, int /*slot*/) {
    const size_t first = words * part / parts;
    const size_t count = words * (part + 1) / parts - first;
    if (with_memcpy) {
      std::memcpy(to + first, from + first, count * sizeof(uint64_t));
    } else {
      copy_words(to + first, from + first, count);
    }
  });
}
}
