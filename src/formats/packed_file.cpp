// A packed matrix in a safetensors file: its parts as tensors, and what they hide as metadata.

#include <charconv>

#include "formats/parts.h"
#include "support/error.h"
#include "swell/safetensors.h"

namespace swell {
namespace {

/// Every layout is at its first version. One whose bytes change needs a new number.
constexpr std::int64_t kLayoutVersion = 1;

std::string metadata_key(std::string_view name, std::string_view field) {
  return fmt::format("swell.{}.{}", name, field);
}

const std::string& text_field(const Metadata& metadata, std::string_view name, std::string_view field) {
  const std::string key = metadata_key(name, field);
  const auto entry = metadata.find(key);
  if (entry == metadata.end()) fail("the metadata has no '{}'; save the matrix with Swell", key);
  return entry->second;
}

std::int64_t number_field(const Metadata& metadata, std::string_view name, std::string_view field) {
  const std::string& text = text_field(metadata, name, field);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("the metadata '{}' is '{}', which is no 64-bit integer", metadata_key(name, field), text);
  }
  return number;
}

PackedMatrix load(const SafetensorsFile& file, std::string_view name) {
  const Metadata& metadata = file.metadata();
  const std::string& layout = text_field(metadata, name, "layout");
  const std::int64_t version = number_field(metadata, name, "layout_version");
  if (version != kLayoutVersion) {
    fail(
        "it has version {} of the {} layout, and this Swell reads version {}; upgrade Swell, or pack the "
        "original weights again",
        version, layout, kLayoutVersion);
  }
  Packing packing = {parse_format(text_field(metadata, name, "format")), parse_data_layout(layout),
                     parse_scale_layout(text_field(metadata, name, "scale_layout"))};
  if (is_fp8(packing.format)) packing.scaling = parse_scaling(text_field(metadata, name, "scaling"));
  const std::int64_t rows = number_field(metadata, name, "rows");
  const std::int64_t columns = number_field(metadata, name, "columns");
  const std::vector<PartSpec> specs = part_specs(packing, rows, columns);
  const ArrayView data = file.view(name);
  if (specs.size() == 1) return wrap(packing, rows, columns, data);
  return wrap(packing, rows, columns, data, file.view(fmt::format("{}{}", name, specs[1].suffix)));
}

}  // namespace

void SafetensorsWriter::add(const std::string& name, const PackedMatrix& matrix) {
  for (const PackedMatrix::Part& part : matrix.parts()) add(name + part.suffix, part.array);
  metadata_[metadata_key(name, "format")] = to_string(matrix.packing().format);
  metadata_[metadata_key(name, "layout")] = to_string(matrix.packing().layout);
  metadata_[metadata_key(name, "scale_layout")] = to_string(matrix.packing().scale_layout);
  if (is_fp8(matrix.packing().format))
    metadata_[metadata_key(name, "scaling")] = to_string(matrix.packing().scaling);
  metadata_[metadata_key(name, "layout_version")] = std::to_string(kLayoutVersion);
  metadata_[metadata_key(name, "rows")] = std::to_string(matrix.rows());
  metadata_[metadata_key(name, "columns")] = std::to_string(matrix.columns());
}

bool SafetensorsFile::has_packed(std::string_view name) const {
  return metadata_.contains(metadata_key(name, "layout"));
}

PackedMatrix SafetensorsFile::load_packed(std::string_view name) const {
  try {
    return load(*this, name);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::bad_input) throw;
    fail("cannot load the packed matrix '{}' from {}: {}", name, path_, error.what());
  }
}

}  // namespace swell
