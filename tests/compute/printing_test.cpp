#include "tests/support/tensors.h"

namespace calotype::test {
namespace {

TEST(Printing, ColumnsLineUp) {
  EXPECT_EQ(to_string(tensor({{1, -20}, {300, 4}}, DType::i16)),
            "tensor([[  1, -20],\n"
            "        [300,   4]], dtype=int16)");
  EXPECT_EQ(to_string(arange(4).view({2, 1, 2})),
            "tensor([[[0, 1]],\n\n"
            "        [[2, 3]]], dtype=int64)");
}

TEST(Printing, FloatsShareOneNotation) {
  EXPECT_EQ(to_string(tensor({1.0, 20.0})), "tensor([ 1., 20.], dtype=float32)");
  EXPECT_EQ(to_string(tensor({0.5, std::nan(""), -HUGE_VAL})),
            "tensor([0.5000,    nan,   -inf], dtype=float32)");
  EXPECT_EQ(to_string(tensor({1e-9, 1.0})), "tensor([1.0000e-09, 1.0000e+00], dtype=float32)");
}

TEST(Printing, ScalarsAndEmptyTensors) {
  EXPECT_EQ(to_string(tensor(true)), "tensor(true, dtype=bool)");
  EXPECT_EQ(to_string(full({}, UINT64_MAX, DType::u64)),
            "tensor(18446744073709551615, dtype=uint64)");
  EXPECT_EQ(to_string(zeros({3, 0})), "tensor([], shape=(3, 0), dtype=float32)");
}

TEST(Printing, LongRowsWrapAndLargeTensorsShowTheirEdges) {
  EXPECT_EQ(to_string(arange(20)),
            "tensor([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16, 17,\n"
            "        18, 19], dtype=int64)");
  EXPECT_EQ(to_string(arange(2000).view({2, -1})),
            "tensor([[   0,    1,    2, ...,  997,  998,  999],\n"
            "        [1000, 1001, 1002, ..., 1997, 1998, 1999]], shape=(2, 1000), dtype=int64)");
}

}  // namespace
}  // namespace calotype::test
