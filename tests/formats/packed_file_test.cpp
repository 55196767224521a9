#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/matrices.h"
#include "common/paths.h"
#include "swell/quantize.h"
#include "swell/safetensors.h"

namespace swell {
namespace {

using testing::HasSubstr;

SafetensorsFile save(const PackedMatrix& matrix, const std::string& path) {
  SafetensorsWriter writer;
  writer.add("b", matrix);
  writer.write(path);
  return SafetensorsFile(path);
}

TEST(PackedFile, EveryLayoutKeepsItsTrueSizesAndNumbers) {
  const test::ScratchFolder folder;
  const PackedMatrix matrix = test::random_mxfp4(33, 288, 1, 100, 144);
  for (const char* layout : {"row_major", "shuffled", "k_major", "sm90_native", "sm90_native_wide"}) {
    for (const char* scale_layout : {"row_major", "shuffled"}) {
      const PackedMatrix packed = pack(matrix, parse_data_layout(layout), parse_scale_layout(scale_layout));
      const SafetensorsFile file = save(packed, folder.file("b"));
      EXPECT_EQ(file.metadata().at("swell.b.layout"), layout);
      EXPECT_TRUE(file.has_packed("b"));
      EXPECT_FALSE(file.has_packed("b_scale"));
      EXPECT_EQ(file.load_packed("b"), packed) << layout;
      EXPECT_EQ(dequantize(file.load_packed("b")), dequantize(matrix)) << layout;
    }
  }
}

/// Why a saved sm90_native matrix does not load once a field of its metadata has this value.
std::string refusal_with(const std::string& field, const std::string& value) {
  const test::ScratchFolder folder;
  const SafetensorsFile file =
      save(pack(test::random_mxfp4(8, 64, 1, 120, 130), DataLayout::sm90_native), folder.file("b"));
  Metadata metadata = file.metadata();
  metadata.at("swell.b." + field) = value;
  SafetensorsWriter writer(metadata);
  for (const StoredTensor& tensor : file.tensors()) writer.add(tensor);
  writer.write(folder.file("edited"));
  return test::error_of([&] { SafetensorsFile(folder.file("edited")).load_packed("b"); });
}

TEST(PackedFile, AnUnknownVersionOrLayoutIsRefused) {
  EXPECT_THAT(refusal_with("layout_version", "2"),
              HasSubstr("version 2 of the sm90_native layout, and this Swell reads version 1"));
  EXPECT_THAT(refusal_with("layout", "sm100_native"), HasSubstr("unknown layout 'sm100_native'"));
}

TEST(PackedFile, MetadataMustAgreeWithTheTensors) {
  EXPECT_THAT(refusal_with("columns", "128"), HasSubstr("must be u32 [1, 2, 17, 32]"));
  EXPECT_THAT(refusal_with("rows", "8x"), HasSubstr("'swell.b.rows' is '8x'"));
  EXPECT_THAT(refusal_with("rows", "9223372036854775807"), HasSubstr("overflow"));
  EXPECT_THAT(refusal_with("layout", "shuffled"), HasSubstr("no tensor 'b_scale'"));
}

}  // namespace
}  // namespace swell
