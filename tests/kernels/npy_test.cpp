#include "runtime/kernels/array_files/npy_file.h"
#include "tests/support/support.h"

namespace calotype::test {
namespace {

using testing::ElementsAre;

std::string small_array() {
  return make_npy_header("<f4", std::array<uint64_t, 2>{2, 3}) + std::string(24, '\0');
}

TEST(Npy, ReadsItsOwnHeader) {
  TemporaryFolder folder;
  const NpyHeader header = read_npy_header(folder.write("a.npy", small_array()));
  EXPECT_EQ(dtype_name(header.descr), "float32");
  EXPECT_THAT(header.shape, ElementsAre(2, 3));
  EXPECT_FALSE(header.fortran_order);
  EXPECT_EQ(header.data_offset, npy_header_size);
}

TEST(Npy, RefusesEveryCut) {
  TemporaryFolder folder;
  const std::string whole = small_array();
  for (size_t size = 0; size < whole.size(); ++size) {
    const auto path = folder.write("a.npy", whole.substr(0, size));
    EXPECT_THAT([&] { read_npy_header(path); }, fails_with(ErrorCode::bad_data, ".npy")) << size;
  }
}

TEST(Npy, RefusesAShapeThatOverflows) {
  TemporaryFolder folder;
  const std::array<uint64_t, 2> shape = {uint64_t{1} << 62, 4};
  const auto path = folder.write("a.npy", make_npy_header("<f4", shape));
  EXPECT_THAT([&] { read_npy_header(path); }, fails_with(ErrorCode::bad_data, "impossible shape"));
}

}  // namespace
}  // namespace calotype::test
