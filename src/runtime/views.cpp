#include "runtime/views.h"

#include <algorithm>
#include <bit>

#include "formats/parts.h"
#include "formats/views.h"
#include "runtime/names.h"
#include "support/error.h"
#include "support/sizes.h"
#include "swell/operator.h"

namespace swell {

TensorView::TensorView(const ArrayView& array) : shape(array.shape), parts{array} {}

TensorView::TensorView(const Array& array) : TensorView(array.view()) {}

TensorView::TensorView(const PackedMatrix& matrix)
    : shape{matrix.rows(), matrix.columns()}, packing(matrix.packing()) {
  for (const PackedMatrix::Part& part : matrix.parts()) parts.push_back(part.array.view());
}

TensorView::TensorView(Shape sizes, std::vector<ArrayView> arrays, std::optional<Packing> stored_as)
    : shape(std::move(sizes)), parts(std::move(arrays)), packing(stored_as) {}

TensorView tensor_like(Scalar type, const Shape& shape) {
  dense_byte_size(type, shape);
  return ArrayView{nullptr, type, shape};
}

TensorView tensor_like(const Packing& packing, const Shape& shape) {
  if (shape.empty()) fail("a packed tensor needs at least one axis");
  const std::int64_t rows = dense_byte_size(u8, {shape.begin(), shape.end() - 1});
  TensorView tensor(shape, {}, packing);
  for (const PartSpec& part : part_specs(packing, rows, shape.back()))
    tensor.parts.push_back({nullptr, part.type, part.shape});
  return tensor;
}

namespace runtime {
namespace {

/// More than any machine's address space.
constexpr std::int64_t kSpanLimitBytes = std::int64_t{1} << 57;

/// The names of some of a function's buffers or dimensions.
template <class Named>
std::string names_of(const std::vector<Named>& all, const std::vector<int>& chosen) {
  std::string names;
  for (const int i : chosen) names += (names.empty() ? "" : ", ") + all[i].name;
  return names;
}

void check_stride(const std::string& name, const ArrayView& view, std::size_t axis) {
  const std::int64_t stride = view.strides[axis];
  if (stride < 0) {
    fail("'{}' has the negative stride {} along axis {}; pass a copy in ascending order", name, stride, axis);
  }
  if (stride >= kStrideLimit) {
    fail("'{}' has a stride of {} elements along axis {}, and strides must be below 2^36; pass a denser view",
         name, stride, axis);
  }
}

ArrayView checked_view(const ir::Buffer& buffer, ArrayView view) {
  const std::string& name = buffer.name;
  if (view.type != buffer.element) {
    fail("'{}' is {}, but the kernel takes {}", name, to_string(view.type), to_string(buffer.element));
  }
  if (view.shape.size() != buffer.shape.size()) {
    fail("'{}' has rank {} (shape {}), but the kernel takes rank {}", name, view.shape.size(),
         to_string(view.shape), buffer.shape.size());
  }
  view.strides = element_strides(view);
  const bool empty = is_empty(view);
  const int element_bytes = byte_size(view.type);
  std::int64_t span_bytes = 0;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (empty || view.shape[axis] == 1) {
      view.strides[axis] = 0;
      continue;
    }
    check_stride(name, view, axis);
    const auto reach = checked_multiply(view.strides[axis] * element_bytes, view.shape[axis] - 1);
    if (!reach || *reach > kSpanLimitBytes - span_bytes) {
      fail("'{}' of shape {} spans more than 2^57 bytes; check its strides", name, to_string(view.shape));
    }
    span_bytes += *reach;
  }
  if (empty) return view;
  if (view.data == nullptr) fail("'{}' of shape {} has a null address", name, to_string(view.shape));
  if (bytes_of(view).begin % element_bytes != 0) {
    fail("'{}' starts at {}, which is no multiple of its elements' {} bytes; pass an aligned copy", name,
         view.data, element_bytes);
  }
  return view;
}

void check_structure(const ir::Function& function, const ir::Argument& argument, const TensorView& tensor) {
  if (tensor.shape.size() != argument.dims.size()) {
    fail("'{}' has rank {} (shape {}), but the kernel takes rank {}: [{}]", argument.name,
         tensor.shape.size(), to_string(tensor.shape), argument.dims.size(),
         names_of(function.dimensions, argument.dims));
  }
  if (tensor.parts.size() != argument.buffers.size()) {
    fail("'{}' comes as {} array(s), but the kernel takes {}: {}; pack it as the kernel declares it",
         argument.name, tensor.parts.size(), argument.buffers.size(),
         names_of(function.buffers, argument.buffers));
  }
}

}  // namespace

bool is_empty(const ArrayView& view) { return std::ranges::find(view.shape, 0) != view.shape.end(); }

ByteRange bytes_of(const ArrayView& view) {
  const auto begin = std::bit_cast<std::int64_t>(view.data);
  if (is_empty(view)) return {begin, begin};
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis)
    last += (view.shape[axis] - 1) * view.strides[axis];
  return {begin, begin + (last + 1) * byte_size(view.type)};
}

Matched match_arguments(const ir::Function& function, const Arguments& arguments) {
  for (const auto& [name, tensor] : arguments) find_named(function.arguments, name, "tensor");
  Matched matched{std::vector<ArrayView>(function.buffers.size()),
                  std::vector<std::int64_t>(function.dimensions.size(), -1)};
  // A workspace is empty until a device lends it.
  for (std::size_t i = 0; i < function.buffers.size(); ++i)
    matched.buffers[i] = {.type = function.buffers[i].element, .shape = {0}, .strides = {1}};
  std::vector<std::string_view> size_sources(function.dimensions.size());
  for (const ir::Argument& argument : function.arguments) {
    if (!arguments.contains(argument.name)) {
      fail("the tensor '{}' is missing; the kernel '{}' takes it as [{}]", argument.name, function.name,
           names_of(function.dimensions, argument.dims));
    }
    const TensorView& tensor = arguments.at(argument.name);
    check_structure(function, argument, tensor);
    for (std::size_t axis = 0; axis < argument.dims.size(); ++axis) {
      const int dim = argument.dims[axis];
      const std::string& dim_name = function.dimensions[dim].name;
      const std::int64_t size = tensor.shape[axis];
      if (size < 0 || size > kMaxSize) {
        fail("{} is {} in '{}', and a size must be from 0 to {}", dim_name, size, argument.name, kMaxSize);
      }
      if (matched.sizes[dim] >= 0 && matched.sizes[dim] != size) {
        fail("{} is {} in '{}' but {} in '{}'; they must be equal", dim_name, matched.sizes[dim],
             size_sources[dim], size, argument.name);
      }
      matched.sizes[dim] = size;
      size_sources[dim] = argument.name;
    }
    for (std::size_t part = 0; part < argument.buffers.size(); ++part) {
      const int buffer = argument.buffers[part];
      matched.buffers[buffer] = checked_view(function.buffers[buffer], tensor.parts[part]);
    }
  }
  return matched;
}

}  // namespace runtime
}  // namespace swell
