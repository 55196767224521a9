#include "formats/safetensors_types.h"

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/limits.h"
#include "support/sizes.h"

namespace swell {
namespace {

struct StoredType {
  std::string_view name;
  int bits;
  std::optional<Scalar> scalar;
};

constexpr auto kStoredTypes = std::to_array<StoredType>({
    {"BOOL", 8, Scalar::boolean},  {"U8", 8, Scalar::u8},
    {"I8", 8, Scalar::i8},         {"U16", 16, Scalar::u16},
    {"I16", 16, Scalar::i16},      {"U32", 32, Scalar::u32},
    {"I32", 32, Scalar::i32},      {"U64", 64, Scalar::u64},
    {"I64", 64, Scalar::i64},      {"F16", 16, Scalar::f16},
    {"BF16", 16, Scalar::bf16},    {"F32", 32, Scalar::f32},
    {"F64", 64, Scalar::f64},      {"F8_E4M3", 8, Scalar::e4m3},
    {"F8_E5M2", 8, Scalar::e5m2},  {"F8_E4M3FNUZ", 8, Scalar::e4m3fnuz},
    {"F8_E8M0", 8, Scalar::e8m0},  {"F8_E5M2FNUZ", 8, std::nullopt},
    {kStoredFp4, 4, std::nullopt}, {"F6_E2M3", 6, std::nullopt},
    {"F6_E3M2", 6, std::nullopt},  {"C64", 64, std::nullopt},
});

const StoredType* find_type(std::string_view name) {
  const auto* type = std::ranges::find(kStoredTypes, name, &StoredType::name);
  return type == kStoredTypes.end() ? nullptr : type;
}

}  // namespace

std::string_view stored_type_name(Scalar type) {
  for (const StoredType& stored : kStoredTypes) {
    if (stored.scalar == type) return stored.name;
  }
  internal_error("a scalar type has no safetensors name");
}

std::optional<Scalar> scalar_of_stored_type(std::string_view name) {
  const StoredType* type = find_type(name);
  return type != nullptr ? type->scalar : std::nullopt;
}

std::optional<int> stored_type_bits(std::string_view name) {
  const StoredType* type = find_type(name);
  return type != nullptr ? std::optional(type->bits) : std::nullopt;
}

std::optional<std::string> stored_size_mismatch(const StoredTensor& tensor) {
  if (std::ssize(tensor.shape) > limits::kRank)
    return fmt::format("tensor '{}' has {} axes, and the limit is {}", tensor.name, tensor.shape.size(),
                       limits::kRank);
  const std::optional<int> element_bits = stored_type_bits(tensor.type);
  const std::optional<std::int64_t> bits = checked_volume(tensor.shape, element_bits.value_or(1));
  const std::string subject =
      fmt::format("tensor '{}' is {} {}", tensor.name, tensor.type, to_string(tensor.shape));
  if (!bits) return subject + ", a size that overflows";
  if (!element_bits) return std::nullopt;
  if (*bits % 8 != 0) return subject + ", which is no whole number of bytes";
  if (*bits / 8 == std::ssize(tensor.bytes)) return std::nullopt;
  return fmt::format("{}, which takes {} bytes, but it has {}", subject, *bits / 8, tensor.bytes.size());
}

}  // namespace swell
