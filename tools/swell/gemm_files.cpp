// A file's tensors as gemm's operands, and `swell run gemm --in`.

#include "gemm_files.h"

#include <algorithm>

#include "formats/parts.h"
#include "gemm_entry.h"
#include "random_data.h"
#include "runtime/views.h"
#include "support/error.h"
#include "support/sizes.h"

namespace swell::cli {
namespace {

/// One operand: its name in the file, and the settings about it.
struct Operand {
  std::string name;
  kernels::OperandSettings settings;
  /// Set if its bytes are already in the layouts that the settings name: the target that `native` is for.
  std::optional<std::string> packed_for;
  /// Of one whose bytes are not row-major: its rows if --shape gives them, and its columns.
  std::optional<std::int64_t> rows;
  std::int64_t columns = 0;
};

/// Bytes under E8M0 scales are mxfp8 only if they are exactly 32 for each scale.
Format mx_format_of_bytes(const ArrayView& data, const ArrayView& scales) {
  const bool is_mxfp8 = data.shape.size() == 2 && scales.shape.size() == 2 && data.shape[1] > 0 &&
                        data.shape[1] % kMxBlockElements == 0 &&
                        data.shape[1] / kMxBlockElements == scales.shape[1];
  return is_mxfp8 ? Format::mxfp8 : Format::mxfp4;
}

Format format_in(const SafetensorsFile& file, const Operand& operand) {
  const std::string& name = operand.name;
  const Scalar type = file.view(name).type;
  const std::string& stored = file.find(name)->type;
  if (const std::optional<Format> format = operand.settings.format) {
    const Scalar wanted = storage_type(*format);
    if (type == wanted || (stored == "U8" && byte_size(wanted) == 1)) return *format;
    fail("'{}' is {} in {}, but {}={} is stored as {}; change the setting or the file", name, stored,
         file.path(), operand.settings.name, to_string(*format), to_string(wanted));
  }
  if (stored == "F4") return Format::mxfp4;
  const std::string scales = name + std::string(kScaleSuffix);
  const bool has_mx_scales = file.find(scales) != nullptr && byte_size(file.view(scales).type) == 1;
  if (has_mx_scales && type == Scalar::e4m3) return Format::mxfp8;
  if (has_mx_scales && type == u8) return mx_format_of_bytes(file.view(name), file.view(scales));
  for (const Format format : {Format::bf16, Format::f16, Format::e4m3, Format::e5m2, Format::e4m3fnuz}) {
    if (type == storage_type(format)) return format;
  }
  if (type == u8) {
    fail("'{}' is U8 in {}, and with no '{}' in E8M0 its format is unknown; add the scales, or set {}", name,
         file.path(), scales, operand.settings.name);
  }
  fail("'{}' is {} in {}, which gemm does not take; store it as BF16, F16, an 8-bit float, U8 or F4", name,
       stored, file.path());
}

/// The packing of bytes that are taken as they are.
Packing named_packing(kernels::OperandSettings settings, Format format, const std::string& target) {
  if (!settings.layout) {
    fail(
        "--packed needs b's layout, and the file's metadata has none; set b_layout to row_major, shuffled or "
        "k_major");
  }
  settings.format = format;
  const Packing packing = kernels::packing_for(settings, target);
  const bool depends_on_chip =
      (settings.layout == GemmLayout::native && byte_size(storage_type(format)) == 1) ||
      (settings.scale_layout == GemmLayout::native && is_mx(format));
  if (is_sm90_layout(packing.layout) || (depends_on_chip && target == "cpu")) {
    fail("a native layout with --packed needs its name and version from the metadata; use `swell pack` on {}",
         settings.name);
  }
  if (is_mx(format) && !settings.scale_layout) {
    fail(
        "--packed needs the layout of '{0}_scale', and the file's metadata has none; set scale_layout or "
        "{0}_scale_layout to row_major or shuffled",
        settings.name);
  }
  return packing;
}

/// As many rows as the bytes hold. Only the shuffled layout pads them.
std::int64_t rows_held(const Operand& operand, const Packing& packing, const StoredTensor& data) {
  const std::int64_t step = packing.layout == DataLayout::shuffled ? kShuffleBytes : kSlabBytes;
  const std::int64_t row_bytes = round_up(row_byte_size(packing.format, operand.columns), step);
  if (row_bytes == 0) fail("with K = 0 the packed '{}' does not show N; give --shape N=...", operand.name);
  return std::ssize(data.bytes) / row_bytes;
}

PackedMatrix load_plain(const SafetensorsFile& file, const Operand& operand) {
  const std::string& name = operand.name;
  const Format format = format_in(file, operand);
  const Packing packing = operand.packed_for
                              ? named_packing(operand.settings, format, *operand.packed_for)
                              : Packing{.format = format, .scaling = operand.settings.scaling_in(format)};
  const ArrayView data = file.view(name);
  std::int64_t rows = 0;
  std::int64_t columns = operand.columns;
  if (packing.layout != DataLayout::row_major) {
    rows = operand.rows ? *operand.rows : rows_held(operand, packing, *file.find(name));
  } else if (data.shape.size() != 2 || std::ranges::max(data.shape) > runtime::kMaxSize) {
    fail("'{}' has the shape {} in {}, and gemm takes a matrix whose sizes are at most {}", name,
         to_string(data.shape), file.path(), runtime::kMaxSize);
  } else {
    rows = data.shape[0];
    columns = data.shape[1] * (format == Format::mxfp4 ? 2 : 1);
  }
  std::optional<ArrayView> scales;
  if (is_mx(format) || packing.scaling != Scaling::none) scales = file.view(name + "_scale");
  try {
    return wrap(packing, rows, columns, data, scales);
  } catch (const Error& error) {
    const bool may_hide_rows = packing.layout == DataLayout::shuffled && !operand.rows;
    fail("'{}' in {}: {}{}", name, file.path(), error.what(),
         may_hide_rows ? "; if padding hides N, give it with --shape" : "");
  }
}

PackedMatrix load(const SafetensorsFile& file, const Operand& operand) {
  PackedMatrix matrix =
      file.has_packed(operand.name) ? file.load_packed(operand.name) : load_plain(file, operand);
  for (const std::string_view suffix : {kScaleSuffix, kRowScaleSuffix}) {
    const std::string scales = operand.name + std::string(suffix);
    if (file.find(scales) != nullptr && matrix.parts().back().suffix != suffix) {
      fail("{} has '{}', which {} does not use; remove it, or {}", file.path(), scales,
           describe_matrix(matrix.packing(), matrix.rows(), matrix.columns()),
           is_fp8(matrix.packing().format) ? "set scales to tensor, row or block128" : "change the settings");
    }
  }
  return matrix;
}

void check_size(const Request& request, std::string_view dim, std::int64_t size) {
  if (const auto given = request.size(dim); given && *given != size) {
    fail("{} is {} in the file but {} in --shape; they must be equal", dim, size, *given);
  }
  if (size > runtime::kMaxSize)
    fail("{} is {} in the file, and a size must be at most {}", dim, size, runtime::kMaxSize);
}

}  // namespace

PackedMatrix load_operand(const SafetensorsFile& file, const std::string& tensor,
                          const kernels::OperandSettings& settings) {
  return load(file, {tensor, settings});
}

SafetensorsWriter run_gemm_file(const Device& device, const Request& request, const SafetensorsFile& file,
                                bool packed) {
  GemmSettings settings = gemm_settings(request);
  const std::optional<std::string> packed_for = packed ? std::optional(device.target()) : std::nullopt;
  PackedMatrix a = load(file, {"a", kernels::a_settings(settings), packed_for});
  check_size(request, "M", a.rows());
  check_size(request, "K", a.columns());
  PackedMatrix b =
      load(file, {"b", kernels::b_settings(settings), packed_for, request.size("N"), a.columns()});
  check_size(request, "N", b.rows());
  // What is native for b depends on it.
  settings.a = a.packing().format;
  Array c = poisoned(settings.c.value_or(bf16), {a.rows(), b.rows()});
  if (!packed) {
    a = pack_gemm_a(a, device.target(), settings);
    b = pack_gemm_b(b, device.target(), settings);
  }
  Gemm(device, settings).run(a, b, c);
  SafetensorsWriter outputs;
  outputs.add("c", std::move(c));
  return outputs;
}

}  // namespace swell::cli
