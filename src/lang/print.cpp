#include "swell/print.h"

#include "lang/operand.h"
#include "support/error.h"

namespace swell {

void print(const std::string& label, const Operand& value, const PrintOptions& options, Location location) {
  constexpr std::int64_t kMostCapacity = 1 << 24;
  lang::Trace& trace = lang::Trace::current(location);
  if (options.capacity < 0 || options.capacity > kMostCapacity) {
    fail_at(location, "the capacity of print '{}' is {}; give 1 to {}, or 0 for the default", label,
            options.capacity, kMostCapacity);
  }
  const ir::ValueId tile = std::holds_alternative<Index>(Internal::content(value))
                               ? lang::materialize(trace, value, Scalar::i64)
                               : lang::materialize(trace, value);
  std::vector<ir::Probe>& probes = trace.function().probes;
  const ir::Probe probe{.label = label,
                        .location = location,
                        .element = trace.type(tile).element,
                        .capacity = options.capacity,
                        .axes = trace.type(tile).axes,
                        .origins = trace.walked_dims()};
  ir::Op op{.code = ir::Opcode::record,
            .operands = {tile},
            .attribute = ir::Bits{probes.size()},
            .location = location};
  for (const ir::Axis& axis : probe.axes) {
    const lang::Window window = trace.window(axis.dim, location);
    op.indices.push_back(index::min(window.end - window.origin, trace.tile_size(axis.dim)));
  }
  for (const int dim : probe.origins) op.indices.push_back(trace.window(dim, location).origin);
  trace.add(std::move(op));
  probes.push_back(probe);
}

}  // namespace swell
