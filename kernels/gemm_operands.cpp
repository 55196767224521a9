#include "gemm_operands.h"

#include "refuse.h"
#include "swell/quantize.h"
#include "swell/spelling.h"

namespace swell {
namespace kernels {
namespace {

using Choice = std::optional<GemmLayout>;

bool holds_its_scales(DataLayout layout) {
  return layout == DataLayout::sm90_native || layout == DataLayout::sm90_native_wide ||
         layout == DataLayout::sm90_native_fp8;
}

bool has_scale_layout(const Packing& packing) {
  return is_mx(packing.format) && !holds_its_scales(packing.layout);
}

bool names_one(Choice choice) { return choice && choice != GemmLayout::native; }

DataLayout data_layout(Choice choice) {
  if (choice == GemmLayout::shuffled) return DataLayout::shuffled;
  return choice == GemmLayout::k_major ? DataLayout::k_major : DataLayout::row_major;
}

ScaleLayout scale_layout(Choice choice, const std::string& target) {
  if (choice == GemmLayout::k_major)
    refuse("scales have no k_major layout; use native, row_major or shuffled");
  if (!names_one(choice)) return native_scale_layout(target);
  return choice == GemmLayout::shuffled ? ScaleLayout::shuffled : ScaleLayout::row_major;
}

Packing normalized(Packing packing) {
  if (!has_scale_layout(packing)) packing.scale_layout = ScaleLayout::row_major;
  return packing;
}

/// Any ordinary weights get the layout that this gets.
PackedMatrix block_of_ones(Format format) {
  const std::vector<double> ones(32, 1.0);
  return quantize(Array::from_doubles(f32, {1, std::ssize(ones)}, ones).view(), format);
}

/// `matrix`'s own packing, in the layouts that the settings name.
Packing laid_out(const PackedMatrix& matrix, const OperandSettings& operand, const std::string& target) {
  Packing packing = matrix.packing();
  packing.scale_layout = scale_layout(operand.scale_layout, target);
  packing.layout = data_layout(operand.layout);
  if (!names_one(operand.layout)) {
    // `cpu` takes a chip's layout, so that it checks the very bytes that the chip reads.
    const DataLayout native =
        native_layout(target == "cpu" ? "sm_90a" : target, matrix, operand.product_bits);
    // Where that has no array of scales, a layout for them alone means row-major data.
    if (operand.layout || !holds_its_scales(native) || !names_one(operand.scale_layout))
      packing.layout = native;
  }
  return normalized(packing);
}

/// Whether data lies as a setting says. On `cpu`, `native` stands for any chip's layout.
bool is_laid_out_as(GemmLayout choice, const Packing& packing, const std::string& target) {
  if (choice != GemmLayout::native) return packing.layout == data_layout(choice);
  if (target == "cpu")
    return is_laid_out_as(choice, packing, "sm_90a") || is_laid_out_as(choice, packing, "gfx950");
  const DataLayout native = native_layout(target, block_of_ones(packing.format));
  return holds_its_scales(native) ? holds_its_scales(packing.layout) : packing.layout == native;
}

void check_scale_layout(const OperandSettings& operand, const Packing& packing, const std::string& target) {
  if (!has_scale_layout(packing)) {
    if (!names_one(operand.own_scale_layout)) return;
    refuse(
        "{0}_scale_layout is set, but {0} ({1} in the {2} layout) has no array of scales in E8M0; leave the "
        "setting out",
        operand.name, to_string(packing.format), to_string(packing.layout));
  }
  if (!operand.scale_layout || (target == "cpu" && !names_one(operand.scale_layout))) return;
  if (const ScaleLayout named = scale_layout(operand.scale_layout, target); named != packing.scale_layout) {
    refuse("{0}'s scales are {1}, but the settings say {2}; pack {0} with these settings, or change them",
           operand.name, to_string(packing.scale_layout), to_string(named));
  }
}

void check_scaling(const OperandSettings& operand, const Packing& packing) {
  if (!is_fp8(packing.format) && operand.own_scaling.value_or(Scaling::none) != Scaling::none) {
    refuse("{0}_scales is set, but {0} is {1}; only e4m3, e5m2 and e4m3fnuz take it", operand.name,
           to_string(packing.format));
  }
  if (const Scaling named = operand.scaling_in(packing.format); operand.scaling && named != packing.scaling) {
    refuse("{0} has the scaling {1}, but the settings say {2}; quantize {0} that way, or change them",
           operand.name, to_string(packing.scaling), to_string(named));
  }
}

void check_operand(const OperandSettings& operand, const Packing& packing, const std::string& target) {
  if (operand.format && operand.format != packing.format) {
    refuse("{0} is {1}, but the settings say {0}={2}", operand.name, to_string(packing.format),
           to_string(*operand.format));
  }
  check_scaling(operand, packing);
  check_scale_layout(operand, packing, target);
}

/// MX scales have bf16's range, and so do not fit f16.
bool can_multiply(Format a, Format b) {
  if (a == Format::f32 || b == Format::f32) return false;
  return a == b || is_fp8(a) || is_fp8(b) || (a != Format::f16 && b != Format::f16);
}

PackedMatrix pack_operand(const PackedMatrix& matrix, const OperandSettings& operand,
                          const std::string& target) {
  const Packing packing = laid_out(matrix, operand, target);
  return pack(matrix, packing.layout, packing.scale_layout);
}

}  // namespace

Scaling OperandSettings::scaling_in(Format stored_as) const {
  if (!is_fp8(stored_as)) return Scaling::none;
  // Activations have a scale for each row's block, since a row is a token.
  return name == "a" && scaling == Scaling::block128 ? Scaling::row_block128
                                                     : scaling.value_or(Scaling::none);
}

OperandSettings a_settings(const GemmSettings& settings) {
  return {"a",
          settings.a,
          GemmLayout::row_major,
          settings.a_scale_layout,
          settings.a_scale_layout ? settings.a_scale_layout : settings.scale_layout,
          settings.a_scales,
          settings.a_scales ? settings.a_scales : settings.scales};
}

OperandSettings b_settings(const GemmSettings& settings) {
  return {"b",
          settings.b,
          settings.b_layout,
          settings.b_scale_layout,
          settings.b_scale_layout ? settings.b_scale_layout : settings.scale_layout,
          settings.b_scales,
          settings.b_scales ? settings.b_scales : settings.scales,
          settings.accumulate == Accumulate::fast &&
                  (settings.a == Format::e4m3 || settings.a == Format::e5m2 || settings.a == Format::mxfp4)
              ? 8
              : 16};
}

Packing packing_for(const OperandSettings& operand, const std::string& target) {
  Packing packing = laid_out(block_of_ones(operand.format.value_or(Format::bf16)), operand, target);
  packing.scaling = operand.scaling_in(packing.format);
  return packing;
}

Packing packing_of(const std::string& name, const TensorView& matrix) {
  if (matrix.packing) return normalized(*matrix.packing);
  for (const Format format : {Format::bf16, Format::f16, Format::e4m3, Format::e5m2, Format::e4m3fnuz}) {
    if (matrix.parts.size() == 1 && matrix.parts[0].type == storage_type(format)) return {format};
  }
  refuse(
      "gemm takes {} as one array of bf16, f16 or 8-bit floats, or as a matrix that knows its packing, but "
      "got "
      "{}",
      name,
      matrix.parts.size() == 1 ? std::string(to_string(matrix.parts[0].type))
                               : fmt::format("{} arrays", matrix.parts.size()));
}

void check_operands(const std::string& target, const GemmSettings& settings, const Packing& a,
                    const Packing& b, Scalar c) {
  check_operand(a_settings(settings), a, target);
  check_operand(b_settings(settings), b, target);
  if (!can_multiply(a.format, b.format)) {
    refuse(
        "gemm cannot multiply a={} by b={}; it takes no f32, and f16 only with f16, e4m3, e5m2 or e4m3fnuz",
        to_string(a.format), to_string(b.format));
  }
  if (settings.scales.value_or(Scaling::none) != Scaling::none && !is_fp8(a.format) && !is_fp8(b.format)) {
    refuse("scales is set, but a is {} and b is {}; only e4m3, e5m2 and e4m3fnuz take it",
           to_string(a.format), to_string(b.format));
  }
  if (a.layout != DataLayout::row_major) {
    refuse("a is in the {} layout, and gemm takes it only as row_major; unpack it", to_string(a.layout));
  }
  if (settings.b_layout && !is_laid_out_as(*settings.b_layout, b, target)) {
    refuse(
        "b is in the {} layout, but the settings say b_layout={}; pack b with these settings, or change them",
        to_string(b.layout),
        names_one(settings.b_layout) ? to_string(data_layout(settings.b_layout)) : "native");
  }
  if (c != bf16 && c != f16 && c != f32) refuse("c is {}, and gemm writes bf16, f16 or f32", to_string(c));
  if (settings.c && settings.c != c)
    refuse("c is {}, but the settings say c={}", to_string(c), to_string(*settings.c));
}

}  // namespace kernels

PackedMatrix pack_gemm_a(const PackedMatrix& a, const std::string& target, const GemmSettings& settings) {
  return kernels::pack_operand(a, kernels::a_settings(settings), canonical_target(target));
}

PackedMatrix pack_gemm_b(const PackedMatrix& b, const std::string& target, const GemmSettings& settings) {
  return kernels::pack_operand(b, kernels::b_settings(settings), canonical_target(target));
}

}  // namespace swell
