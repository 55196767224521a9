#include "formats/views.h"

#include <bit>

#include "formats/numbers.h"
#include "support/error.h"
#include "support/sizes.h"
#include "support/threads.h"

namespace swell {
namespace {

static_assert(std::endian::native == std::endian::little, "files and GPUs are little-endian");

constexpr std::int64_t kElementsPerTask = 1 << 16;

std::vector<std::int64_t> dense_strides(const Shape& shape) {
  std::vector<std::int64_t> strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

/// Copies the elements under `axis` and returns the end of what it wrote.
std::byte* copy_axis(const ArrayView& view, std::size_t axis, const std::byte* source,
                     std::byte* destination) {
  const std::int64_t element_bytes = byte_size(view.type);
  const bool is_run = axis + 1 == view.shape.size() && view.strides[axis] == 1;
  if (is_run || axis == view.shape.size()) {
    const std::int64_t bytes = is_run ? view.shape[axis] * element_bytes : element_bytes;
    std::memcpy(destination, source, bytes);
    return destination + bytes;
  }
  for (std::int64_t i = 0; i < view.shape[axis]; ++i) {
    destination = copy_axis(view, axis + 1, source + i * view.strides[axis] * element_bytes, destination);
  }
  return destination;
}

}  // namespace

std::int64_t dense_byte_size(Scalar type, const Shape& shape) {
  const auto bytes = checked_volume(shape, byte_size(type));
  if (!bytes) {
    fail("no array can be {} {}: a size is negative, or its bytes overflow 63 bits", to_string(type),
         to_string(shape));
  }
  return *bytes;
}

std::vector<std::int64_t> element_strides(const ArrayView& view) {
  dense_byte_size(view.type, view.shape);
  if (view.strides.empty()) return dense_strides(view.shape);
  if (view.strides.size() != view.shape.size()) {
    fail("a view of shape {} has {} strides; give one for each axis, or none", to_string(view.shape),
         view.strides.size());
  }
  return view.strides;
}

bool is_dense(const ArrayView& view) {
  const std::vector<std::int64_t> strides = element_strides(view);
  return strides == dense_strides(view.shape);
}

void copy_dense(const ArrayView& source, std::byte* destination) {
  const std::int64_t bytes = dense_byte_size(source.type, source.shape);
  if (bytes == 0) return;
  if (source.data == nullptr) fail("a view of shape {} has a null address", to_string(source.shape));
  if (is_dense(source)) {
    std::memcpy(destination, source.data, bytes);
  } else {
    copy_axis(source, 0, static_cast<const std::byte*>(source.data), destination);
  }
}

Array convert_floats(const ArrayView& source, Scalar type) {
  Array dense(source);
  if (source.type == type) return dense;
  Array result(type, source.shape);
  const int source_bytes = byte_size(source.type);
  const int result_bytes = byte_size(type);
  parallel_for_ranges(result.size(), kElementsPerTask, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &dense.bytes()[i * source_bytes], source_bytes);
      bits = encode_float(type, decode_number(source.type, bits));
      std::memcpy(&result.bytes()[i * result_bytes], &bits, result_bytes);
    }
  });
  return result;
}

}  // namespace swell
