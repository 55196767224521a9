// `pack` and `unpack`.

#include "common/matrices.h"
#include "common/paths.h"
#include "expect_refusal.h"
#include "support/files.h"
#include "swell/safetensors.h"

namespace swell::test {
namespace {

class Pack : public testing::Test {
 protected:
  void save(const std::map<std::string, Array>& tensors) const {
    SafetensorsWriter writer(Metadata{{"author", "someone"}});
    for (const auto& [name, array] : tensors) writer.add(name, array);
    writer.write(original);
  }
  /// Gives the packed file, after checking that it unpacks to the original.
  SafetensorsFile round_trip(const std::string& target,
                             const std::string& setting = "b_layout=native") const {
    const ProgramResult result = run_swell({"pack", original, packed, "--target", target, "--set", setting});
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(run_swell({"unpack", packed, unpacked}).status, 0);
    EXPECT_TRUE(read_file(unpacked) == read_file(original));
    return SafetensorsFile(packed);
  }

  ScratchFolder folder;
  std::string original = folder.file("original"), packed = folder.file("packed"),
              unpacked = folder.file("unpacked");
  PackedMatrix w = random_mxfp4(40, 96, 1, 125, 128);
};

TEST_F(Pack, GivesEachTargetItsLayoutsAndUnpackReturnsTheFile) {
  const Array &data = w.part(""), &scales = w.part("_scale");
  save({{"a", data},
        {"a_scale", scales},
        {"up.weight", data},
        {"up.weight_scale", scales},
        {"norm", Array(bf16, {2, 8})}});
  const SafetensorsFile amd = round_trip("gfx950");
  EXPECT_TRUE(amd.load_packed("a") == pack(w, DataLayout::row_major, ScaleLayout::shuffled));
  EXPECT_TRUE(amd.load_packed("up.weight") == pack(w, DataLayout::shuffled, ScaleLayout::shuffled));
  EXPECT_FALSE(amd.has_packed("norm"));
  EXPECT_TRUE(round_trip("sm_90a").load_packed("up.weight") == pack(w, DataLayout::sm90_native));
  EXPECT_TRUE(round_trip("gfx942", "b_layout=k_major").load_packed("up.weight") ==
              pack(w, DataLayout::k_major, ScaleLayout::shuffled));
}

TEST_F(Pack, TellsTheEightBitFormatsApartByTheirScales) {
  save({{"b", random_bytes(Scalar::e4m3, {40, 96}, 1)}, {"b_scale", w.part("_scale")}});
  EXPECT_EQ(round_trip("gfx950").load_packed("b").packing().format, Format::mxfp8);
  save({{"b", random_bytes(Scalar::e4m3, {40, 96}, 1)}, {"b_scale", random_bytes(f32, {40}, 2)}});
  EXPECT_EQ(round_trip("gfx950", "scales=row").load_packed("b").packing(),
            (Packing{Format::e4m3, DataLayout::shuffled, ScaleLayout::row_major, Scaling::row}));
  expect_refusal({"pack", original, packed, "--target", "gfx950"}, "set scales to tensor, row or block128");
  expect_refusal({"pack", original, packed, "--target", "gfx950", "--set", "scales=tensor"},
                 "must be f32 [1]");
}

TEST_F(Pack, RefusesFilesWithNothingToDo) {
  save({{"norm", Array(bf16, {2, 8})}});
  expect_refusal({"pack", original, packed, "--target", "gfx950"}, "nothing to pack");
  expect_refusal({"pack", original, packed, "--target", "gfx90a"}, "'gfx90a'");
  expect_refusal({"unpack", original, unpacked}, "names no packed matrix");
  EXPECT_EQ(folder.entry_count(), 1);
}

}  // namespace
}  // namespace swell::test
