#include "passes/defer_products.h"

#include <fmt/core.h>

#include <algorithm>
#include <variant>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/staging.h"
#include "passes/touches.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;
using Values = std::vector<ValueId>;

/// A loop's body, sorted by when it runs in a turn of the new loop.
struct Step {
  /// Up to the first product; the last product with its copies; and the rest, with what needs that one last.
  std::vector<ir::Op> first, deferred, rest;
  /// Which of the carried values the deferred product gives.
  std::ptrdiff_t sum = 0;
  /// What it needs from its own step.
  Values crossing;
};

bool is_product(const ir::Op& op) { return op.code == Opcode::mma; }

Values crossing_values(const ir::Block& body, const std::vector<ir::Op>& deferred) {
  Values own(body.arguments.begin() + 1, body.arguments.end());
  for (const ir::Op& op : body.ops) own.insert(own.end(), op.results.begin(), op.results.end());
  std::erase_if(own, [&](ValueId value) {
    return std::ranges::none_of(deferred, [&](const ir::Op& op) { return ir::uses(op, value); });
  });
  return own;
}

/// The sorted step, or why there is none.
std::variant<Step, const char*> sort_step(const ir::Function& function, const ir::Block& body,
                                          const ir::Op& product, const Placements& placements) {
  const Values& yielded = body.ops.back().operands;
  Step step{.sum = std::ranges::find(yielded, product.result()) - yielded.begin()};
  if (step.sum == std::ssize(yielded) || ir::count_uses(body, product.result()) != 1)
    return "its own step uses its result";
  if (!touches_of(function, product, placements).empty())
    return "it does not read its operands where they are staged";
  for (const int ring : rings_read({.code = Opcode::loop, .regions = {body}}, placements)) {
    if (!function.rings[ring].by_producer) return "the loop reads a tile that producers do not stage";
  }
  const std::set<int> rings = rings_read(product, placements);
  const auto is_deferred = [&](int ring) { return rings.contains(ring); };
  const ir::ValueSet after_sum = ir::dependents(body, {body.arguments[step.sum + 1]});
  std::vector<ir::Op> last;
  for (const ir::Op& op : std::span(body.ops).first(body.ops.size() - 1)) {
    bool needs_sum = false;
    ir::walk(op, [&](const ir::Op& inner) { needs_sum = needs_sum || ir::uses_any(inner, after_sum); });
    const int ring = op.code == Opcode::take ? op.get<ir::RingUse>().ring : ring_filled_by(op, placements);
    if (&op == &product || is_deferred(ring)) {
      step.deferred.push_back(op);
    } else if (std::ranges::any_of(rings_read(op, placements), is_deferred)) {
      return "something else reads the slot that holds its operand";
    } else if (!needs_sum) {
      (step.first.empty() || !is_product(step.first.back()) ? step.first : step.rest).push_back(op);
    } else if (ir::info(op.code).effect == ir::OpcodeInfo::Effect::elementwise ||
               op.code == Opcode::convert) {
      last.push_back(op);
    } else {
      return "the next step does more with its result than arithmetic";
    }
  }
  step.rest.insert(step.rest.end(), last.begin(), last.end());
  step.crossing = crossing_values(body, step.deferred);
  return step;
}

/// Emits the new code. Between steps, its state is the other carried values followed by the crossing ones.
class Rotation {
 public:
  Rotation(ir::Function& function, const ir::Op& loop, const Step& step)
      : function_(function), loop_(loop), body_(loop.regions.front()), step_(step) {}

