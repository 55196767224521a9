#include "formats/safetensors_header.h"

#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "support/error.h"

namespace swell {
namespace {

using nlohmann::json;

[[noreturn]] void fail_header(const std::string& path, std::string_view cause) {
  fail("{} has a damaged header: {}; download or write the file again", path, cause);
}

/// Refuses what the format forbids and JSON's parser would let pass: of two equal keys it keeps the last.
class SyntaxCheck final : public json::json_sax_t {
 public:
  explicit SyntaxCheck(const std::string& path) : path_(path) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) fail_header(path_, fmt::format("it names '{:.200}' twice", name));
    return true;
  }

  bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                   const json::exception& error) override {
    fail_header(path_, fmt::format("it is not JSON ({:.200})", error.what()));
  }

 private:
  /// As in the format's own reader.
  static constexpr std::size_t kMostLevels = 127;

  bool enter() {
    if (keys_.size() == kMostLevels)
      fail_header(path_, fmt::format("it has more than {} levels", kMostLevels));
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  const std::string& path_;
  /// Of each open object or list.
  std::vector<std::set<std::string>> keys_;
};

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
  // The parser would skip the one, and stop at the other.
  if (text.starts_with("\xEF\xBB\xBF") || text.find('\0') != std::string_view::npos)
    fail_header(path, "it is not JSON (it has a byte order mark or a zero byte)");
  SyntaxCheck check(path);
  json::sax_parse(text, &check);
  const json root = json::parse(text);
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
