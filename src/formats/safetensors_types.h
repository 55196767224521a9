#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "swell/safetensors.h"

namespace swell {

/// The type that holds two 4-bit floats in a byte. Its shape counts the floats.
inline constexpr std::string_view kStoredFp4 = "F4";

/// The file's spelling of a type, as "BF16".
std::string_view stored_type_name(Scalar type);

/// The Scalar with this spelling, if there is one.
std::optional<Scalar> scalar_of_stored_type(std::string_view name);

/// The bits in an element, or nothing for a type that we have not heard of.
std::optional<int> stored_type_bits(std::string_view name);

/// Why the tensor's bytes cannot be those of its type and shape, or nothing if they can.
std::optional<std::string> stored_size_mismatch(const StoredTensor& tensor);

}  // namespace swell
