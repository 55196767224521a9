// `quantize`, and the classes of swell/device_quantize.h.

#include <array>

#include "rows.h"

namespace swell {
namespace {

using kernels::refuse;

Kernel dequantize_kernel(const Packing& packing, Scalar type) {
  const Dim N("N"), K("K");
  KernelBuilder kernel("dequantize");
  const Tensor matrix = kernel.input("matrix", packing, {N, K});
  const Tensor result = kernel.output("result", type, {N, K});
  write(result, cast(cast(read(matrix), f32), type));
  return kernel.finish();
}

}  // namespace

namespace kernels {

Definition quantize_definition() {
  return on_rows(
      {.name = "quantize",
       .summary = "y[M,N] = x in a narrow format, with the bytes that the host's quantizer gives",
       .inputs = {{"x"}},
       .plan = [](const Call& call, Plan& plan) { plan_rows(call, plan, copying(call["x"].parts[0])); },
       .examples =
           [](const Call& call, const Sizes& sizes) {
             return std::vector{row_example(call, "x", {sizes.at("M"), sizes.at("N")})};
           },
       .cases =
           [](const std::string&) {
             return std::vector<Case>{{{{"M", 3}, {"N", 160}}, "layout=shuffled scale_layout=shuffled"},
                                      {{{"M", 3}, {"N", 200}}, "format=e4m3 scaling=tensor"}};
           }});
}

}  // namespace kernels

struct Quantizer::Data {
  Packing packing;
  Operator op;
};

bool Quantizer::supports(const Packing& packing) {
  if (packing.layout == DataLayout::sm90_native || packing.layout == DataLayout::sm90_native_fp8)
    return false;
  return is_fp8(packing.format) || (is_mx(packing.format) && packing.scaling == Scaling::none);
}

Quantizer::Quantizer(const Device& device, const Packing& packing, ScaleRule rule) {
  if (!supports(packing)) {
    refuse(
        "a device quantizes to the MX formats and 8-bit floats, in layouts that hold any numbers, and not to "
        "{} in "
        "the {} layout with the scaling {}; quantize on the host",
        to_string(packing.format), to_string(packing.layout), to_string(packing.scaling));
  }
  const auto setting = [](std::string_view key, auto value) {
    return fmt::format("{}={}", key, to_string(value));
  };
  const Operator op(
      device, "quantize",
      {setting("format", packing.format), setting("scaling", packing.scaling), setting("scale_rule", rule),
       setting("layout", packing.layout), setting("scale_layout", packing.scale_layout)});
  data_ = std::make_shared<Data>(Data{packing, op});
}

void Quantizer::launch(const ArrayView& matrix, const TensorView& result, Stream stream) const {
  data_->op.launch(
      {{"x", matrix}, {"y", {matrix.shape, result.parts, result.packing.value_or(data_->packing)}}}, stream);
}

struct Dequantizer::Data {
  Launcher launcher;
};

Dequantizer::Dequantizer(const Device& device) {
  const auto choose = [target = device.target(), store = KernelStore()](const Arguments& arguments) {
    const Dim N("N"), K("K");
    return store.variant(
        dequantize_kernel(*arguments.at("matrix").packing, arguments.at("result").parts[0].type),
        Schedule().tile({{N, 16}, {K, 256}}).waves({{N, 4}}), {.dynamic = {N}}, target, arguments);
  };
  data_ = std::make_shared<Data>(Data{Launcher(device, {"matrix", "result"}, choose)});
}

void Dequantizer::launch(const TensorView& matrix, const ArrayView& result, Stream stream) const {
  if (!matrix.packing) refuse("dequantize takes a matrix that knows its packing");
  if (result.shape.size() != 2 || (result.type != f16 && result.type != bf16 && result.type != f32)) {
    refuse("a device dequantizes to a matrix of f16, bf16 or f32, but got {} {}", to_string(result.type),
           to_string(result.shape));
  }
  const TensorView output = result;
  data_->launcher.launch(std::array{&matrix, &output}, stream);
}

}  // namespace swell
