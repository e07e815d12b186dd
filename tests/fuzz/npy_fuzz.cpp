// A libFuzzer target for the .npy reader. scripts/fuzz builds and runs it.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <utility>

#include "calotype/io/file.h"
#include "calotype/io/npy_file.h"
#include "calotype/tensor/overlap.h"

namespace {

using namespace calotype;

void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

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

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Descriptor file(memfd_create("input", 0));
  static const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  require(ftruncate(file.get(), 0) == 0);
  write_at(file, 0, {data, size}, path);
  try {
    // First on the fuzzer's own copy, where ASan sees a read past the end.
    parse_npy_header({data, size}, size);
    const NpyFile npy{MappedFile(path)};
    check_view(npy, npy.words());
    check_rewriting(npy.header());
    check_view(npy, npy.stored());
    to_string(in_native_order(npy.stored(), npy.swapped()));
  } catch (const Error& error) {
    require(error.code() == ErrorCode::bad_data || error.code() == ErrorCode::too_large);
  }
  return 0;
}
