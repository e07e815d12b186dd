#include "runtime/base/files/json.h"

#include "tests/support/support.h"

namespace calotype::test {
namespace {

TEST(Json, WritesInvalidBytesAsPythonDoes) {
  EXPECT_EQ(dump_json(name_to_json("caf\xe9 é\n")), R"("caf\udce9 é\n")");
  EXPECT_EQ(dump_json(name_to_json(R"(\u0000)")), R"("\\u0000")");
}

TEST(Json, ReadsSurrogatePairsAsPythonWritesThem) {
  EXPECT_EQ(name_from_json(parse_json(R"("\ud83d\udc31\udcff\\udc80")")), "🐱\xff\\udc80");
}

TEST(Json, AnyNameComesBack) {
  Random random(5);
  const auto pieces = std::to_array<std::string>({"\\", "udc", "u0000", "\"", "é", "80", "🐱"});
  for (int round = 0; round < 2000; ++round) {
    std::string name;
    for (int i = random.between(0, 8); i > 0; --i) {
      name += random.between(0, 1) == 0 ? pieces[random.between(0, 6)]
                                        : std::string(1, static_cast<char>(random.between(1, 255)));
    }
    ASSERT_EQ(name_from_json(parse_json(dump_json(name_to_json(name)))), name);
  }
}

TEST(Json, LeavesOutTheItemsThatAreTaken) {
  Json taken;
  const auto take = [&](const std::string& member, const Json& item) {
    if (member == "rows") {
      taken.push_back(item);
    }
    return member == "rows";
  };
  const Json rest = parse_json(R"({"rows": [{"a": {}}, {"a": 2}], "b": {"rows": {}}})", take);
  EXPECT_EQ(dump_json(rest), R"({"rows":[],"b":{"rows":{}}})");
  EXPECT_EQ(dump_json(taken), R"([{"a":{}},{"a":2}])");
}

}  // namespace
}  // namespace calotype::test
