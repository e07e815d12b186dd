#include "runtime/compare/kernels/kernels.h"

#include "calotype/ops/elementwise.h"
#include "runtime/base/text.h"
#include "runtime/compare/kernels/reference.h"

namespace calotype::measure {
namespace {

const std::vector<KernelInfo>& table() {
  static const std::vector<KernelInfo> rows = {
      {"gather", DType::f64, {1'500'000}},
      {"square",
       DType::f32,
       {4096, 1 << 24},
       1,
       [](const Tensor& out, const Tensors& in, const Schedule& schedule) {
         return square_out(out, in[0], schedule);
       },
       [](const Tensor& out, const Tensors& in) {
         reference_elementwise(out, in[0], in[0], []<typename T>(T a, T b) {
           using Wrapping = std::conditional_t<std::integral<T>, uint64_t, T>;
           return static_cast<Wrapping>(a) * static_cast<Wrapping>(b);
         });
       }},
      {"average",
       DType::u8,
       {1 << 22},
       2,
       [](const Tensor& out, const Tensors& in, const Schedule& schedule) {
         return average_out(out, in[0], in[1], schedule);
       },
       [](const Tensor& out, const Tensors& in) {
         reference_elementwise(out, in[0], in[1], []<typename T>(T a, T b) {
           if constexpr (std::integral<T>) {
             return (a >> 1) + (b >> 1) + (a & b & 1);
           } else {
             return (a + b) / 2;
           }
         });
       }},
      {"resize", DType::u8, {1 << 18}},
  };
  return rows;
}

}  // namespace

std::vector<Kernel> all_kernels() {
  std::vector<Kernel> kernels(table().size());
  for (size_t row = 0; row < kernels.size(); ++row) {
    kernels[row] = static_cast<Kernel>(row);
  }
  return kernels;
}

const KernelInfo& info_of(Kernel kernel) {
  return table()[static_cast<size_t>(kernel)];
}

Kernel parse_kernel(std::string_view text) {
  std::vector<std::string_view> names(table().size());
  std::ranges::transform(table(), names.begin(), &KernelInfo::name);
  return static_cast<Kernel>(position_of(text, names, "kernel"));
}

}  // namespace calotype::measure
