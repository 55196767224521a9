#include "compare.h"

#include <cstring>
#include <deque>

#include "common/numbers.h"

namespace swell::test {
namespace {

/// NaN in most float types, so that a read past a row's end shows even if it is multiplied by zero.
constexpr int kPoison = 0xFF;
constexpr std::int64_t kMarginBytes = 256;

/// Copies dense elements into a view, from `axis` on, and gives the first that is left.
const std::byte* scatter(const std::byte* from, const ArrayView& view, std::byte* to, std::size_t axis = 0) {
  const int bytes = byte_size(view.type);
  if (axis == view.shape.size() || (axis + 1 == view.shape.size() && view.strides[axis] == 1)) {
    const std::int64_t run = bytes * (axis == view.shape.size() ? 1 : view.shape[axis]);
    std::memcpy(to, from, run);
    return from + run;
  }
  for (std::int64_t i = 0; i < view.shape[axis]; ++i)
    from = scatter(from, view, to + i * view.strides[axis] * bytes, axis + 1);
  return from;
}

/// An array inside a buffer that is otherwise poison.
struct Placed {
  Placed(const Array& array, const Placement& placement) {
    std::int64_t last = placement.offset;
    for (std::size_t axis = 0; axis < array.shape().size(); ++axis)
      last += std::max<std::int64_t>(array.shape()[axis] - 1, 0) * placement.strides[axis];
    const int bytes = byte_size(array.type());
    buffer = Array(u8, {(last + 1) * bytes + 2 * kMarginBytes});
    std::memset(buffer.bytes().data(), kPoison, buffer.size());
    std::byte* start = buffer.bytes().data() + kMarginBytes + placement.offset * bytes;
    view = {start, array.type(), array.shape(), placement.strides};
    if (array.size() > 0) scatter(array.bytes().data(), view, start);
  }

  Array buffer;
  ArrayView view;
};

/// One array of a trial, as the device and as `cpu` get it.
struct Pair {
  std::string name;
  Placement placement;
  Placed placed;
  Array dense;
};

Verdict fault(const std::string& message) { return {Verdict::Kind::fault, message}; }

}  // namespace

Verdict compare_with_cpu(const Trial& trial, const Device& device) {
  std::deque<Pair> pairs;
  Arguments placed, dense;
  for (const auto& [name, tensor] : trial.tensors) {
    std::vector<ArrayView> placed_parts, dense_parts;
    for (std::size_t i = 0; i < tensor.parts.size(); ++i) {
      Pair& pair =
          pairs.emplace_back(Pair{name, tensor.placements[i], {tensor.parts[i], tensor.placements[i]}});
      // Under a stride of 0, these are no longer the tensor's first contents.
      pair.dense = Array(pair.placed.view);
      placed_parts.push_back(pair.placed.view);
      dense_parts.push_back(pair.dense.view());
    }
    placed.emplace(name, TensorView(tensor.shape, placed_parts, tensor.packing));
    dense.emplace(name, TensorView(tensor.shape, dense_parts, tensor.packing));
  }

  std::function<void()> run;
  try {
    run = trial.prepare(device, placed, false);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::bad_input || !trial.may_refuse) throw;
    return {Verdict::Kind::refused, error.what()};
  }
  trial.prepare(Device::open("cpu"), dense, true)();
  run();

  for (const Pair& pair : pairs) {
    const Array actual(pair.placed.view);
    if (const testing::AssertionResult same = same_bits(actual, pair.dense); !same)
      return fault("the results differ from cpu's in '" + pair.name + "': " + same.message());
    if (Placed(actual, pair.placement).buffer != pair.placed.buffer)
      return fault("bytes have changed around '" + pair.name + "'");
  }
  return {};
}

}  // namespace swell::test
