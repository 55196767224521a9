#include "gemm_operands.h"

#include "refuse.h"
#include "swell/quantize.h"

namespace swell {
namespace kernels {
namespace {

using Choice = std::optional<GemmLayout>;

bool holds_its_scales(DataLayout layout) {
  return layout == DataLayout::sm90_native || layout == DataLayout::sm90_native_wide;
}

bool has_scale_array(const Packing& packing) {
  return packing.format == Format::mxfp4 && !holds_its_scales(packing.layout);
}

bool names_one(Choice choice) { return choice && choice != GemmLayout::native; }

DataLayout data_layout(Choice choice) {
  if (choice == GemmLayout::shuffled) return DataLayout::shuffled;
  return choice == GemmLayout::k_major ? DataLayout::k_major : DataLayout::row_major;
}

/// By an operand's own setting, or else the common one.
ScaleLayout scale_layout(Choice own, const GemmSettings& settings) {
  const Choice choice = own ? own : settings.scale_layout;
  if (choice == GemmLayout::k_major)
    refuse("scales have no k_major layout; use native, row_major or shuffled");
  return choice == GemmLayout::shuffled ? ScaleLayout::shuffled : ScaleLayout::row_major;
}

Packing packing_with(Format format, DataLayout layout, ScaleLayout scales) {
  const Packing packing = {format, layout};
  return has_scale_array(packing) ? Packing{format, layout, scales} : packing;
}

Packing packing_for_b(const PackedMatrix& b, const std::string& target, const GemmSettings& settings) {
  // The native layout has no array of scales, so a layout for them alone means row-major data.
  const bool is_native = settings.b_layout ? settings.b_layout == GemmLayout::native
                                           : !names_one(settings.b_scale_layout ? settings.b_scale_layout
                                                                                : settings.scale_layout);
  // `cpu` takes the chip's layout, so that it checks the very bytes that the chip reads.
  const DataLayout layout =
      is_native ? native_layout(target == "cpu" ? "sm_90a" : target, b) : data_layout(settings.b_layout);
  return packing_with(b.packing().format, layout, scale_layout(settings.b_scale_layout, settings));
}

void check_operand(const std::string& name, const Packing& packing, std::optional<Format> format,
                   Choice scales, const GemmSettings& settings) {
  if (format && format != packing.format) {
    refuse("{0} is {1}, but the settings say {0}={2}", name, to_string(packing.format), to_string(*format));
  }
  if (!has_scale_array(packing)) {
    if (!names_one(scales)) return;
    refuse(
        "{0}_scale_layout is set, but {0} ({1} in the {2} layout) has no array of scales; leave the setting "
        "out",
        name, to_string(packing.format), to_string(packing.layout));
  }
  const ScaleLayout named = scale_layout(scales, settings);
  if ((scales || settings.scale_layout) && named != packing.scale_layout) {
    refuse("{0}'s scales are {1}, but the settings say {2}; pack {0} with these settings, or change them",
           name, to_string(packing.scale_layout), to_string(named));
  }
}

}  // namespace

Packing a_packing(const GemmSettings& settings) {
  return packing_with(settings.a.value_or(Format::bf16), DataLayout::row_major,
                      scale_layout(settings.a_scale_layout, settings));
}

Packing b_packing(const GemmSettings& settings, const std::string& target) {
  // Any ordinary weights get the layout that a block of ones gets.
  const std::vector<double> ones(32, 1.0);
  const Array block = Array::from_doubles(f32, {1, std::ssize(ones)}, ones);
  return packing_for_b(quantize(block.view(), settings.b.value_or(Format::bf16)), target, settings);
}

Packing packing_of(const std::string& name, const TensorView& matrix) {
  if (const std::optional<Packing>& packing = matrix.packing) {
    return packing_with(packing->format, packing->layout, packing->scale_layout);
  }
  if (matrix.parts.size() == 1 && matrix.parts[0].type == bf16) return {Format::bf16};
  if (matrix.parts.size() == 1 && matrix.parts[0].type == f16) return {Format::f16};
  refuse("gemm takes {} as one array of bf16 or f16, or as a matrix that knows its packing, but got {}", name,
         matrix.parts.size() == 1 ? std::string(to_string(matrix.parts[0].type))
                                  : fmt::format("{} arrays", matrix.parts.size()));
}

void check_operands(const GemmSettings& settings, const Packing& a, const Packing& b, Scalar c) {
  check_operand("a", a, settings.a, settings.a_scale_layout, settings);
  check_operand("b", b, settings.b, settings.b_scale_layout, settings);
  const auto decodes_to_bf16 = [](Format format) {
    return format == Format::bf16 || format == Format::mxfp4;
  };
  if (!(decodes_to_bf16(a.format) && decodes_to_bf16(b.format)) &&
      !(a.format == Format::f16 && b.format == a.format)) {
    refuse("gemm cannot multiply a={} by b={}; both must be f16, or each bf16 or mxfp4", to_string(a.format),
           to_string(b.format));
  }
  if (a.layout != DataLayout::row_major) {
    refuse("a is in the {} layout, and gemm takes it only as row_major; unpack it", to_string(a.layout));
  }
  const bool wants_scales_inside = settings.b_layout == GemmLayout::native && b.format == Format::mxfp4;
  if (settings.b_layout &&
      (wants_scales_inside ? !holds_its_scales(b.layout) : b.layout != data_layout(settings.b_layout))) {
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

PackedMatrix pack_gemm_a(const PackedMatrix& a, const GemmSettings& settings) {
  return pack(a, DataLayout::row_major, kernels::scale_layout(settings.a_scale_layout, settings));
}

PackedMatrix pack_gemm_b(const PackedMatrix& b, const std::string& target, const GemmSettings& settings) {
  const Packing packing = kernels::packing_for_b(b, target, settings);
  return pack(b, packing.layout, packing.scale_layout);
}

}  // namespace swell
