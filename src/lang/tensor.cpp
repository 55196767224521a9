#include "swell/tensor.h"

#include <algorithm>

#include "lang/operand.h"
#include "support/error.h"

namespace swell {
namespace {

using ir::Opcode;
using lang::TensorInfo;
using lang::Trace;

const At* given_index(const Trace& trace, const AccessOptions& options, int dim) {
  const auto found =
      std::ranges::find_if(options.at, [&](const At& at) { return at.dim.name() == trace.dim_name(dim); });
  return found == options.at.end() ? nullptr : &*found;
}

/// The coordinate of each of the tensor's dimensions.
std::vector<Expr> positions(Trace& trace, const TensorInfo& tensor, const AccessOptions& options,
                            const Location& location) {
  for (const At& at : options.at) {
    const auto dim =
        std::ranges::find_if(tensor.dims, [&](int own) { return trace.dim_name(own) == at.dim.name(); });
    if (dim == tensor.dims.end()) {
      fail_at(location, "an index is given for dimension {}, which tensor {} lacks", at.dim.name(),
              tensor.name);
    }
    if (given_index(trace, options, *dim) != &at)
      fail_at(location, "dimension {} is given two indices", at.dim.name());
  }
  std::vector<Expr> found;
  for (const int dim : tensor.dims) {
    if (const At* at = given_index(trace, options, dim)) {
      found.push_back(Internal::expr(trace, at->index, location));
    } else {
      const Expr origin = tensor.array == ir::kNoValue ? trace.window(dim, location).origin : 0;
      found.push_back(origin + trace.local_position(dim));
    }
  }
  return found;
}

ir::Op make_access(Trace& trace, Opcode code, ir::ValueId memory, int buffer, std::vector<Expr> indices,
                   const AccessOptions& options, const Location& location) {
  ir::Op op{.code = code, .operands = {memory}, .indices = std::move(indices), .location = location};
  op.attribute = ir::Access{.buffer = buffer,
                            .is_volatile = options.is_volatile,
                            .non_temporal = options.non_temporal,
                            .own_position = options.at.empty(),
                            .unchecked = options.unchecked,
                            .site = trace.unique_number()};
  if (options.mask) op.mask = lang::materialize(trace, {*options.mask, location}, Scalar::boolean);
  return op;
}

void guard_axis(ir::Op& op, std::size_t axis, const Expr& size) {
  if (op.indices[axis].range().low < 0) op.guards.push_back(op.indices[axis]);
  op.guards.push_back(size - 1 - op.indices[axis]);
}

/// An access to a tensor that is not encoded, bounded along each dimension.
ir::Op plain_access(Trace& trace, Opcode code, const TensorInfo& tensor, const AccessOptions& options,
                    const Location& location) {
  const bool shared = tensor.array != ir::kNoValue;
  const ir::Function& function = trace.function();
  const int buffer = shared ? ir::kSharedMemory : function.arguments[tensor.argument].buffers.front();
  ir::Op op = make_access(trace, code, shared ? tensor.array : function.buffers[buffer].value, buffer,
                          positions(trace, tensor, options, location), options, location);
  for (std::size_t axis = 0; axis < tensor.dims.size(); ++axis) {
    const bool given = given_index(trace, options, tensor.dims[axis]) != nullptr;
    if (!given && !shared && trace.window(tensor.dims[axis], location).shifts)
      op.get<ir::Access>().own_position = false;
    if (given ? options.unchecked : shared) continue;
    guard_axis(op, axis, shared ? tensor.shape[axis] : function.buffers[buffer].shape[axis]);
  }
  return op;
}

/// Turns off the elements that do not exist.
void guard_existence(Trace& trace, ir::Op& op, const std::vector<ir::Axis>& axes) {
  for (const ir::Axis& axis : axes) {
    const lang::Window window = trace.window(axis.dim, op.location);
    op.guards.push_back(window.end - 1 - window.origin - trace.local_position(axis.dim));
  }
}

Tile add_load(Trace& trace, ir::Op load) {
  // The indices come first, so that the tile's axes are in the order of the memory's.
  ir::Type type{trace.type(load.operands.front()).element, trace.axes_used({.indices = load.indices})};
  for (const ir::Axis& axis : trace.axes_used(load)) {
    if (!type.has_dim(axis.dim)) type.axes.push_back(axis);
  }
  return Internal::tile(trace, trace.add(std::move(load), type));
}

Tile read_encoded(Trace& trace, const TensorInfo& tensor, const AccessOptions& options,
                  const Location& location) {
  const std::vector<int> buffers = trace.function().arguments[tensor.argument].buffers;
  const PartReader read_part = [&](int part, const std::vector<Index>& indices) {
    if (part < 0 || static_cast<std::size_t>(part) >= buffers.size()) {
      fail_at(location, "encoding {} reads part {}, and has {}", tensor.encoding->name, part, buffers.size());
    }
    const ir::Buffer buffer = trace.function().buffers[buffers[part]];
    if (indices.size() != buffer.shape.size()) {
      fail_at(location, "encoding {} reads {} with {} indices, and it has {} axes", tensor.encoding->name,
              buffer.name, indices.size(), buffer.shape.size());
    }
    ir::Op load = make_access(trace, Opcode::load, buffer.value, buffers[part], {}, options, location);
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      load.indices.push_back(Internal::expr(trace, indices[axis], location));
      guard_axis(load, axis, buffer.shape[axis]);
    }
    return add_load(trace, std::move(load));
  };
  std::vector<Index> coordinates;
  for (const Expr& position : positions(trace, tensor, options, location)) {
    coordinates.push_back(Internal::index(position, trace.id()));
  }
  return tensor.encoding->decode(read_part, coordinates);
}

ir::Op make_update(Trace& trace, Opcode code, const Tensor& target, const Tile& tile,
                   const AccessOptions& options, const Location& location) {
  const TensorInfo tensor = Internal::info(trace, target, location);
  const ir::Function& function = trace.function();
  if (tensor.array == ir::kNoValue &&
      !function.buffers[function.arguments[tensor.argument].buffers.front()].written) {
    fail_at(location, "tensor {} is an input; declare it as an output to write it", tensor.name);
  }
  const ir::ValueId value = Internal::value(trace, tile, location);
  for (const int dim : tensor.dims) {
    if (given_index(trace, options, dim) == nullptr && !trace.type(value).has_dim(dim)) {
      fail_at(location,
              "dimension {} of tensor {} has no index: the value lacks it; broadcast the value, or use `at`",
              trace.dim_name(dim), tensor.name);
    }
  }
  ir::Op op = plain_access(trace, code, tensor, options, location);
  const Scalar element = trace.type(op.operands.front()).element;
  if (tile.type() != element) {
    fail_at(location, "tensor {} holds {} and the value is {}; cast it", tensor.name, to_string(element),
            to_string(tile.type()));
  }
  // The dimensions of the innermost index come last, so that neighbouring threads write neighbouring
  // elements.
  ir::Type addressed;
  for (const Expr& index : op.indices) {
    std::vector<ir::Axis> own = trace.axes_used({.indices = {index}});
    std::erase_if(addressed.axes, [&](const ir::Axis& axis) { return std::ranges::count(own, axis) != 0; });
    // Within one index they keep the value's order.
    const std::vector<ir::Axis>& order = trace.type(value).axes;
    std::ranges::stable_sort(
        own, {}, [&](const ir::Axis& axis) { return std::ranges::find(order, axis) - order.begin(); });
    addressed.axes.insert(addressed.axes.end(), own.begin(), own.end());
  }
  op.operands.push_back(value);
  std::vector<ir::Axis> axes;
  for (const ir::Axis& axis : trace.axes_used(op)) {
    if (addressed.has_dim(axis.dim)) continue;
    if (code == Opcode::store) {
      fail_at(location,
              "the value or mask has dimension {}, which tensor {} lacks, so its elements would overwrite "
              "each other; reduce it first",
              trace.dim_name(axis.dim), tensor.name);
    }
    axes.push_back(axis);
    op.get<ir::Access>().own_position = false;
  }
  axes.insert(axes.end(), addressed.axes.begin(), addressed.axes.end());
  op.operands.back() = lang::with_axes(trace, value, axes, location);
  guard_existence(trace, op, axes);
  return op;
}

Tile atomic(std::string_view name, ir::Update update, const std::vector<Scalar>& types, const Tensor& tensor,
            Tile value, const AccessOptions& options, const Location& location) {
  Trace& trace = Trace::current(location);
  if (value.type() == f32 && (update == ir::Update::minimum || update == ir::Update::maximum)) {
    // The NaN at that end of the order.
    const Tile nan = bitcast(full(u32, {}, update == ir::Update::minimum ? 0xFFFFFFFF : 0x7FFFFFFF), f32);
    value = select(Operand(value, location) != value, nan, value);
  }
  ir::Op op = make_update(trace, Opcode::atomic_add, tensor, value, options, location);
  if (std::ranges::find(types, value.type()) == types.end()) {
    std::string names;
    for (const Scalar& type : types)
      names += fmt::format("{}{}",
                           names.empty()            ? ""
                           : &type == &types.back() ? " or "
                                                    : ", ",
                           to_string(type));
    fail_at(location, "{} takes {}, not {}", name, names, to_string(value.type()));
  }
  op.get<ir::Access>().update = update;
  const ir::Type type = trace.type(op.operands.back());
  return Internal::tile(trace, trace.add(std::move(op), type));
}

}  // namespace

