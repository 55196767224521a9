#include "passes/unroll_loops.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/staging.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

/// The expression in the steps for which `ahead` steps later there is still one: without their limit.
Expr without_limit(const Expr& expr, const ir::Op& loop, int ahead) {
  const int counter = loop.regions.front().arguments.front();
  const auto rebuilt = [&](const index::AtomRef& atom) {
    if (atom->kind == index::Atom::Kind::symbol) return Expr(atom);
    const Expr left = without_limit(atom->left, loop, ahead), right = without_limit(atom->right, loop, ahead);
    if (atom->kind == index::Atom::Kind::quotient) return left / atom->number;
    if (atom->kind == index::Atom::Kind::remainder) return left % atom->number;
    for (const auto& [step, limit] : {std::pair(left, right), {right, left}}) {
      if (step.variable_part().as_symbol() == counter && step.constant() <= ahead && limit == last_step(loop))
        return step;
    }
    return index::min(left, right);
  };
  if (!index::mentions(expr, counter)) return expr;
  Expr sum = expr.constant();
  for (const index::Term& term : expr.terms()) {
    Expr product = term.coefficient;
    for (const index::AtomRef& factor : term.factors) product = product * rebuilt(factor);
    sum = sum + product;
  }
  return sum;
}

/// `turns` times `steps` steps of the loop, from its first.
ir::Op unrolled(ir::Function& function, const ir::Op& loop, const Expr& turns, int steps) {
  const ir::Block& body = loop.regions.front();
  ir::Op main = ir::Mapping(function).clone({loop.code,
                                             loop.operands,
                                             {0, turns, 1},
                                             loop.attribute,
                                             {},
                                             ir::kNoValue,
                                             loop.results,
                                             {{body.arguments, {}}},
                                             loop.location});
  main.get<ir::Loop>().steps = steps;
  ir::Block& turn = main.regions.front();
  turn.arguments.front() = ir::add_counter(function, 0, turns);
  std::vector<ValueId> carried(turn.arguments.begin() + 1, turn.arguments.end());
  for (int step = 0; step < steps; ++step) {
    ir::Mapping mapping(function);
    mapping.set_symbol(body.arguments.front(), function.symbol(turn.arguments.front()) * steps + step);
    for (std::size_t i = 0; i < carried.size(); ++i) mapping.set(body.arguments[i + 1], carried[i]);
    for (const ir::Op& op : body.ops) turn.ops.push_back(mapping.clone(op));
    carried = turn.ops.back().operands;
    if (step + 1 < steps) turn.ops.pop_back();
  }
  return main;
}

/// Appends the first of the two loops, and makes `loop` the second.
void unroll(ir::Builder& builder, ir::Op& loop, const lang::Directives& schedule, bool products_fly) {
  ir::Function& function = builder.function();
  auto& info = loop.get<ir::Loop>();
  const int steps =
      info.dim < 0
          ? 1
          : static_cast<int>(lang::number_for(schedule.unroll, function.dimensions[info.dim].name, 1));
  const int drained = schedule.drain ? info.ahead : 0;
  const Expr turns = index::max(loop.indices[1] - drained, 0) / steps;
  if ((steps == 1 && drained == 0) || turns.range().high == 0) return;
  ir::Op steady = loop;
  ir::walk(steady.regions.front(), [&](ir::Op& op) {
    for (std::vector<Expr>* exprs : {&op.indices, &op.guards}) {
      for (Expr& expr : *exprs) expr = without_limit(expr, loop, drained);
    }
  });
  ir::Op main = unrolled(function, steady, turns, steps);
  loop.operands = main.results;
  loop.indices[0] = turns * steps;
  if (drained == 0 && loop.indices[1] % steps == 0) loop.indices[0] = loop.indices[1];
  info.is_tail = drained + steps <= 2;
  builder.add(std::move(main));
  // Registers move between the loops.
  if (products_fly) builder.add({.code = Opcode::wait_products, .attribute = ir::Pending{0}});
}

}  // namespace

bool unroll_loops(ir::Function& function, const lang::Directives& schedule) {
  const std::size_t values = function.values.size();
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (is_pipelined(op))
      unroll(builder, op, schedule, ir::contains(op.regions.front(), Opcode::wait_products));
    builder.add(std::move(op));
  });
  return function.values.size() != values;
}

}  // namespace swell::passes
