#include "passes/specialize.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/balance_tiles.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/sizes.h"
#include "swell/array.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::Parameter;

constexpr std::int64_t kMaxSize = index::kInt32Range.high, kMaxWholeTile = 65536;
constexpr std::int64_t kMaxStride = std::int64_t{1} << 36, kMaxAddress = std::int64_t{1} << 57;

void check_dimension_names(const ir::Function& function, const lang::Directives& schedule,
                           const Facts& facts) {
  const auto check = [&](const std::string& name, const Location& location) {
    if (std::ranges::find(function.dimensions, name, &ir::Dimension::name) != function.dimensions.end())
      return;
    std::string known;
    for (const ir::Dimension& dimension : function.dimensions)
      known += (known.empty() ? "" : ", ") + dimension.name;
    fail_at(location, "kernel {} has no dimension {}; it has {}", function.name, name, known);
  };
  for (const lang::PerDim* numbers :
       {&schedule.tile, &schedule.waves, &schedule.divisors, &schedule.cut, &schedule.divide,
        &schedule.cluster, &schedule.bands, &schedule.split, &schedule.unroll, &schedule.mirror}) {
    for (const auto& [name, directive] : *numbers) check(name, directive.location);
  }
  if (schedule.balance) check(schedule.balance->value.dim, schedule.balance->location);
  for (const auto& [name, size] : facts.sizes) check(name, {});
}

/// Adds a parameter, and gives the size or stride that it stands for.
Expr add_parameter(ir::Function& function, Parameter parameter, std::int64_t most) {
  const index::Range range{0, std::max<std::int64_t>(1, most / parameter.divisor)};
  parameter.value = function.add_value({ir::integer_type_for(range)}, range);
  function.parameters.push_back(parameter);
  return function.symbol(parameter.value) * parameter.divisor;
}

void set_size(ir::Function& function, const Parameter& traced, const lang::Directives& schedule,
              const Facts& facts) {
  ir::Dimension& dimension = function.dimensions[traced.subject];
  const std::int64_t assumed = lang::number_for(schedule.divisors, dimension.name, 1);
  const auto known = facts.sizes.find(dimension.name);
  if (known == facts.sizes.end()) {
    const bool given = std::ranges::any_of(function.arguments, [&](const ir::Argument& argument) {
      return std::ranges::find(argument.dims, traced.subject) != argument.dims.end();
    });
    if (!given) fail("no tensor has dimension {}, so its size must be given at compile time", dimension.name);
    dimension.size = add_parameter(
        function, {.subject = traced.subject, .divisor = std::lcm(assumed, traced.divisor)}, kMaxSize);
    return;
  }
  const std::int64_t size = known->second;
  if (size < 0 || size > kMaxSize)
    fail("{} is {}; a size must be from 0 to {}", dimension.name, size, kMaxSize);
  if (size % traced.divisor != 0) {
    fail("{} is {}, and the tensors' formats need a multiple of {}", dimension.name, size, traced.divisor);
  }
  if (size % assumed != 0) {
    fail_at(schedule.divisors.at(dimension.name).location,
            "{0} is {1}, which breaks the assumption {0} % {2} == 0", dimension.name, size, assumed);
  }
  dimension.size = size;
}

std::int64_t tile_of(const ir::Function& function, int dim) {
  const ir::Dimension& dimension = function.dimensions[dim];
  if (dimension.tile == 0) {
    fail(
        "dimension {} has no tile size: set one with Schedule::tile, or give its size, up to {}, at compile "
        "time",
        dimension.name, kMaxWholeTile);
  }
  return dimension.tile;
}

void set_strides(ir::Function& function, int number, const BufferFacts& facts) {
  ir::Buffer& buffer = function.buffers[number];
  const int element_bytes = byte_size(buffer.element);
  const auto rank = static_cast<int>(buffer.shape.size());
  if (facts.alignment_bytes < element_bytes ||
      !std::has_single_bit(static_cast<unsigned>(facts.alignment_bytes)) ||
      (!facts.dense && facts.unit_axis >= rank)) {
    fail("{} has {} axes of {}-byte elements, so it cannot have alignment {} and unit axis {}", buffer.name,
         rank, element_bytes, facts.alignment_bytes, facts.unit_axis);
  }
  buffer.alignment_bytes = facts.alignment_bytes;
  function.parameters.push_back({Parameter::Kind::address,
                                 function.add_value({Scalar::i64}, {0, kMaxAddress}, facts.alignment_bytes),
                                 number});
  buffer.strides.assign(rank, 1);
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (facts.dense) {
      if (axis + 1 < rank) buffer.strides[axis] = buffer.strides[axis + 1] * buffer.shape[axis + 1];
    } else if (axis != facts.unit_axis) {
      buffer.strides[axis] = add_parameter(
          function,
          {Parameter::Kind::stride, ir::kNoValue, number, axis, facts.alignment_bytes / element_bytes},
          kMaxStride);
    }
  }
  double least_bytes = element_bytes;
  for (const Expr& size : buffer.shape) least_bytes *= static_cast<double>(size.as_constant().value_or(1));
  buffer.small = facts.small && (!facts.dense || least_bytes < ir::kSmallBufferBytes);
}

