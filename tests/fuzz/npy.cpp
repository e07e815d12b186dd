#include <string>
#include <utility>

#include "runtime/base/files/file.h"
#include "runtime/compute/tensor/overlap.h"
#include "runtime/kernels/array_files/npy_file.h"
#include "tests/fuzz/fuzz.h"

namespace calotype::fuzz {
namespace {

/// No sanitizer watches a mapping, so check that a view of it stays within the array's bytes.
void check_view(const NpyFile& npy, const Tensor& view) {
  const NpyHeader& header = npy.header();
  require(std::cmp_equal(view.nbytes(), header.data_size));
  require(header.data_offset + header.data_size <= npy.file().bytes().size());
  if (view.numel() > 0) {
    const detail::Reach reach = detail::reach_of(view);
    require(reach.lowest == 0 && reach.highest == view.numel() - 1);
    require(std::equal(static_cast<const uint8_t*>(view.data_ptr()),
                       static_cast<const uint8_t*>(view.data_ptr()) + view.nbytes(),
                       npy.file().bytes().data() + header.data_offset));
  }
}

/// Gather writes the type string that it was given, so that must read back the same.
void check_rewriting(const NpyHeader& header) {
  const std::string text = make_npy_header(header.descr, header.shape, header.fortran_order);
  try {
    const NpyHeader again = parse_npy_header(bytes_of(text), text.size() + header.data_size);
    require(again.descr == header.descr && again.shape == header.shape &&
            again.fortran_order == header.fortran_order && again.data_offset % 64 == 0);
  } catch (const Error&) {
    require(false);
  }
}

}  // namespace

void npy(std::string_view input) {
  // First on the fuzzer's own copy, where ASan sees a read past the end.
  parse_npy_header(bytes_of(input), input.size());
  const NpyFile file{MappedFile(as_file(input))};
  check_view(file, file.words());
  check_rewriting(file.header());
  check_view(file, file.stored());
  to_string(in_native_order(file.stored(), file.swapped()));
}

}  // namespace calotype::fuzz
