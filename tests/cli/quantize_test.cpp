#include <gmock/gmock.h>

#include <cmath>
#include <map>

#include "common/paths.h"
#include "common/program.h"
#include "support/files.h"
#include "swell/quantize.h"
#include "swell/safetensors.h"

namespace swell {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// Block b of the tensor holds 7 * 2^b throughout.
Array sevens(Scalar type, const Shape& shape) {
  std::vector<double> values(Array(type, shape).size());
  for (int i = 0; i < std::ssize(values); ++i) values[i] = std::ldexp(7, i / 32);
  return Array::from_doubles(type, shape, values);
}

class QuantizeCommand : public testing::Test {
 protected:
  void write_input(const std::map<std::string, Array>& tensors) {
    SafetensorsWriter writer(Metadata{{"format", "pt"}});
    for (const auto& [name, array] : tensors) writer.add(name, array);
    writer.write(input_);
  }

  test::ProgramResult run(std::vector<std::string> arguments = {}, const std::string& format = "mxfp4") {
    arguments.insert(arguments.begin(), "quantize");
    arguments.insert(arguments.end(), {input_, output_, "--format", format});
    return test::run_swell(arguments);
  }

  Array output(const std::string& name) { return Array(SafetensorsFile(output_).view(name)); }

  std::vector<std::string> quantized_names() {
    const SafetensorsFile file(output_);
    std::vector<std::string> names;
    for (const StoredTensor& tensor : file.tensors()) {
      if (tensor.type == "U8" && !tensor.name.ends_with("_scale")) names.push_back(tensor.name);
    }
    return names;
  }

  void expect_refusal(const test::ProgramResult& result, const std::string& cause) {
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(cause));
    EXPECT_EQ(folder_.entry_count(), 1) << "only the input may be left";
  }

  test::ScratchFolder folder_;
  std::string input_ = folder_.file("in.safetensors");
  std::string output_ = folder_.file("out.safetensors");
};

TEST_F(QuantizeCommand, WritesMatricesAndExpertStacksAsDataAndScales) {
  write_input({{"w", sevens(f32, {2, 64})}, {"experts", sevens(bf16, {2, 3, 32})}});
  const test::ProgramResult result = run();
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, HasSubstr("quantized 2 of 2 tensors"));
  EXPECT_EQ(output("w").shape(), (Shape{2, 32}));
  EXPECT_THAT(output("w").to_doubles(), Each(0x77));
  EXPECT_EQ(output("w_scale"), Array::from_doubles(u8, {2, 2}, std::vector<double>{127, 128, 129, 130}));
  EXPECT_EQ(output("experts").shape(), (Shape{2, 3, 16}));
  EXPECT_EQ(output("experts_scale").shape(), (Shape{2, 3, 1}));
  EXPECT_THAT(output("experts_scale").to_doubles(), ElementsAre(127, 128, 129, 130, 131, 132));
  EXPECT_EQ(SafetensorsFile(output_).metadata().at("format"), "pt");
}

TEST_F(QuantizeCommand, FollowsTheScaleRule) {
  write_input({{"w", sevens(f16, {1, 32})}});
  ASSERT_EQ(run({"--scale-rule", "rceil"}).status, 0);
  EXPECT_THAT(output("w_scale").to_doubles(), ElementsAre(128));
  EXPECT_THAT(output("w").to_doubles(), Each(0x66));
}

TEST_F(QuantizeCommand, CopiesTheRestAndSaysWhy) {
  const Array matrix = sevens(bf16, {2, 32});
  const std::vector<std::tuple<std::string, Array, std::string>> copied = {
      {"model.embed_tokens.weight", matrix, "it is an embedding"},
      {"wte.weight", matrix, "it is an embedding"},
      {"lm_head.weight", matrix, "it is an output head"},
      {"mlp.router.weight", matrix, "it is a router"},
      {"mlp.gate.weight", matrix, "it is a router"},
      {"experts.down_proj_bias", matrix, "it is a bias"},
      {"norm.weight", sevens(f32, {32}), "its shape [32] is no matrix"},
      {"ragged", sevens(f32, {2, 40}), "its last axis, 40, is no multiple of 32"},
      {"fp8", sevens(Scalar::e4m3, {2, 32}), "its type is F8_E4M3"},
      {"fp8_scale_inv", sevens(f32, {1, 32}), "it holds the scales of fp8"},
  };
  std::map<std::string, Array> tensors = {{"mlp.gate_proj.weight", matrix},
                                          {"attention.output.weight", matrix}};
  for (const auto& [name, array, reason] : copied) tensors[name] = array;
  write_input(tensors);

  const test::ProgramResult result = run();
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(quantized_names(), ElementsAre("attention.output.weight", "mlp.gate_proj.weight"));
  for (const auto& [name, array, reason] : copied) {
    EXPECT_EQ(output(name), array) << name;
    EXPECT_THAT(result.out, HasSubstr("copied " + name + ": " + reason));
  }
}

TEST_F(QuantizeCommand, IncludeChoosesTensorsAndExcludeWins) {
  const Array matrix = sevens(f32, {1, 32});
  write_input({{"lm_head.weight", matrix}, {"0.up", matrix}, {"1.up", matrix}, {"0.down", matrix}});
  const test::ProgramResult result =
      run({"--include", "*.up", "--include", "lm_head.*", "--exclude", "1.*", "--exclude", "typo"});
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(quantized_names(), ElementsAre("0.up", "lm_head.weight"));
  EXPECT_THAT(result.out, HasSubstr("copied 1.up: it matches --exclude '1.*'"));
  EXPECT_THAT(result.err, HasSubstr("'typo' matches no tensor"));
}

TEST_F(QuantizeCommand, LeavesAPackedMatrixLoadable) {
  const PackedMatrix packed = pack(quantize(sevens(f32, {2, 32}).view(), Format::bf16), DataLayout::shuffled);
  SafetensorsWriter writer;
  writer.add("w", packed);
  writer.write(input_);
  ASSERT_EQ(run().status, 0);
  EXPECT_EQ(SafetensorsFile(output_).load_packed("w"), packed);
}

TEST_F(QuantizeCommand, MayReplaceItsInputAndChangesNothingTheSecondTime) {
  write_input({{"w", sevens(f32, {1, 32})}, {"norm", sevens(f32, {32})}});
  output_ = input_;
  ASSERT_EQ(run().status, 0);
  EXPECT_EQ(output("norm"), sevens(f32, {32}));
  const std::string once = read_file(output_);
  EXPECT_THAT(run().out, HasSubstr("quantized 0 of 3 tensors"));
  EXPECT_EQ(read_file(output_), once);
}

TEST_F(QuantizeCommand, BadInputExitsWith2AndLeavesNoOutput) {
  write_input({{"w", sevens(f32, {1, 32})}, {"w_scale", sevens(f32, {1})}});
  expect_refusal(run(), "would replace the tensor 'w_scale'");
  expect_refusal(run({}, "nvfp4"), "use --format mxfp4");
  expect_refusal(run({"--scale-rule", "up"}), "floor, rceil, even");
  expect_refusal(run({"--include", "mlp"}), "--include 'mlp' matches no tensor");

  const std::string whole = read_file(input_);
  write_file(input_, whole.substr(0, whole.size() - 1));
  expect_refusal(run(), "is truncated");
  input_ = folder_.file("absent");
  expect_refusal(run(), "absent: No such file");
}

}  // namespace
}  // namespace swell