  /// For a loop that has a step. Gives its results.
  Values emit(ir::Builder& builder) const {
    const Expr turns = loop_.indices[1] - 1;
    ir::Mapping opening = entering(0, without_sum(loop_.operands));
    opening.set(body_.arguments[step_.sum + 1], loop_.operands[step_.sum]);
    clone(builder, opening, step_.first);
    clone(builder, opening, step_.rest);

    ir::Op loop{.code = Opcode::loop,
                .operands = state_after(opening),
                .indices = {0, turns, 1},
                .attribute = loop_.attribute};
    ir::Block turn{{ir::add_counter(function_, 0, turns)}, {}};
    for (const ValueId value : state_after(ir::Mapping(function_))) {
      turn.arguments.push_back(like(value));
      loop.results.push_back(like(value));
    }
    const Expr counter = function_.symbol(turn.arguments.front());
    const Values state(turn.arguments.begin() + 1, turn.arguments.end());
    ir::Builder inside(function_, turn.ops, loop_.location);
    ir::Mapping next = entering(counter + 1, state);
    clone(inside, next, step_.first);
    next.set(body_.arguments[step_.sum + 1], multiply(inside, counter, state));
    clone(inside, next, step_.rest);
    inside.add({Opcode::yield, state_after(next)});
    loop.regions = {std::move(turn)};
    Values results = loop.results;
    builder.add(std::move(loop));

    const ValueId sum = multiply(builder, turns, results);
    results.resize(loop_.results.size() - 1);
    results.insert(results.begin() + step_.sum, sum);
    return results;
  }

 private:
  static void clone(ir::Builder& builder, ir::Mapping& mapping, const std::vector<ir::Op>& ops) {
    for (const ir::Op& op : ops) builder.add(mapping.clone(op));
  }

  ValueId like(ValueId value) const {
    const ir::Value model = function_.values[value];
    return function_.add_value(model.type, model.range, model.multiple);
  }

  Values without_sum(Values values) const {
    values.erase(values.begin() + step_.sum);
    return values;
  }

  ir::Mapping entering(const Expr& number, const Values& state) const {
    ir::Mapping mapping(function_);
    mapping.set_symbol(body_.arguments.front(), number);
    const Values carried = without_sum({body_.arguments.begin() + 1, body_.arguments.end()});
    for (std::size_t i = 0; i < carried.size(); ++i) mapping.set(carried[i], state[i]);
    return mapping;
  }

  Values state_after(const ir::Mapping& mapping) const {
    Values state = without_sum(body_.ops.back().operands);
    state.insert(state.end(), step_.crossing.begin(), step_.crossing.end());
    for (ValueId& value : state) value = mapping(value);
    return state;
  }

  /// The deferred product of the step with that number.
  ValueId multiply(ir::Builder& builder, const Expr& number, const Values& state) const {
    ir::Mapping mapping(function_);
    mapping.set_symbol(body_.arguments.front(), number);
    for (std::size_t i = 0; i < step_.crossing.size(); ++i)
      mapping.set(step_.crossing[i], state[loop_.results.size() - 1 + i]);
    clone(builder, mapping, step_.deferred);
    return mapping(body_.ops.back().operands[step_.sum]);
  }

  ir::Function& function_;
  const ir::Op& loop_;
  const ir::Block& body_;
  const Step& step_;
};

/// Appends a branch that does the loop's work, if it can.
bool defer_in(const ir::Op& loop, ir::Builder& builder, const Placements& placements) {
  ir::Function& function = builder.function();
  const ir::Block& body = loop.regions.front();
  if (std::ranges::count_if(body.ops, is_product) < 2 || loop.indices[1].range().high < 2) return false;
  const ir::Op& product = *std::find_if(body.ops.rbegin(), body.ops.rend(), is_product);
  const auto step = sort_step(function, body, product, placements);
  if (const auto* const* obstacle = std::get_if<const char*>(&step)) {
    function.note(product.location, fmt::format("this product is not deferred, because {}", *obstacle));
    return false;
  }
  ir::Block steps;
  ir::Builder inside(function, steps.ops, loop.location);
  inside.add({Opcode::yield, Rotation(function, loop, std::get<Step>(step)).emit(inside)});
  builder.add({.code = Opcode::branch,
               .operands = {builder.test({loop.indices[1] - 1})},
               .results = loop.results,
               .regions = {std::move(steps), {{}, {{Opcode::yield, loop.operands}}}}});
  return true;
}

}  // namespace

void defer_products(ir::Function& function, const lang::Directives& schedule) {
  if (!schedule.defer_products) return;
  const Placements placements = placements_of(function.body);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (!is_pipelined(op) || !defer_in(op, builder, placements)) builder.add(std::move(op));
  });
}

}  // namespace swell::passes
