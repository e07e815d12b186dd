#include "calotype/files/arrays.h"

#include "runtime/base/files/file.h"
#include "runtime/kernels/array_files/npy_file.h"
#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

TEST(NpyArrays, EveryTypeAndLayoutComesBack) {
  Random random(1);
  const TemporaryFolder folder;
  for (const DType dtype : dtypes_from(DType::boolean, DType::f64)) {
    for (int round = 0; round < 5; ++round) {
      const Tensor saved = scattered(random_shape(random, 5, 50), dtype, random);
      save_npy(folder / "a.npy", saved);
      const Tensor loaded = load_npy(folder / "a.npy");
      EXPECT_EQ(loaded.shape(), saved.shape());
      EXPECT_EQ(loaded.dtype(), dtype);
      EXPECT_EQ(elements_of(loaded), elements_of(saved));
      EXPECT_FALSE(loaded.is_writable());
    }
  }
}

TEST(NpyArrays, AMappedArrayMayBeSavedOverItsOwnFile) {
  const TemporaryFolder folder;
  save_npy(folder / "a.npy", arange(3));
  save_npy(folder / "a.npy", load_npy(folder / "a.npy").flip(0));
  EXPECT_THAT(load_npy(folder / "a.npy").to_vector<int>(), testing::ElementsAre(2, 1, 0));
}

TEST(NpyArrays, TheMostDimensionsComeBack) {
  const TemporaryFolder folder;
  const Dims shape = std::vector<int>(max_dims, 2);
  save_npy(folder / "a.npy", ones(shape));
  EXPECT_EQ(load_npy(folder / "a.npy").shape(), shape);
}

TEST(NpyArrays, ADamagedHeaderIsRefusedOrReadWithinTheFile) {
  Random random(2);
  TemporaryFolder folder;
  const std::string whole =
      make_npy_header(">i2", std::array<uint64_t, 2>{3, 4}, true) + std::string(24, '\1');
  constexpr std::string_view letters = "0123456789(),'<>|ifubLT {}[]:\xff";
  int loaded = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = whole;
    for (int changes = random.between(1, 2); changes > 0; --changes) {
      bytes[random.between(6, 72)] = letters[random.between(0, letters.size() - 1)];
    }
    try {
      const Tensor array = load_npy(folder.write("a.npy", bytes));
      EXPECT_THAT(elements_of(array), testing::Each(1)) << bytes;
      ++loaded;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("a.npy: "));
    }
  }
  EXPECT_GT(loaded, 20);
}

}  // namespace
}  // namespace calotype::test
