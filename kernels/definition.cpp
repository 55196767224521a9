// What definitions work with: calls, plans and views.

#include <algorithm>
#include <numeric>

#include "planning.h"

namespace swell::kernels {
namespace {

constexpr std::int64_t kTemporaryAlignmentBytes = 256;

std::int64_t volume(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

}  // namespace

const ArrayView& Call::array(const std::string& name, const std::vector<Scalar>& types,
                             std::optional<int> rank) const {
  const TensorView& tensor = tensors.at(name);
  const ArrayView& array = tensor.parts[0];
  if (tensor.packing || std::ranges::find(types, array.type) == types.end()) {
    std::string choices;
    for (const Scalar type : types)
      choices += fmt::format("{}{}", choices.empty() ? "" : " or ", to_string(type));
    refuse("'{}' must be a plain array of {}, but is {}{}; convert it", name, choices,
           tensor.packing ? "packed " : "",
           tensor.packing ? to_string(tensor.packing->format) : to_string(array.type));
  }
  if (rank && std::ssize(array.shape) != *rank)
    refuse("'{}' must have {} axes, but has the shape {}", name, *rank, to_string(array.shape));
  return array;
}

void Call::require_shape(const std::string& name, const Shape& shape) const {
  if (tensors.at(name).shape != shape)
    refuse("'{}' has the shape {}, but here it must be {}", name, to_string(tensors.at(name).shape),
           to_string(shape));
}

std::vector<Dim> Call::dynamic(const std::vector<Dim>& dims) const {
  std::vector<Dim> kept = dims;
  std::erase_if(kept, [&](const Dim& dim) { return std::ranges::count(dynamic_sizes, dim.name()) == 0; });
  return kept;
}

void Plan::launch(const Kernel& kernel, const Schedule& schedule, const Arguments& tensors,
                  const JitOptions& options) {
  launches_.push_back({kernel, schedule, tensors, options});
}

ArrayView Plan::temporary(Scalar type, const Shape& shape) {
  ArrayView array = tensor_like(type, shape).parts[0];
  array.data = static_cast<std::byte*>(stand_in(0)) + temporary_bytes_;
  array.strides = strides_of(array);
  temporary_bytes_ += (span_bytes(array) + kTemporaryAlignmentBytes - 1) & -kTemporaryAlignmentBytes;
  return array;
}

TensorView Plan::temporary(const Packing& packing, const Shape& shape) {
  TensorView tensor = tensor_like(packing, shape);
  for (ArrayView& part : tensor.parts) part = temporary(part.type, part.shape);
  return tensor;
}

void Plan::zero(const ArrayView& array) {
  const bool is_dense = strides_of(array) == strides_of({nullptr, array.type, array.shape});
  ArrayView view = is_dense ? ArrayView{array.data, array.type, {volume(array.shape)}} : array;
  if (byte_size(view.type) == 1) view.type = u8;
  std::vector<Dim> dims;
  Schedule schedule;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis)
    schedule.tile({{dims.emplace_back(fmt::format("I{}", axis)), axis + 1 == view.shape.size() ? 2048 : 1}});
  KernelBuilder kernel("zero");
  write(kernel.output("zeros", view.type, dims), zeros(view.type, dims));
  launch(kernel.finish(), schedule, {{"zeros", view}}, {.dynamic = dims});
}

Shape strides_of(const ArrayView& array) {
  if (!array.strides.empty()) return array.strides;
  Shape strides(array.shape.size());
  std::exclusive_scan(array.shape.rbegin(), array.shape.rend(), strides.rbegin(), std::int64_t{1},
                      std::multiplies());
  return strides;
}

std::int64_t span_bytes(const ArrayView& array) {
  if (volume(array.shape) == 0) return 0;
  const Shape strides = strides_of(array);
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) last += (array.shape[axis] - 1) * strides[axis];
  return (last + 1) * byte_size(array.type);
}

ArrayView reshaped(const ArrayView& array, const Shape& shape, const std::string& name) {
  if (volume(shape) != volume(array.shape))
    refuse("'{}' of shape {} cannot be taken as {}", name, to_string(array.shape), to_string(shape));
  ArrayView result{array.data, array.type, shape};
  result.strides = strides_of(result);
  if (volume(shape) == 0) return result;
  // From the innermost axis out: `left` elements of an evenly spaced run are yet to be dealt, `step` apart.
  const Shape strides = strides_of(array);
  std::size_t from = strides.size();
  std::int64_t left = 1, step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (left % shape[axis] != 0) {
      if (array.shape[--from] == 1) continue;
      if (left == 1) step = strides[from];
      if (strides[from] != step * left) {
        refuse("'{}' of shape {} has the strides {}, and so cannot be taken as {}; make it contiguous", name,
               to_string(array.shape), to_string(strides), to_string(shape));
      }
      left *= array.shape[from];
    }
    result.strides[axis] = step;
    step *= shape[axis];
    left /= shape[axis];
  }
  return result;
}

TensorView as_matrix(const TensorView& tensor, const std::string& name) {
  if (tensor.shape.empty()) refuse("'{}' must have at least one axis", name);
  const Shape shape = {volume({tensor.shape.begin(), tensor.shape.end() - 1}), tensor.shape.back()};
  return tensor.packing ? TensorView(shape, tensor.parts, tensor.packing)
                        : reshaped(tensor.parts[0], shape, name);
}

ArrayView narrowed(const ArrayView& array, int axis, std::int64_t begin, std::int64_t length) {
  if (begin < 0 || length < 0 || begin + length > array.shape.at(axis))
    throw Error(Error::Kind::internal, "a plan cuts a view outside its array");
  ArrayView result{array.data, array.type, array.shape, strides_of(array)};
  result.data = static_cast<std::byte*>(array.data) + begin * result.strides[axis] * byte_size(array.type);
  result.shape[axis] = length;
  return result;
}

}  // namespace swell::kernels
