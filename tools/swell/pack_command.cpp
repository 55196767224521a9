#include "pack_command.h"

#include <set>

#include "formats/parts.h"
#include "gemm_files.h"
#include "library.h"
#include "support/error.h"

namespace swell::cli {
namespace {

/// gemm's b in any format, and every other matrix that is quantized or already packed.
bool is_packable(const SafetensorsFile& file, const StoredTensor& tensor) {
  if (tensor.name == "b" || file.has_packed(tensor.name)) return true;
  if (tensor.shape.size() != 2) return false;
  if (tensor.type == "U8") return file.find(tensor.name + std::string(kScaleSuffix)) != nullptr;
  return tensor.type == "F4" || tensor.type == "F8_E4M3" || tensor.type == "F8_E5M2" ||
         tensor.type == "F8_E4M3FNUZ";
}

/// The new form of each matrix, by name.
using Matrices = std::map<std::string, PackedMatrix>;

/// A writer with all that is in the file but these matrices: their parts, and what the metadata says of them.
SafetensorsWriter all_but(const SafetensorsFile& file, const Matrices& matrices) {
  Metadata metadata = file.metadata();
  std::set<std::string> replaced;
  for (const auto& [name, matrix] : matrices) {
    for (const std::string_view suffix : {kDataSuffix, kScaleSuffix, kRowScaleSuffix})
      replaced.insert(name + std::string(suffix));
    const std::string prefix = fmt::format("swell.{}.", name);
    for (auto entry = metadata.lower_bound(prefix);
         entry != metadata.end() && entry->first.starts_with(prefix);)
      entry = entry->first.find('.', prefix.size()) == std::string::npos ? metadata.erase(entry)
                                                                         : std::next(entry);
  }
  SafetensorsWriter writer(metadata);
  for (const StoredTensor& tensor : file.tensors()) {
    if (!replaced.contains(tensor.name)) writer.add(tensor);
  }
  return writer;
}

void report(std::string_view verb, const Matrices& matrices, const std::string& output) {
  std::string text;
  for (const auto& [name, matrix] : matrices) {
    const Packing& packing = matrix.packing();
    text += fmt::format("{}: {}{}\n", name, describe_matrix(packing, matrix.rows(), matrix.columns()),
                        packing.scale_layout == ScaleLayout::shuffled ? ", with shuffled scales" : "");
  }
  print(fmt::format("{}{} {} matri{} and copied the rest; wrote {}\n", text, verb, matrices.size(),
                    matrices.size() == 1 ? "x" : "ces", output));
}

}  // namespace

void pack_command(const PackOptions& options) {
  const GemmSettings settings = parse_gemm_settings(options.settings);
  // Refuses an unknown target before any work.
  native_scale_layout(options.target);
  const SafetensorsFile file(options.input);
  Matrices matrices;
  for (const StoredTensor& tensor : file.tensors()) {
    if (!is_packable(file, tensor)) continue;
    const bool is_a = tensor.name == "a";
    const PackedMatrix matrix =
        load_operand(file, tensor.name, is_a ? kernels::a_settings(settings) : kernels::b_settings(settings));
    matrices.emplace(tensor.name, (is_a ? pack_gemm_a : pack_gemm_b)(matrix, options.target, settings));
  }
  if (matrices.empty()) {
    fail("{} has nothing to pack: no tensor 'b' and no quantized matrix; run `swell quantize` first",
         file.path());
  }
  SafetensorsWriter writer = all_but(file, matrices);
  for (const auto& [name, matrix] : matrices) writer.add(name, matrix);
  writer.write(options.output);
  report("packed", matrices, options.output);
}

void unpack_command(const PackOptions& options) {
  const SafetensorsFile file(options.input);
  Matrices matrices;
  for (const StoredTensor& tensor : file.tensors()) {
    if (file.has_packed(tensor.name))
      matrices.emplace(tensor.name, unpack(load_operand(file, tensor.name, {})));
  }
  if (matrices.empty()) {
    fail("the metadata of {} names no packed matrix; unpack takes what `swell pack` wrote", file.path());
  }
  SafetensorsWriter writer = all_but(file, matrices);
  for (const auto& [name, matrix] : matrices) {
    for (const PackedMatrix::Part& part : matrix.parts()) writer.add(name + part.suffix, part.array);
  }
  writer.write(options.output);
  report("unpacked", matrices, options.output);
}

}  // namespace swell::cli
