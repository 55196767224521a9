#include "swell/scalar.h"

#include <array>

namespace swell {
namespace {

enum class Family { unsigned_integer, signed_integer, floating };

struct ScalarInfo {
  std::string_view name;
  int bytes;
  Family family;
};

// In the order of the enumerators.
constexpr std::array<ScalarInfo, 17> kScalars = {{
    {"boolean", 1, Family::unsigned_integer},
    {"u8", 1, Family::unsigned_integer},
    {"i8", 1, Family::signed_integer},
    {"u16", 2, Family::unsigned_integer},
    {"i16", 2, Family::signed_integer},
    {"u32", 4, Family::unsigned_integer},
    {"i32", 4, Family::signed_integer},
    {"u64", 8, Family::unsigned_integer},
    {"i64", 8, Family::signed_integer},
    {"f16", 2, Family::floating},
    {"bf16", 2, Family::floating},
    {"f32", 4, Family::floating},
    {"f64", 8, Family::floating},
    {"e4m3", 1, Family::floating},
    {"e5m2", 1, Family::floating},
    {"e4m3fnuz", 1, Family::floating},
    {"e8m0", 1, Family::floating},
}};

const ScalarInfo& info(Scalar type) { return kScalars[static_cast<std::size_t>(type)]; }

}  // namespace

std::string_view to_string(Scalar type) { return info(type).name; }
int byte_size(Scalar type) { return info(type).bytes; }
bool is_float(Scalar type) { return info(type).family == Family::floating; }
bool is_signed_integer(Scalar type) { return info(type).family == Family::signed_integer; }

}  // namespace swell
