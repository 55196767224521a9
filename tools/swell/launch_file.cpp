#include "launch_file.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "formats/numbers.h"
#include "support/error.h"
#include "support/files.h"

namespace swell::cli {
namespace {

using nlohmann::json;
using sim::amd::Launch;

constexpr std::array kNumberTypes = {Scalar::u8,  Scalar::i8,   Scalar::u16, Scalar::i16,
                                     Scalar::u32, Scalar::i32,  Scalar::u64, Scalar::i64,
                                     Scalar::f16, Scalar::bf16, Scalar::f32, Scalar::f64};
constexpr std::int64_t kMaxOffset = 1 << 16;

/// A whole number, however it is spelled, that lies in [least, most].
__int128 whole_number(const json& value, const std::string& what, __int128 least, __int128 most) {
  std::optional<__int128> number;
  if (value.is_number_unsigned()) {
    number = value.get<std::uint64_t>();
  } else if (value.is_number_integer()) {
    number = value.get<std::int64_t>();
  } else if (value.is_number_float() && std::abs(value.get<double>()) < 0x1p53 &&
             std::trunc(value.get<double>()) == value) {
    number = value.get<std::int64_t>();
  }
  if (!number || *number < least || *number > most) {
    fail("{} must be a whole number from {} to {}, not {}", what, static_cast<std::int64_t>(least),
         static_cast<std::uint64_t>(most), value.dump());
  }
  return *number;
}

std::array<std::int64_t, 3> read_sizes(const json& file, const char* key) {
  const json sizes = file.value(key, json());
  if (!sizes.is_array() || sizes.empty() || sizes.size() > 3)
    fail("\"{}\" must be a list [x, y, z], not {}", key, sizes.dump());
  std::array<std::int64_t, 3> result = {1, 1, 1};
  for (std::size_t i = 0; i < sizes.size(); ++i)
    result[i] = whole_number(sizes[i], fmt::format("{}[{}]", key, i), 1, UINT32_MAX);
  return result;
}

/// The bits of an argument's value, and how many bytes they take.
std::pair<std::uint64_t, int> read_value(const std::string& kind, const json& value, const std::string& what,
                                         const Launch& launch) {
  if (kind == "tensor") {
    std::string names;
    for (const sim::amd::Tensor& tensor : launch.tensors) {
      if (value == tensor.name) return {reinterpret_cast<std::uint64_t>(tensor.view.data), 8};
      names += (names.empty() ? "" : ", ") + tensor.name;
    }
    fail("{} names the tensor {}, but the input has {}", what, value.dump(), names.empty() ? "none" : names);
  }
  for (const Scalar type : kNumberTypes) {
    if (kind != to_string(type)) continue;
    const int bytes = byte_size(type);
    if (is_float(type)) {
      if (!value.is_number()) fail("{} must be a number, not {}", what, value.dump());
      const std::uint64_t bits = encode_float(type, value.get<double>());
      if (!std::isfinite(decode_number(type, bits)))
        fail("{} is {}, too large for {}", what, value.dump(), kind);
      return {bits, bytes};
    }
    const __int128 count = __int128{1} << 8 * bytes, least = is_signed_integer(type) ? -count / 2 : 0;
    return {whole_number(value, what, least, least + count - 1), bytes};
  }
  fail("{} has the unknown key \"{}\"; use \"tensor\" or a type such as \"u32\", \"i64\" or \"f32\"", what,
       kind);
}

void read_arguments(const json& arguments, Launch& launch) {
  if (!arguments.is_array()) fail("\"args\" must be a list, not {}", arguments.dump());
  std::set<std::int64_t> taken;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string what = fmt::format("args[{}]", i);
    json entry = arguments[i];
    if (!entry.is_object() || entry.size() != 2 || !entry.contains("offset")) {
      fail(R"({} must have an offset and one value, as {{"offset": 8, "u32": 256}}, not {})", what,
           entry.dump());
    }
    const std::int64_t offset = whole_number(entry["offset"], "the offset of " + what, 0, kMaxOffset);
    entry.erase("offset");
    const auto [bits, bytes] = read_value(entry.begin().key(), entry.front(), what, launch);
    for (std::int64_t byte = offset; byte < offset + bytes; ++byte) {
      if (!taken.insert(byte).second) fail("{} overlaps an earlier argument at byte {}", what, byte);
    }
    launch.arguments.resize(*taken.rbegin() + 1);
    std::memcpy(&launch.arguments[offset], &bits, bytes);
  }
}

/// A key that is given twice would otherwise silently lose its first value.
json parse_json(const std::string& text) {
  constexpr int kMaxDepth = 8;
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, json::parse_event_t event, const json& parsed) {
    if (depth > kMaxDepth) fail("it nests deeper than a launch does");
    if (event == json::parse_event_t::object_start) keys.emplace_back();
    if (event == json::parse_event_t::object_end) keys.pop_back();
    if (event == json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second)
      fail("the key {} is given twice", parsed.dump());
    return true;
  };
  if (text.find('\0') != std::string::npos) fail("it is not UTF-8 text; save it as that");
  try {
    return json::parse(text, watch, true, true);
  } catch (const json::exception& error) {
    const std::string_view message = error.what();
    fail("it is not valid JSON: {}", message.substr(message.find(' ') + 1));
  }
}

void read_launch(const json& file, Launch& launch) {
  if (!file.is_object()) fail("it must hold one JSON object, not {}", file.type_name());
  const std::set<std::string> known = {"kernel", "grid", "block", "shared_bytes", "args"};
  for (const auto& item : file.items()) {
    if (!known.contains(item.key()))
      fail("the key \"{}\" is unknown; the keys are kernel, grid, block, shared_bytes and args", item.key());
  }
  if (const json kernel = file.value("kernel", json()); !kernel.is_null()) {
    if (!kernel.is_string()) fail("\"kernel\" must be a name, not {}", kernel.dump());
    launch.kernel = kernel;
  }
  launch.grid = read_sizes(file, "grid");
  launch.block = read_sizes(file, "block");
  launch.extra_lds_bytes = whole_number(file.value("shared_bytes", json(0)), "shared_bytes", 0, UINT32_MAX);
  read_arguments(file.value("args", json::array()), launch);
}

}  // namespace

void read_launch_file(const std::string& path, Launch& launch) {
  const std::string text = read_file(path);
  try {
    read_launch(parse_json(text), launch);
  } catch (const Error& error) {
    fail("in the launch file {}: {}", path, error.what());
  }
}

}  // namespace swell::cli
