#include "common/paths.h"
#include "common/program.h"
#include "harness.h"
#include "support/files.h"
#include "swell/safetensors.h"

namespace swell::test {
namespace {

using testing::HasSubstr;

/// `swell emulate` on a kernel that multiplies the tensor at offset 0 by the f32 at offset 16.
class EmulateCommand : public NeedsLlvm {
 protected:
  ProgramResult emulate(const std::string& launch) const {
    write_file(folder.file("k.hsaco"), assemble_kernel(R"(
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_load_dword s6, s[0:1], 16
        v_lshlrev_b32 v0, 2, v0
        s_waitcnt lgkmcnt(0)
        global_load_dword v1, v0, s[4:5]
        s_waitcnt vmcnt(0)
        v_mul_f32 v1, s6, v1
        global_store_dword v0, v1, s[4:5])")
                                           .bytes());
    write_file(folder.file("launch.json"), launch);
    SafetensorsWriter writer;
    writer.add("x", Array::from_doubles(f32, {3}, std::array{1.0, -2.0, 3.0}));
    writer.add("other", Array(bf16, {2, 2}));
    writer.write(folder.file("in"));
    return run_swell({"emulate", folder.file("k.hsaco"), "--launch", folder.file("launch.json"), "--in",
                      folder.file("in"), "--out", folder.file("out")});
  }

  static std::string launch_with(const std::string& block, const std::string& second) {
    return R"({"grid": [1, 1, 1], "block": )" + block + R"(, "args": [{"offset": 0, "tensor": "x"}, )" +
           second + "]}";
  }

  ScratchFolder folder;
  const std::string factor = R"({"offset": 16, "f32": 1.5})";
};

TEST_F(EmulateCommand, WritesEveryTensor) {
  const ProgramResult result = emulate(launch_with("[3, 1, 1]", factor));
  ASSERT_EQ(result.status, 0) << result.err;
  const SafetensorsFile out(folder.file("out"));
  EXPECT_THAT(Array(out.view("x")).to_doubles(), testing::ElementsAre(1.5, -3, 4.5));
  EXPECT_TRUE(Array(out.view("other")) == Array(bf16, {2, 2}));
}

TEST_F(EmulateCommand, AFaultEndsWithStatusOneAndNoOutput) {
  const ProgramResult result = emulate(launch_with("[4, 1, 1]", factor));
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("at byte 12 of 'x'"));
  EXPECT_FALSE(std::filesystem::exists(folder.file("out")));
}

TEST_F(EmulateCommand, AMistakeInTheLaunchIsNamed) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {launch_with("[2048, 1, 1]", factor), "1 to 1024 threads"},
      {launch_with("[1.5, 1, 1]", factor), "block[0] must be a whole number"},
      {launch_with(R"([3], "shared_bytes": 163000)", factor), "the chip has 163840"},
      {launch_with(R"([3], "kernel": "j")", factor), "no kernel 'j'; it has k"},
      {launch_with(R"([3], "shared": 0)", factor), "\"shared\" is unknown"},
      {launch_with(R"([3], "block": [2])", factor), "given twice"},
      {launch_with("[3]", R"({"offset": 4, "u32": 1})"), "overlaps"},
      {launch_with("[3]", R"({"offset": 16, "u32": -1})"), "from 0 to 4294967295"},
      {launch_with("[3]", R"({"offset": 16, "tensor": "y"})"), "the input has other, x"},
      {"{", "not valid JSON"},
  };
  for (const auto& [launch, message] : mistakes) {
    const ProgramResult result = emulate(launch);
    EXPECT_EQ(result.status, 2) << launch;
    EXPECT_THAT(result.err, HasSubstr(message));
  }
}

TEST_F(EmulateCommand, WithoutTheComponentItSaysWhatToInstall) {
  setenv("SWELL_LLVM_COMPONENT", folder.file("missing.so").c_str(), 1);
  const ProgramResult result = emulate(launch_with("[3]", factor));
  unsetenv("SWELL_LLVM_COMPONENT");
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("llvm-22-dev liblld-22-dev"));
}

}  // namespace
}  // namespace swell::test
