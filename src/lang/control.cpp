#include "swell/control.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/print.h"
#include "lang/operand.h"
#include "support/error.h"

namespace swell {
namespace {

using lang::Trace;

Tiles tiles_of(Trace& trace, std::span<const ir::ValueId> values) {
  Tiles tiles;
  for (const ir::ValueId value : values) tiles.push_back(Internal::tile(trace, value));
  return tiles;
}

/// Ends the open region with `tiles`, which must match the results of `op`.
void close_region(Trace& trace, ir::Op& op, const Tiles& tiles) {
  if (tiles.size() != op.results.size()) {
    fail_at(op.location, "the body gives {} values where {} are expected", tiles.size(), op.results.size());
  }
  ir::Op yield{.code = ir::Opcode::yield, .location = op.location};
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    const ir::ValueId value = Internal::value(trace, tiles[i], op.location);
    const ir::Type given = trace.type(value), wanted = trace.type(op.results[i]);
    if (given.element != wanted.element || !std::ranges::is_permutation(given.axes, wanted.axes)) {
      fail_at(op.location, "value {} of the body is {} where {} is expected; cast or broadcast it", i,
              ir::to_string(trace.function(), given), ir::to_string(trace.function(), wanted));
    }
    yield.operands.push_back(lang::with_axes(trace, value, wanted.axes, op.location));
  }
  trace.add(std::move(yield));
  op.regions.push_back(trace.close());
}

Expr scalar_bound(Trace& trace, const Index& bound, const Location& location) {
  const Expr& expr = Internal::expr(trace, bound, location);
  const std::vector<ir::Axis> axes = trace.axes_used({.indices = {expr}});
  if (!axes.empty()) {
    fail_at(location, "a loop's bound varies along {}; read it with `at`, or reduce it to a scalar",
            trace.dim_name(axes.front().dim));
  }
  return expr;
}

Tiles add_loop(Trace& trace, int dim, const std::vector<Expr>& bounds, const Tiles& initial,
               const std::function<Tiles(const Index&, const Tiles&)>& body, const Location& location,
               bool is_conditional = false) {
  ir::Function& function = trace.function();
  ir::Op loop{
      .code = ir::Opcode::loop,
      .indices = bounds,
      .attribute = ir::Loop{.dim = dim, .identity = trace.unique_number(), .is_conditional = is_conditional},
      .location = location};
  std::vector<ir::ValueId> arguments = {ir::add_counter(function, bounds[0], bounds[1])};
  for (const Tile& tile : initial) {
    loop.operands.push_back(Internal::value(trace, tile, location));
    ir::Type type = trace.type(loop.operands.back());
    if (type.has_dim(dim)) {
      fail_at(location, "a loop over {0} cannot carry a tile along {0}; reduce it in the body",
              trace.dim_name(dim));
    }
    arguments.push_back(function.add_value(type));
    loop.results.push_back(function.add_value(std::move(type)));
  }
  const Expr counter = function.symbol(arguments.front());
  trace.open(arguments, dim, {counter, bounds[1], !bounds[0].is_constant()}, location);
  close_region(trace, loop,
               body(Internal::index(counter, trace.id()), tiles_of(trace, std::span(arguments).subspan(1))));
  Tiles results = tiles_of(trace, loop.results);
  trace.add(std::move(loop));
  return results;
}

}  // namespace

Tiles iterate(const Span& span, const Tiles& initial, const std::function<Tiles(const Tiles&)>& body,
              Location location) {
  Trace& trace = Trace::current(location);
  const int dim = trace.dim(span.dim);
  const Expr size = trace.function().dimensions[dim].size;
  const Expr begin = span.begin ? index::max(scalar_bound(trace, *span.begin, location), 0) : 0;
  const Expr end = span.end ? index::min(scalar_bound(trace, *span.end, location), size) : size;
  return add_loop(
      trace, dim, {begin, end, trace.tile_size(dim)}, initial,
      [&](const Index&, const Tiles& carried) { return body(carried); }, location);
}

Tile iterate(const Span& span, const Tile& initial, const std::function<Tile(const Tile&)>& body,
             Location location) {
  return iterate(
             span, Tiles{initial}, [&](const Tiles& carried) { return Tiles{body(carried.front())}; },
             location)
      .front();
}

void iterate(const Span& span, const std::function<void()>& body, Location location) {
  const auto step = [&](const Tiles& none) {
    body();
    return none;
  };
  iterate(span, Tiles{}, step, location);
}

Tiles repeat(const Index& begin, const Index& end, const Tiles& initial,
             const std::function<Tiles(const Index&, const Tiles&)>& body, Location location) {
  Trace& trace = Trace::current(location);
  return add_loop(trace, -1, {scalar_bound(trace, begin, location), scalar_bound(trace, end, location), 1},
                  initial, body, location);
}

Tiles repeat_while(const std::function<Tile(const Tiles&)>& condition, const Tiles& initial,
                   const std::function<Tiles(const Tiles&)>& body, Location location) {
  // More steps than a GPU takes in a day.
  constexpr std::int64_t kEndless = std::int64_t{1} << 48;
  Trace& trace = Trace::current(location);
  const auto with_condition = [&](Tiles values) {
    if (values.size() != initial.size())
      fail_at(location, "the body gives {} values where {} are expected", values.size(), initial.size());
    values.insert(values.begin(), condition(values));
    if (const ir::Type& type = trace.type(Internal::value(trace, values.front(), location));
        type != ir::Type{Scalar::boolean}) {
      fail_at(location, "a loop's condition must be a scalar boolean, and this is {}; reduce it",
              ir::to_string(trace.function(), type));
    }
    return values;
  };
  const auto step = [&](const Index&, const Tiles& carried) {
    return with_condition(body({carried.begin() + 1, carried.end()}));
  };
  const Tiles last = add_loop(trace, -1, {0, kEndless, 1}, with_condition(initial), step, location, true);
  return {last.begin() + 1, last.end()};
}

Tiles branch(const Tile& condition, const std::function<Tiles()>& if_true,
             const std::function<Tiles()>& if_false, Location location) {
  Trace& trace = Trace::current(location);
  const ir::ValueId value = Internal::value(trace, condition, location);
  if (trace.type(value) != ir::Type{Scalar::boolean}) {
    fail_at(location, "a branch needs a scalar boolean, and this is {}; use select or a mask for tiles",
            ir::to_string(trace.function(), trace.type(value)));
  }
  ir::Op op{.code = ir::Opcode::branch, .operands = {value}, .location = location};
  trace.open({}, -1, {}, location);
  const Tiles first = if_true();
  for (const Tile& tile : first) {
    op.results.push_back(trace.function().add_value(trace.type(Internal::value(trace, tile, location))));
  }
  close_region(trace, op, first);
  trace.open({}, -1, {}, location);
  close_region(trace, op, if_false());
  Tiles results = tiles_of(trace, op.results);
  trace.add(std::move(op));
  return results;
}

void when(const Tile& condition, const std::function<void()>& body, Location location) {
  const auto run = [&] {
    body();
    return Tiles{};
  };
  branch(condition, run, [] { return Tiles{}; }, location);
}

}  // namespace swell
