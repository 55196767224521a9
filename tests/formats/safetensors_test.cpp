#include "swell/safetensors.h"

#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/matrices.h"
#include "common/paths.h"
#include "support/files.h"

namespace swell {
namespace {

using test::error_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string file_bytes(const std::string& header, const std::string& data) {
  std::string length(8, '\0');
  length[0] = static_cast<char>(header.size() % 256);
  length[1] = static_cast<char>(header.size() / 256);
  return length + header + data;
}

/// A header's member for one tensor.
std::string entry(const std::string& name, const std::string& type, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"data_offsets":[)" + offsets + R"(],"dtype":")" + type + R"(","shape":[)" +
         shape + "]}";
}

class Safetensors : public testing::Test {
 protected:
  SafetensorsFile open(const std::string& members, const std::string& data) {
    write_file(path_, file_bytes("{" + members + "}", data));
    return SafetensorsFile(path_);
  }

  std::string refusal(const std::string& members, const std::string& data) {
    return error_of([&] { open(members, data); });
  }

  std::string refusal_of_bytes(const std::string& bytes) {
    write_file(path_, bytes);
    return error_of([&] { return SafetensorsFile(path_); });
  }

  test::ScratchFolder folder_;
  std::string path_ = folder_.file("tensors.safetensors");
};

TEST_F(Safetensors, ReadsUnalignedTensorsAndMetadata) {
  const SafetensorsFile file =
      open(R"("__metadata__":{"format":"pt"},)" + entry("b", "BF16", "1,2", "1,5") + "," +
               entry("a", "F8_E4M3", "", "0,1") + "," + entry("none", "F32", "0,3", "1,1"),
           "\x38\x80\x3F\x40\xC0");
  EXPECT_EQ(file.metadata(), (Metadata{{"format", "pt"}}));
  EXPECT_THAT(Array(file.view("a")).to_doubles(), ElementsAre(1));
  EXPECT_THAT(Array(file.view("b")).to_doubles(), ElementsAre(1, -3));
  EXPECT_EQ(file.view("none").shape, (Shape{0, 3}));
}

TEST_F(Safetensors, FourBitFloatsAppearAsBytes) {
  const SafetensorsFile file = open(entry("w", "F4", "2,4", "0,4") + "," + entry("odd", "F4", "2,1", "4,5") +
                                        "," + entry("s", "F8_E8M0", "1", "5,6"),
                                    "abcde\x80");
  EXPECT_EQ(file.view("w").type, u8);
  EXPECT_EQ(file.view("w").shape, (Shape{2, 2}));
  EXPECT_THAT(Array(file.view("s")).to_doubles(), ElementsAre(2));
  EXPECT_THAT(error_of([&] { file.view("odd"); }), HasSubstr("rows end inside a byte"));
}

TEST_F(Safetensors, WritesAPaddedHeaderAndAlignedTensors) {
  SafetensorsWriter writer;
  writer.add("a", Array::from_doubles(u8, {1}, std::vector<double>{'x'}));
  writer.add("b", Array::from_doubles(u16, {1}, std::vector<double>{0x4142}));
  writer.write(path_);
  std::string header = "{" + entry("a", "U8", "1", "2,3") + "," + entry("b", "U16", "1", "0,2") + "}";
  while (header.size() % 8 != 0) header += ' ';
  EXPECT_EQ(read_file(path_), file_bytes(header, "BAx"));
}

TEST_F(Safetensors, EveryScalarTypeSurvivesAFile) {
  SafetensorsWriter writer(Metadata{{"note", "a \"quoted\" é"}});
  std::vector<Array> arrays;
  for (int type = 0; type <= static_cast<int>(Scalar::e8m0); ++type) {
    arrays.push_back(test::random_bytes(static_cast<Scalar>(type), {3, 5}, type));
    writer.add(std::string(to_string(arrays.back().type())), arrays.back());
  }
  writer.write(path_);
  const SafetensorsFile file(path_);
  for (const Array& array : arrays) EXPECT_EQ(Array(file.view(to_string(array.type()))), array);
  EXPECT_EQ(file.metadata().at("note"), "a \"quoted\" é");
}

TEST_F(Safetensors, ATensorOfAnUnknownTypeCanBeCopiedButNotRead) {
  const SafetensorsFile file = open(entry("x", "F3_NEW", "8", "0,3"), "abc");
  EXPECT_THAT(error_of([&] { file.view("x"); }), HasSubstr("has the type F3_NEW"));
  SafetensorsWriter writer;
  writer.add(*file.find("x"));
  writer.write(path_);
  EXPECT_THAT(read_file(path_), AllOf(HasSubstr(entry("x", "F3_NEW", "8", "0,3")), testing::EndsWith("abc")));
}

TEST_F(Safetensors, AMissingTensorListsThoseThatAreThere) {
  const SafetensorsFile file = open(entry("a", "U8", "1", "0,1"), "x");
  EXPECT_EQ(file.find("b"), nullptr);
  EXPECT_EQ(error_of([&] { file.view("b"); }), path_ + " has no tensor 'b'; it has 'a'");
}

TEST_F(Safetensors, AFileCutAnywhereIsTruncated) {
  const std::string whole = file_bytes("{" + entry("a", "F32", "2", "0,8") + "}", "12345678");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(refusal_of_bytes(whole.substr(0, size)), HasSubstr(path_ + " is truncated")) << size;
  }
}

TEST_F(Safetensors, TensorsMustCoverTheDataExactlyOnce) {
  const std::string first = entry("a", "U8", "2", "0,2") + ",";
  EXPECT_THAT(refusal(first + entry("b", "U8", "2", "1,3"), "xyz"),
              HasSubstr("'a' and 'b' overlap at byte 1"));
  EXPECT_THAT(refusal(first + entry("b", "U8", "1", "3,4"), "wxyz"), HasSubstr("bytes 2 to 3"));
  EXPECT_THAT(refusal(first + entry("a", "U8", "1", "2,3"), "xyz"), HasSubstr("names 'a' twice"));
  EXPECT_THAT(refusal(entry("a", "U8", "1", "0,1"), "xyz"), HasSubstr("2 bytes follow the last tensor"));
}

TEST_F(Safetensors, ShapesMustMatchTheirBytes) {
  EXPECT_THAT(refusal(entry("a", "F32", "2", "0,4"), "1234"), HasSubstr("takes 8 bytes, but it has 4"));
  EXPECT_THAT(refusal(entry("a", "F4", "", "0,1"), "1"), HasSubstr("no whole number of bytes"));
  EXPECT_THAT(refusal(entry("a", "U8", "4294967296,4294967296", "0,0"), ""), HasSubstr("overflows"));
  EXPECT_THAT(refusal(entry("a", "U8", "18446744073709551615", "0,0"), ""), HasSubstr("overflows"));
  EXPECT_THAT(refusal(entry("a", "U8", "-1", "0,1"), "1"), HasSubstr("holds -1"));
  EXPECT_THAT(refusal(entry("a", "U8", "1", "1,0"), "1"), HasSubstr("offsets [1, 0]"));
}

TEST_F(Safetensors, AMalformedHeaderSaysWhatIsWrong) {
  EXPECT_THAT(refusal(R"("a":)", ""), HasSubstr("not JSON"));
  EXPECT_THAT(refusal(R"("a":3)", ""), HasSubstr("tensor 'a' has no string \"dtype\""));
  EXPECT_THAT(refusal(R"("a":{"dtype":"U8","data_offsets":[0,0]})", ""), HasSubstr("no list \"shape\""));
  EXPECT_THAT(refusal(R"("__metadata__":{"n":1})", ""), HasSubstr("metadata 'n' is no string"));
  EXPECT_THAT(refusal_of_bytes(file_bytes("[]", "")), HasSubstr("no JSON object"));
}

TEST_F(Safetensors, OtherKindsOfFileAreRecognized) {
  EXPECT_THAT(refusal_of_bytes("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(refusal_of_bytes("<html>Not Found</html>"), HasSubstr("is not a safetensors file"));
}

TEST_F(Safetensors, TheWriterRefusesWhatTheReaderWould) {
  SafetensorsWriter writer;
  writer.add("a", Array(u8, {1}));
  EXPECT_THAT(error_of([&] { writer.add("a", Array(u8, {1})); }), HasSubstr("'a' is taken"));
  EXPECT_THAT(error_of([&] { writer.add("__metadata__", Array(u8, {1})); }), HasSubstr("is taken"));
  EXPECT_THAT(error_of([&] { writer.add({"b", "F32", {2}, {}}); }), HasSubstr("takes 8 bytes"));
  writer.add("\xFF", Array(u8, {1}));
  EXPECT_THAT(error_of([&] { writer.write(path_); }), HasSubstr("UTF-8"));
  EXPECT_EQ(folder_.entry_count(), 0);
}

}  // namespace
}  // namespace swell
