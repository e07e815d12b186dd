#include "runtime/base/files/byte_source.h"

#include "runtime/base/files/byte_reader.h"
#include "runtime/base/files/fingerprint.h"
#include "tests/support/support.h"

namespace calotype::test {
namespace {

Bytes read_in_chunks(ByteSource& source, size_t chunk_size) {
  ByteReader reader(source, chunk_size);
  Bytes all;
  for (auto chunk = reader.next(); !chunk.empty(); chunk = reader.next()) {
    all.insert(all.end(), chunk.begin(), chunk.end());
  }
  reader.check();
  return all;
}

TEST(ByteSource, AFileARangeAndMemoryGiveTheSameBytes) {
  TemporaryFolder folder;
  const Bytes outer = Random(1).noise(1000, 1).pixels;
  const Bytes inner(outer.begin() + 100, outer.begin() + 801);
  FileSource file(folder.write("inner", inner));
  FileSource outer_file(folder.write("outer", outer));
  MemorySource memory(inner);
  MemorySource outer_memory(outer);
  RangeSource range_of_file(outer_file, 100, 701);
  RangeSource range_of_memory(outer_memory, 100, 701);
  for (ByteSource* source :
       std::array<ByteSource*, 4>{&file, &memory, &range_of_file, &range_of_memory}) {
    for (const size_t chunk_size : {1, 64, 701, 4096}) {
      EXPECT_EQ(read_in_chunks(*source, chunk_size), inner);
    }
    ByteReader reader(*source, 64);
    EXPECT_EQ(reader.read_part(690, 50), Bytes(inner.begin() + 690, inner.end()));
    EXPECT_EQ(reader.read_part(UINT64_MAX, 50), Bytes());
    Bytes start(70);
    ASSERT_EQ(reader.read(start), 70);
    EXPECT_THAT(reader.extend(), testing::ElementsAreArray(inner.begin() + 64, inner.end()));
    EXPECT_EQ(reader.uncopied().size(), 701 - 70);
  }
}

TEST(ByteSource, MemoryIsNotCopied) {
  const Bytes bytes(100);
  MemorySource whole(bytes);
  RangeSource part(whole, 10, 50);
  EXPECT_EQ(ByteReader(part, 16).head().data(), &bytes[10]);
}

TEST(ByteSource, ARangeMustLieInsideItsFile) {
  const Bytes bytes(100);
  MemorySource whole(bytes);
  EXPECT_THAT([&] { RangeSource(whole, 60, 41); }, fails_with(ErrorCode::bad_data, "past the end"));
  EXPECT_THAT([&] { RangeSource(whole, 1, UINT64_MAX); }, fails_with(ErrorCode::bad_data, "past"));
}

TEST(FingerprintedFile, HashesEachByteOnceHoweverItIsRead) {
  TemporaryFolder folder;
  Random random(2);
  const Bytes bytes = random.noise(200'000, 1).pixels;
  const auto path = folder.write("a", bytes);
  for (int reads = 0; reads < 20; ++reads) {
    FingerprintedSource file(std::make_unique<FileSource>(path));
    for (int k = 0; k < reads; ++k) {
      Bytes part(random.between(0, 90'000));
      file.read_at(random.between(0, 20'000 * k), part);
    }
    EXPECT_EQ(file.fingerprint().hash, hash_of(bytes));
  }
  FingerprintedSource file(std::make_unique<FileSource>(path));
  std::filesystem::resize_file(path, 10);
  EXPECT_THAT([&] { file.fingerprint(); }, fails_with(ErrorCode::io, "changed while"));
}

}  // namespace
}  // namespace calotype::test
