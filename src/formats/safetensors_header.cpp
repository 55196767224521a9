#include "formats/safetensors_header.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "support/error.h"

namespace swell {
namespace {

using nlohmann::json;

[[noreturn]] void fail_header(const std::string& path, std::string_view cause) {
  fail("{} has a damaged header: {}; download or write the file again", path, cause);
}

std::vector<std::int64_t> parse_sizes(const json& entry, const char* key, const std::string& name,
                                      const std::string& path) {
  if (!entry.contains(key) || !entry[key].is_array()) {
    fail_header(path, fmt::format("tensor '{}' has no list \"{}\"", name, key));
  }
  std::vector<std::int64_t> sizes;
  for (const json& size : entry[key]) {
    if (!size.is_number_unsigned() || !std::in_range<std::int64_t>(size.get<std::uint64_t>())) {
      fail_header(
          path, fmt::format("\"{}\" of tensor '{}' holds {}, which is no whole number or overflows [0, 2^63)",
                            key, name, size.is_primitive() ? size.dump() : size.type_name()));
    }
    sizes.push_back(size.get<std::int64_t>());
  }
  return sizes;
}

HeaderEntry parse_entry(const std::string& name, const json& entry, const std::string& path) {
  if (!entry.contains("dtype") || !entry["dtype"].is_string()) {
    fail_header(path, fmt::format("tensor '{}' has no string \"dtype\"", name));
  }
  const std::vector<std::int64_t> offsets = parse_sizes(entry, "data_offsets", name, path);
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    fail_header(path,
                fmt::format("tensor '{}' has the offsets {}, which are no range", name, to_string(offsets)));
  }
  return {name, entry["dtype"].get<std::string>(), parse_sizes(entry, "shape", name, path), offsets[0],
          offsets[1]};
}

Metadata parse_metadata(const json& object, const std::string& path) {
  if (!object.is_object() && !object.is_null()) fail_header(path, "its metadata is no JSON object");
  Metadata metadata;
  for (const auto& item : object.items()) {
    if (!item.value().is_string())
      fail_header(path, fmt::format("the metadata '{}' is no string", item.key()));
    metadata[item.key()] = item.value().get<std::string>();
  }
  return metadata;
}

}  // namespace

SafetensorsHeader parse_safetensors_header(std::string_view text, const std::string& path) {
  json root;
  try {
    root = json::parse(text);
  } catch (const json::exception& error) {
    fail_header(path, fmt::format("it is not JSON ({:.200})", error.what()));
  }
  if (!root.is_object()) fail_header(path, "it is no JSON object");
  SafetensorsHeader header;
  for (const auto& item : root.items()) {
    if (item.key() == kMetadataKey) {
      header.metadata = parse_metadata(item.value(), path);
    } else {
      header.entries.push_back(parse_entry(item.key(), item.value(), path));
    }
  }
  return header;
}

std::string print_safetensors_header(const SafetensorsHeader& header) {
  json root = json::object();
  if (!header.metadata.empty()) root[std::string(kMetadataKey)] = header.metadata;
  for (const HeaderEntry& entry : header.entries) {
    json& object = root[entry.name];
    object["dtype"] = entry.type;
    object["shape"] = entry.shape;
    object["data_offsets"] = Shape{entry.begin, entry.end};
  }
  try {
    return root.dump();
  } catch (const json::exception& error) {
    fail("tensor names and metadata must be UTF-8 ({})", error.what());
  }
}

}  // namespace swell
