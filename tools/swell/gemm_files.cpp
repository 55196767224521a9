// `swell run gemm --in`: a file's tensors as gemm's operands.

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
  std::optional<Format> format;
  std::optional<GemmLayout> layout, scale_layout;
  /// Of one whose bytes are not row-major: its rows if --shape gives them, and its columns.
  std::optional<std::int64_t> rows;
  std::int64_t columns = 0;
};

Format format_in(const SafetensorsFile& file, const Operand& operand) {
  const std::string& name = operand.name;
  const Scalar type = file.view(name).type;
  const std::string& stored = file.find(name)->type;
  if (operand.format) {
    if (type == storage_type(*operand.format)) return *operand.format;
    fail("'{0}' is {1} in {2}, but {0}={3} is stored as {4}; change the setting or the file", name, stored,
         file.path(), to_string(*operand.format), to_string(storage_type(*operand.format)));
  }
  if (type == bf16) return Format::bf16;
  if (type == f16) return Format::f16;
  if (type == u8 && (stored == "F4" || file.find(name + "_scale") != nullptr)) return Format::mxfp4;
  if (type == u8) {
    fail("'{0}' is U8 in {1}, and with no '{0}_scale' its format is unknown; for mxfp4, add the scales", name,
         file.path());
  }
  fail("'{}' is {} in {}, which gemm does not take{}; store it as BF16, as F16, or as mxfp4 in U8 or F4",
       name, stored, file.path(), stored.starts_with("F8") ? " yet" : "");
}

/// The layouts of bytes that are taken as they are.
Packing named_packing(const Operand& operand, Format format) {
  const std::string& name = operand.name;
  const bool has_scales = format == Format::mxfp4;
  if (!operand.layout) {
    fail(
        "--packed needs b's layout, and the file's metadata has none; set b_layout to row_major, shuffled or "
        "k_major");
  }
  if (has_scales && operand.layout == GemmLayout::native) {
    fail("b_layout=native with --packed needs the layout's version from the metadata; save b with Swell");
  }
  if (has_scales && !operand.scale_layout) {
    fail(
        "--packed needs the layout of '{0}_scale', and the file's metadata has none; set scale_layout or "
        "{0}_scale_layout to row_major or shuffled",
        name);
  }
  Packing packing = {format};
  if (operand.layout == GemmLayout::shuffled) packing.layout = DataLayout::shuffled;
  if (operand.layout == GemmLayout::k_major) packing.layout = DataLayout::k_major;
  if (operand.scale_layout == GemmLayout::shuffled) packing.scale_layout = ScaleLayout::shuffled;
  return packing;
}

/// As many rows as the bytes hold. Only the shuffled layout pads them.
std::int64_t rows_held(const Operand& operand, const Packing& packing, const StoredTensor& data) {
  const std::int64_t step = packing.layout == DataLayout::shuffled ? kShuffleBytes : kSlabBytes;
  const std::int64_t row_bytes = round_up(row_byte_size(packing.format, operand.columns), step);
  if (row_bytes == 0) fail("with K = 0 the packed '{}' does not show N; give --shape N=...", operand.name);
  return std::ssize(data.bytes) / row_bytes;
}

PackedMatrix load_plain(const SafetensorsFile& file, const Operand& operand, bool packed) {
  const std::string& name = operand.name;
  const Format format = format_in(file, operand);
  const Packing packing = packed ? named_packing(operand, format) : Packing{format};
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
  if (format == Format::mxfp4) scales = file.view(name + "_scale");
  try {
    return wrap(packing, rows, columns, data, scales);
  } catch (const Error& error) {
    const bool may_hide_rows = packing.layout == DataLayout::shuffled && !operand.rows;
    fail("'{}' in {}: {}{}", name, file.path(), error.what(),
         may_hide_rows ? "; if padding hides N, give it with --shape" : "");
  }
}

PackedMatrix load(const SafetensorsFile& file, const Operand& operand, bool packed) {
  PackedMatrix matrix =
      file.has_packed(operand.name) ? file.load_packed(operand.name) : load_plain(file, operand, packed);
  for (const std::string_view suffix : {kScaleSuffix, kRowScaleSuffix}) {
    const std::string scales = operand.name + std::string(suffix);
    if (file.find(scales) != nullptr && matrix.parts().back().suffix != suffix) {
      fail("{} has '{}', which {} does not use; remove it, or change the settings", file.path(), scales,
           describe_matrix(matrix.packing(), matrix.rows(), matrix.columns()));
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

SafetensorsWriter run_gemm_file(const Device& device, const Request& request, const SafetensorsFile& file,
                                bool packed) {
  const GemmSettings settings = gemm_settings(request);
  const auto or_common = [&](std::optional<GemmLayout> own) { return own ? own : settings.scale_layout; };
  PackedMatrix a =
      load(file, {"a", settings.a, GemmLayout::row_major, or_common(settings.a_scale_layout)}, packed);
  check_size(request, "M", a.rows());
  check_size(request, "K", a.columns());
  PackedMatrix b = load(file,
                        {"b", settings.b, settings.b_layout, or_common(settings.b_scale_layout),
                         request.size("N"), a.columns()},
                        packed);
  check_size(request, "N", b.rows());
  Array c = poisoned(settings.c.value_or(bf16), {a.rows(), b.rows()});
  if (!packed) {
    a = pack_gemm_a(a, settings);
    b = pack_gemm_b(b, device.target(), settings);
  }
  Gemm(device, settings).run(a, b, c);
  SafetensorsWriter outputs;
  outputs.add("c", std::move(c));
  return outputs;
}

}  // namespace swell::cli
