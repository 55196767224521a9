// `run --in` of a kernel that has a Definition.

#include <algorithm>
#include <set>

#include "formats/parts.h"
#include "formats/views.h"
#include "operator_entry.h"
#include "support/error.h"

namespace swell::cli {
namespace {

/// All axes but the last as rows.
ArrayView rows_of(const ArrayView& array, const std::string& name) {
  return kernels::as_matrix(array, name).parts[0];
}

/// The row-major matrix that data and scales make: their types and shapes tell the packing.
PackedMatrix matrix_of(const std::string& name, const ArrayView& given, const ArrayView& given_scales) {
  const ArrayView data = rows_of(given, name);
  const std::int64_t rows = data.shape[0], columns = data.shape[1];
  if (byte_size(given_scales.type) == 1) {
    const ArrayView scales = rows_of(given_scales, name);
    const bool is_fp4 = data.type == u8 && columns != scales.shape[1] * kMxBlockElements;
    return wrap({is_fp4 ? Format::mxfp4 : Format::mxfp8}, rows, is_fp4 ? 2 * columns : columns, data, scales);
  }
  for (const Format format : {Format::e4m3, Format::e5m2, Format::e4m3fnuz}) {
    for (const Scaling scaling : {Scaling::tensor, Scaling::row, Scaling::row_block128, Scaling::block128}) {
      const Packing packing{.format = format, .scaling = scaling};
      const Shape shape = part_specs(packing, rows, columns)[1].shape;
      if (storage_type(format) == data.type &&
          dense_byte_size(u8, shape) == dense_byte_size(u8, given_scales.shape))
        return wrap(packing, rows, columns, data, ArrayView{given_scales.data, given_scales.type, shape});
    }
  }
  fail("'{}' is {} {} and its scales {} {}, which is no format; see docs/formats.md", name,
       to_string(given.type), to_string(given.shape), to_string(given_scales.type),
       to_string(given_scales.shape));
}

}  // namespace

SafetensorsWriter run_operator_file(const kernels::Definition& definition, const Device& device,
                                    const Request& request, const SafetensorsFile& file, bool packed) {
  if (!request.shape.empty()) fail("{} takes its sizes from the file; leave --shape out", definition.name);
  const kernels::Call call = kernels::call_of(definition, device.target(), operator_settings(request));
  const auto is_input = [&](const std::string& name) {
    return std::ranges::find(definition.inputs, name, &kernels::Input::name) != definition.inputs.end();
  };
  HostTensors inputs;
  std::set<std::string> used;
  for (const kernels::Input& input : definition.inputs) {
    const std::string& name = input.name;
    const std::string scales = name + std::string(kScaleSuffix);
    if (file.find(name) == nullptr) continue;
    used.insert(name);
    if (file.has_packed(name)) {
      PackedMatrix matrix = file.load_packed(name);
      for (const PackedMatrix::Part& part : matrix.parts()) used.insert(name + part.suffix);
      if (definition.pack && !packed) matrix = definition.pack(call, name, unpack(matrix));
      const Shape shape = {matrix.rows(), matrix.columns()};
      inputs.add(name, std::move(matrix), shape);
    } else if (file.find(scales) != nullptr && !is_input(scales)) {
      if (packed)
        fail("--packed needs the layout of '{}', and the file's metadata has none; leave it out", name);
      PackedMatrix matrix = matrix_of(name, file.view(name), file.view(scales));
      if (definition.pack) matrix = definition.pack(call, name, matrix);
      Shape shape = file.view(name).shape;
      shape.back() = matrix.columns();
      inputs.add(name, std::move(matrix), shape);
      used.insert(scales);
    } else {
      inputs.add(name, Array(file.view(name)));
    }
  }
  // A misspelled optional input would change the result in silence.
  for (const StoredTensor& tensor : file.tensors()) {
    if (used.contains(tensor.name)) continue;
    std::string names;
    for (const kernels::Input& input : definition.inputs) names += (names.empty() ? "" : ", ") + input.name;
    fail("{} has '{}', which {} does not use; its inputs are {}", file.path(), tensor.name, definition.name,
         names);
  }
  const HostTensors result = run_operator(Operator(device, definition, operator_settings(request)), inputs);
  SafetensorsWriter outputs;
  for (const auto& [name, view] : result.views()) {
    if (!inputs.views().contains(name))
      std::visit([&, &name = name](const auto& tensor) { outputs.add(name, tensor); }, result.at(name));
  }
  return outputs;
}

}  // namespace swell::cli
