// The device `cpu`: tile IR, one workgroup at a time on each core.
#include <algorithm>
#include <map>

#include "ir/evaluate.h"
#include "sim/arithmetic.h"
#include "sim/cpu/access.h"
#include "sim/cpu/product.h"
#include "sim/launch.h"
#include "support/error.h"
#include "support/sizes.h"
#include "support/threads.h"

namespace swell::sim {
namespace {

using ir::Opcode;

/// By dimension: the number of a tile, or how many there are. Only the grid's dimensions are present.
using GridPoint = std::map<int, std::int64_t>;

std::string name_of(const ir::Function& function, const GridPoint& tile) {
  std::string place;
  for (const auto& [dim, number] : tile) {
    place += fmt::format("{} tile {} of {}", place.empty() ? " with" : " and", number,
                         function.dimensions[dim].name);
  }
  return "the workgroup" + place;
}

std::int64_t bytes_of(const ir::Type& type) { return type.elements() * byte_size(type.element); }

class Workgroup {
 public:
  Workgroup(const Program& program, GridPoint tile)
      : function_(program.function),
        tile_(std::move(tile)),
        interpreter_(program, name_of(function_, tile_)) {
    for (std::size_t i = 0; i < function_.buffers.size(); ++i) {
      const ir::Buffer& buffer = function_.buffers[i];
      arrays_[buffer.value] = {fmt::format("'{}'", buffer.name), program.launch.buffers[i]};
    }
  }

  void run() {
    while (const ir::Op* op = interpreter_.next()) execute(*op);
  }

 private:
  void execute(const ir::Op& op) {
    switch (op.code) {
      case Opcode::iota: iota(op); break;
      case Opcode::tile_index: tile_index(op); break;
      case Opcode::reduce: reduce(op); break;
      case Opcode::mma: mma(op); break;
      case Opcode::allocate:
        add_shared_array(op, std::make_shared<SharedMemory>(bytes_of(function_.type(op.result()))), 0);
        break;
      case Opcode::view: view(op); break;
      case Opcode::load:
      case Opcode::store:
      case Opcode::atomic_add: cpu::access(function_, interpreter_, op, array(op.operands.front())); break;
      default: internal_error(fmt::format("`cpu` cannot execute {}", describe(op)));
    }
  }

  const cpu::Array& array(ir::ValueId id) const {
    ensure(arrays_.contains(id), "an operand is not an array");
    return arrays_.at(id);
  }

  void iota(const ir::Op& op) {
    const ir::Type& type = function_.type(op.result());
    auto positions = std::make_shared<Elements>(type.element, type.axes);
    for (std::int64_t i = 0; i < positions->size(); ++i) positions->set_bits(i, i);
    interpreter_.define(positions);
  }

  void tile_index(const ir::Op& op) {
    const int dim = op.get<ir::Along>().dim;
    ensure(tile_.contains(dim), "tile_index names a dimension that is not on the grid");
    interpreter_.define(cast(integer(tile_.at(dim)), function_.type(op.result()).element));
  }

  std::int64_t count_along(const ir::Op& op, const ir::Axis& axis) const {
    return std::clamp<std::int64_t>(interpreter_.uniform_index(op.indices.at(0), "a count"), 0, axis.extent);
  }

  void reduce(const ir::Op& op) {
    const auto [dim, combine] = op.get<ir::Reduce>();
    const ir::Type& type = function_.type(op.result());
    const ir::Axis reduced{dim, function_.type(op.operands.front()).extent(dim)};
    Axes axes = type.axes;
    axes.insert(axes.begin(), reduced);
    const Value value = expand(interpreter_.get(op.operands.front()), axes);
    Value total = scalar(type.element, ir::identity_of(combine, type.element));
    for (std::int64_t i = 0, count = count_along(op, reduced); i < count; ++i) {
      total = apply(combine, type.element, {total, slice(*value, i)}, type.axes);
    }
    interpreter_.define(total);
  }

  void mma(const ir::Op& op) {
    const int dim = op.get<ir::Product>().dim;
    const ir::Axis summed{dim, function_.type(op.operands.front()).extent(dim)};
    const Axes& axes = function_.type(op.result()).axes;
    const Slot &a = interpreter_.slot(op.operands[0]), &b = interpreter_.slot(op.operands[1]);
    Value sum = cpu::sum_products(a.value, b.value, summed, count_along(op, summed), axes);
    for (const Value& factor : {a.factor, b.factor}) {
      if (factor) sum = apply(Opcode::multiply, f32, {sum, factor}, axes);
    }
    interpreter_.define(apply(Opcode::add, sum->type(), {sum, interpreter_.get(op.operands[2])}, axes));
  }

  void view(const ir::Op& op) {
    const cpu::Array& parent = array(op.operands.front());
    const std::int64_t offset = interpreter_.uniform_index(op.indices.at(0), "a view's offset");
    const std::int64_t bytes = bytes_of(function_.type(op.result()));
    const std::int64_t available = bytes_of(function_.type(op.operands.front()));
    if (offset < 0 || offset + bytes > available) {
      fault_at(op.location, "in {}, a view of {} bytes at offset {} is outside {}, which has {} bytes",
               interpreter_.name(), bytes, offset, parent.name, available);
    }
    add_shared_array(op, parent.shared, parent.shared_offset_bytes + offset);
  }

  void add_shared_array(const ir::Op& op, std::shared_ptr<SharedMemory> memory, std::int64_t offset_bytes) {
    const ir::Value& value = function_.values[op.result()];
    ArrayView view{.type = value.type.element};
    std::int64_t stride = value.type.elements();
    for (const ir::Axis& axis : value.type.axes) {
      stride /= std::max<std::int64_t>(axis.extent, 1);
      view.shape.push_back(axis.extent);
      view.strides.push_back(stride);
    }
    const std::string name = value.name.empty() ? "a shared array" : fmt::format("'{}'", value.name);
    arrays_[op.result()] = {name, std::move(view), std::move(memory), offset_bytes};
  }

  const ir::Function& function_;
  GridPoint tile_;
  Interpreter interpreter_;
  std::map<ir::ValueId, cpu::Array> arrays_;
};

}  // namespace

void run_tiles(const ir::Function& function, const Launch& launch) {
  ensure(function.level == ir::Level::tile, "`cpu` was given something other than tile IR");
  const Program program(function, launch);
  GridPoint tiles;
  std::int64_t workgroups = 1;
  for (int dim = 0; dim < std::ssize(function.dimensions); ++dim) {
    const ir::Dimension& dimension = function.dimensions[dim];
    if (!dimension.on_grid) continue;
    ensure(dimension.tile > 0, "a dimension on the grid has no tile size");
    tiles[dim] = ceil_div(program.evaluate(dimension.size), dimension.tile);
    if (__builtin_mul_overflow(workgroups, tiles[dim], &workgroups))
      fail("the grid has more than 2^63 tiles");
  }
  parallel_for(workgroups, [&](std::int64_t number) {
    GridPoint tile;
    for (const auto& [dim, count] : tiles) {
      tile[dim] = number % count;
      number /= count;
    }
    Workgroup(program, std::move(tile)).run();
  });
}

}  // namespace swell::sim