void check_tile_size(const ir::Function& function, const ir::Op& op) {
  for (const ir::ValueId result : op.results) {
    Shape extents;
    for (const ir::Axis& axis : function.type(result).axes) extents.push_back(axis.extent);
    if (checked_volume(extents).value_or(kMaxAddress) <= limits::kTileElements) continue;
    fail_at(op.location, "a tile of {} has more than {} elements; set smaller sizes with Schedule::tile",
            to_string(extents), limits::kTileElements);
  }
}

/// Gives the symbols that depend on tile sizes their true ranges, and rewrites every expression with them.
void specialize_op(ir::Function& function, ir::Op& op, ir::Mapping& mapping,
                   const lang::Directives& schedule) {
  check_tile_size(function, op);
  mapping.apply(op);
  const auto renew = [&](index::Range range) {
    const ir::ValueId fresh = function.add_value(function.type(op.result()), range);
    mapping.set(op.result(), fresh);
    op.results = {fresh};
  };
  if (op.code == Opcode::tile_size) {
    const int dim = op.get<ir::Along>().dim;
    const bool is_balanced = function.balance && function.balance->dim == dim;
    mapping.set_symbol(op.result(), is_balanced ? function.balance->share : tile_of(function, dim));
  } else if (op.code == Opcode::iota) {
    renew({0, tile_of(function, op.get<ir::Along>().dim) - 1});
  } else if (op.code == Opcode::tile_index) {
    const int dim = op.get<ir::Along>().dim;
    const std::int64_t cluster = lang::number_for(schedule.cluster, function.dimensions[dim].name, 1);
    const Expr tiles =
        index::ceil_div(function.dimensions[dim].size, tile_of(function, dim) * cluster) * cluster;
    op.get<ir::Along>().cluster = cluster;
    renew({0, tiles.range().high - 1});
  } else if (op.code == Opcode::loop) {
    const Expr begin = op.indices[0];
    const std::int64_t step = op.indices[2].constant();
    const Expr length = op.indices[1] - begin, steps = index::ceil_div(length, step);
    ir::ValueId& counter = op.regions.front().arguments.front();
    const ir::ValueId fresh = ir::add_counter(function, 0, steps);
    mapping.set_symbol(counter, begin + function.symbol(fresh) * step);
    counter = fresh;
    op.indices = {0, steps, 1};
    if (length % step != 0) op.indices.push_back(length);
  }
}

}  // namespace

void specialize(ir::Function& function, const lang::Directives& schedule, const Facts& facts) {
  check_dimension_names(function, schedule, facts);
  ir::Mapping mapping(function);
  for (const Parameter& traced : std::exchange(function.parameters, {})) {
    set_size(function, traced, schedule, facts);
    ir::Dimension& dimension = function.dimensions[traced.subject];
    mapping.set_symbol(traced.value, dimension.size);
    const std::int64_t whole = std::max<std::int64_t>(1, dimension.size.as_constant().value_or(kMaxSize));
    dimension.tile = lang::number_for(schedule.tile, dimension.name, whole <= kMaxWholeTile ? whole : 0);
  }
  for (std::size_t number = 0; number < function.buffers.size(); ++number) {
    ir::Buffer& buffer = function.buffers[number];
    for (Expr& size : buffer.shape) size = mapping(size);
    const auto given = facts.buffers.find(buffer.name);
    set_strides(function, static_cast<int>(number),
                given == facts.buffers.end() ? BufferFacts{} : given->second);
  }
  for (ir::Value& value : function.values) {
    for (ir::Axis& axis : value.type.axes) axis.extent = tile_of(function, axis.dim);
  }
  // Reports name the tiles by their usual places.
  if (schedule.balance && function.probes.empty() && !facts.check_bounds) plan_balance(function, schedule);
  ir::walk(function.body, [&](ir::Op& op) { specialize_op(function, op, mapping, schedule); });
  std::erase_if(function.body.ops, [](const ir::Op& op) { return op.code == Opcode::tile_size; });
  if (function.balance) guard_shares(function);
}

}  // namespace swell::passes