Tile read(const Tensor& tensor, const AccessOptions& options, Location location) {
  Trace& trace = Trace::current(location);
  const TensorInfo info = Internal::info(trace, tensor, location);
  if (info.encoding) return read_encoded(trace, info, options, location);
  ir::Op load = plain_access(trace, Opcode::load, info, options, location);
  // Only for the elements that exist does the author promise anything, write a shared tensor, or keep away
  // from what other workgroups write.
  const ir::Access& access = load.get<ir::Access>();
  if (options.unchecked || info.array != ir::kNoValue ||
      (!access.own_position && trace.function().buffers[access.buffer].written))
    guard_existence(trace, load, trace.axes_used(load));
  return add_load(trace, std::move(load));
}

void write(const Tensor& tensor, const Tile& value, const AccessOptions& options, Location location) {
  Trace& trace = Trace::current(location);
  trace.add(make_update(trace, Opcode::store, tensor, value, options, location));
}

Tile atomic_add(const Tensor& tensor, const Tile& value, const AccessOptions& options, Location location) {
  return atomic("atomic_add", ir::Update::add, {i32, u32, f32, f16, bf16}, tensor, value, options, location);
}

Tile atomic_min(const Tensor& tensor, const Tile& value, const AccessOptions& options, Location location) {
  return atomic("atomic_min", ir::Update::minimum, {i32, u32, f32}, tensor, value, options, location);
}

Tile atomic_max(const Tensor& tensor, const Tile& value, const AccessOptions& options, Location location) {
  return atomic("atomic_max", ir::Update::maximum, {i32, u32, f32}, tensor, value, options, location);
}

Tile atomic_and(const Tensor& tensor, const Tile& value, const AccessOptions& options, Location location) {
  return atomic("atomic_and", ir::Update::bit_and, {i32, u32}, tensor, value, options, location);
}

Tile atomic_or(const Tensor& tensor, const Tile& value, const AccessOptions& options, Location location) {
  return atomic("atomic_or", ir::Update::bit_or, {i32, u32}, tensor, value, options, location);
}

Tile atomic_xor(const Tensor& tensor, const Tile& value, const AccessOptions& options, Location location) {
  return atomic("atomic_xor", ir::Update::bit_xor, {i32, u32}, tensor, value, options, location);
}

Tile atomic_exchange(const Tensor& tensor, const Tile& value, const AccessOptions& options,
                     Location location) {
  return atomic("atomic_exchange", ir::Update::exchange, {i32, u32, f32}, tensor, value, options, location);
}

}  // namespace swell
