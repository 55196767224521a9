// The settings, outputs and tolerance that the kernels on rows share.

#include "rows.h"

namespace swell::kernels {
namespace {

Packing packing_of(const Settings& settings) {
  Packing packing{parse_format(settings.text("format")), parse_data_layout(settings.text("layout")),
                  parse_scale_layout(settings.text("scale_layout"))};
  if (is_fp8(packing.format)) packing.scaling = Scaling::row;
  if (settings.has("scaling")) packing.scaling = parse_scaling(settings.text("scaling"));
  if (packing.scale_layout != ScaleLayout::row_major &&
      (!is_mx(packing.format) || packing.layout == DataLayout::sm90_native_wide))
    refuse("only MX scales that are an array of their own can be shuffled; leave scale_layout out");
  return packing;
}

/// A fused quantizer may round the other way where the numbers differ in their last bit.
Tolerance tolerance(const Call& call) {
  const Scalar type = call["x"].parts[0].type;
  if (call["y"].packing)
    return {.relative = 0.5, .of_largest = call["y"].packing->format == Format::mxfp4 ? 0x1p-3 : 0x1p-9};
  return {.relative = type == bf16 ? 0x1p-7 : type == f16 ? 0x1p-10 : 0x1p-18, .of_largest = 0x1p-18};
}

}  // namespace

NamedTensors row_outputs(const Call& call) {
  const ArrayView& x = call.array("x", {bf16, f16, f32});
  if (x.shape.empty()) refuse("'x' must have at least one axis");
  const Settings& settings = call.settings;
  if (settings.has("x") && settings.type_or("x", x.type) != x.type)
    refuse("'x' is {}, but the setting says {}", to_string(x.type), settings.text("x"));
  if (settings.has("format")) {
    if (settings.has("dynamic") && !call.dynamic({Dim("N")}).empty() && settings.text("dynamic") != "M")
      refuse("a quantizer needs N at compile time; leave it out of `dynamic`");
    return {{"y", tensor_like(packing_of(settings), x.shape)}};
  }
  if (settings.has("scaling") || settings.text("scale_rule") != "floor" ||
      settings.text("layout") != "row_major" || settings.text("scale_layout") != "row_major") {
    refuse("the scalings, rules and layouts are those of a quantized result; set its format too");
  }
  return {{"y", tensor_like(x.type, x.shape)}};
}

Example row_example(const Call& call, const std::string& name, const Shape& shape) {
  return {name, tensor_like(call.settings.type_or("x", bf16), shape)};
}

Definition on_rows(Definition definition) {
  using enum Setting::Kind;
  const bool only_quantizes = definition.name == "quantize";
  definition.settings.insert(
      definition.settings.end(),
      {{"x", choice, {"bf16", "f16", "f32"}, "", "as the tensor has it, and in generated data bf16"},
       {"format",
        choice,
        {"mxfp4", "mxfp8", "e4m3", "e5m2", "e4m3fnuz"},
        only_quantizes ? "mxfp4" : "",
        "of a quantized y"},
       {"scaling",
        choice,
        {"row", "tensor", "row_block128", "block128", "none"},
        "",
        "for 8-bit floats, by default row"},
       {"scale_rule", choice, {"floor", "rceil", "even"}, "floor", "for the MX formats"},
       {"layout", choice, {"row_major", "shuffled", "k_major", "sm90_native_wide"}, "row_major"},
       {"scale_layout", choice, {"row_major", "shuffled"}, "row_major"},
       {"tile", sizes, {}, "", "rows and columns"},
       {"waves", integer},
       {"persistent", integer, {}, "", "workgroups for each processor"}});
  if (definition.sizes.empty()) definition.sizes = {{"M", 4096, Size::Dynamic::always}, {"N", 4096}};
  if (!definition.outputs) definition.outputs = row_outputs;
  if (!only_quantizes) definition.tolerance = tolerance;
  return definition;
}

}  // namespace swell::kernels
