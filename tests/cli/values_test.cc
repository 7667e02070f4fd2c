// What the commands read: .npy files and the values of flags.
#include <gmock/gmock.h>

#include "hone/cli/flag_values.h"
#include "hone/cli/npy.h"
#include "support/error_of.h"
#include "support/onnx_builder.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using namespace testing;
using namespace std::string_literals;

std::string npy(char version, const std::string& type, const std::string& fortran,
                const std::string& shape, const std::string& data) {
  const std::string header =
      "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

Array read(const std::string& bytes) { return read_npy(ScratchFolder().write("a.npy", bytes)); }

TEST(Npy, ReadsEachVersionOrderAndEndianness) {
  for (const char version : {1, 2, 3}) {
    EXPECT_EQ(read(npy(version, "'<i2'", "False", "(2,)", "\1\0\xff\xff"s)),
              array_of(DType::I16, {2}, {1, -1}));
  }
  EXPECT_EQ(read(npy(1, "'>f4'", "False", "()", "\x3f\xc0\0\0"s)), array_of(DType::F32, {}, {1.5}));
  EXPECT_EQ(read(npy(1, "'|u1'", "True", "(2, 3, 2)", "\0\6\2\10\4\12\1\7\3\11\5\13"s)),
            array_of(DType::U8, {2, 3, 2}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
  EXPECT_EQ(read(npy(1, "'|b1'", "True", "(0, 3)", "")), Array::zeros(DType::Bool, {0, 3}));
}

TEST(Npy, WritesNumpysHeaderButForTheSpacesThatMarkItsOwn) {
  std::string expected =
      "\x93NUMPY\1\0\x76\0{'descr': '<f2', 'fortran_order': False, 'shape': (3,),       }"s;
  expected.resize(127, ' ');
  EXPECT_EQ(npy_header(Array::zeros(DType::F16, {3})), expected + "\n");
}

TEST(Npy, GivesEachFourBitElementAByte) {
  const Array array = array_of(DType::I4, {3}, {-1, 2, -8});
  EXPECT_THAT(npy_header(array), HasSubstr("'descr': 'int4'"));
  EXPECT_THAT(npy_elements(array), ElementsAre(std::byte{15}, std::byte{2}, std::byte{8}));
  EXPECT_EQ(read(npy(1, "'int4'", "False", "(3,)", "\17\2\10")), array);
  EXPECT_EQ(read(npy(1, "'uint4'", "True", "(2, 2)", "\1\3\2\17")),
            array_of(DType::U4, {2, 2}, {1, 2, 3, 15}));
}

TEST(Npy, TakesBytesOfNoTypeAsTheTypeThatIsExpected) {
  const ScratchFolder folder;
  const auto file = folder.write("a.npy", npy(1, "'<V2'", "False", "(1,)", "\xc0\x3f"));
  EXPECT_EQ(read_npy(file, DType::BF16), array_of(DType::BF16, {1}, {1.5}));
  for (const DType other : {DType::F16, DType::I4})
    EXPECT_THAT(error_of([&] { read_npy(file, other); }), HasSubstr("'<V2'"));
}

TEST(Npy, SaysWhatIsWrong) {
  const std::string good = npy(1, "'<f4'", "False", "(2,)", std::string(8, '\0'));
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"PK\3\4", "not a .npy file"},
      {good.substr(0, good.size() - 3), "3 bytes are missing"},
      {npy(4, "'<f4'", "False", "()", ""), "format 4"},
      {npy(1, "'<c8'", "False", "()", ""), "'<c8'"},
      {npy(1, "[('a', '<f4')]", "False", "()", ""), "structures"},
      {npy(1, "'<f4'", "False", "(-1,)", ""), "shape is malformed"},
      {npy(1, "'<f4'", "False", "(9999999999, 9999999999)", ""), "too large"},
      {"\x93NUMPY\1\0\2\0{}"s, "no 'descr'"}};
  for (const auto& fault : faults) {
    EXPECT_THAT(error_of([&] { read(fault.first); }),
                AllOf(HasSubstr("a.npy"), HasSubstr(fault.second)));
  }
  for (size_t size = 0; size < good.size(); ++size) EXPECT_THROW(read(good.substr(0, size)), Error);
}

TEST(FlagValues, Durations) {
  EXPECT_EQ(parse_duration("90").count(), 90);
  EXPECT_EQ(parse_duration("90s").count(), 90);
  EXPECT_EQ(parse_duration("5m").count(), 300);
  EXPECT_EQ(parse_duration("1.5h").count(), 5400);
  for (const char* text : {"", "s", "-1", "5 m", "1d", "1.2.3", "nan", "9999999999h"}) {
    EXPECT_THROW(parse_duration(text), UsageError) << text;
  }
}

TEST(FlagValues, Dims) {
  EXPECT_THAT(parse_dims({"batch=8", "length=1..512"}),
              ElementsAre(Pair("batch", Interval{8, 8}), Pair("length", Interval{1, 512})));
  EXPECT_THAT(parse_dims({"past=0"}), ElementsAre(Pair("past", Interval{0, 0})));
  for (const char* flag :
       {"n", "=8", "n=", "n=1,2", "n=-1", "n=8x", "n=9..8", "n=1..", "n=99999999999"}) {
    EXPECT_THROW(parse_dims({flag}), UsageError) << flag;
  }
  EXPECT_THROW(parse_dims({"n=1", "n=2"}), UsageError);
}

TEST(Dims, MayStartAtZeroOrListSizes) {
  const DimFlags dims = parse_dims_and_lists({"past=0..4", "length=1,128,512"});
  EXPECT_THAT(dims.ranges, ElementsAre(Pair("past", Interval{0, 4})));
  EXPECT_THAT(dims.lists, ElementsAre(Pair("length", ElementsAre(1, 128, 512))));
  for (const char* flag : {"n=1,", "n=,1", "n=1,,2", "n=1,-2", "n=1..2,3"})
    EXPECT_THROW(parse_dims_and_lists({flag}), UsageError) << flag;
}

}  // namespace
}  // namespace hone
