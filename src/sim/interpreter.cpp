#include "sim/interpreter.h"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"
#include "sim/arithmetic.h"
#include "support/error.h"
#include "support/interrupts.h"
#include "support/limits.h"

namespace swell::sim {
namespace {

using ir::Opcode;

constexpr std::int64_t kMostConditionalSteps = 1 << 20;
constexpr std::string_view kMoreSteps = "check the bounds, or raise SWELL_SIMULATOR_STEPS";

Value integer_of(Scalar type, std::int64_t number) { return scalar(type, ir::from_integer(type, number)); }

bool holds_everywhere(const Elements& condition) {
  const auto* words = condition.words<std::uint32_t>();
  return !condition.has_poison() && std::find(words, words + condition.size(), 0) == words + condition.size();
}

/// Null stands for true.
Value both(const Value& so_far, const Value& condition, const Axes& axes) {
  if (holds_everywhere(*condition)) return so_far;
  return so_far ? apply(Opcode::bit_and, Scalar::boolean, {so_far, condition}, axes) : condition;
}

}  // namespace

Interpreter::Interpreter(const Program& program, std::string name)
    : program_(program),
      name_(std::move(name)),
      slots_(program.slot_count),
      frames_{{&program.function.body}} {
  for (std::size_t i = 0; i < program.launch.parameters.size(); ++i) {
    const ir::ValueId id = program.function.parameters[i].value;
    slots_[program.slot_of[id]].value =
        integer_of(program.function.type(id).element, program.launch.parameters[i]);
  }
}

const ir::Op* Interpreter::next() {
  while (!frames_.empty()) {
    Frame& frame = frames_.back();
    if (frame.position == frame.block->ops.size()) {
      leave_region({});
      continue;
    }
    op_ = &frame.block->ops[frame.position++];
    ++steps_;
    ensure(op_->regions.empty() || (op_->guards.empty() && op_->mask == ir::kNoValue),
           "control flow has guards");
    if (op_->code == Opcode::loop) {
      start_loop(*op_);
    } else if (op_->code == Opcode::branch) {
      const bool taken = uniform(get(op_->operands.front()), "a branch's condition") != 0;
      frames_.push_back({.block = &op_->regions.at(taken ? 0 : 1), .owner = op_});
    } else if (op_->code == Opcode::yield) {
      leave_region(pass_on(*op_));
    } else if (!compute(*op_)) {
      return op_;
    }
  }
  return nullptr;
}

Axes Interpreter::axes_of(const ir::Type& type) const {
  if (program_.function.level != ir::Level::thread) return type.axes;
  const ir::Axis lanes{kLaneDim, program_.function.grid.lanes};
  return type.width == 1 ? Axes{lanes} : Axes{{kVectorDim, type.width}, lanes};
}

const Slot& Interpreter::slot(ir::ValueId id) const {
  const int number = program_.slot_of.at(id);
  ensure(number >= 0 && slots_[number].value, "a value is used that nothing has defined");
  return slots_[number];
}

Value Interpreter::get(ir::ValueId id) const {
  const Slot& held = slot(id);
  if (held.ticket > landed_) {
    fault_at(op_->location,
             "in {}, {} uses the result of the {}, which is still in flight: no wait covers it", name_,
             ir::info(op_->code).name, describe(*held.writer));
  }
  if (!held.factor) return held.value;
  return apply(Opcode::multiply, f32, {cast(held.value, f32), held.factor}, program_.function.type(id).axes);
}

void Interpreter::define(Value value, std::int64_t ticket) {
  slots_[program_.slot_of[op_->result()]] = {std::move(value), nullptr, op_, steps_, ticket};
}

Value Interpreter::index(const Expr& expr, const Axes& axes) const {
  return evaluate_index(expr, [this](ir::ValueId id) { return get(id); }, axes);
}

std::int64_t Interpreter::uniform_index(const Expr& expr, std::string_view use) const {
  return uniform(index(expr, axes_of({})), use);
}

Value Interpreter::enabled(const Axes& axes) const {
  Value on = all_hold(op_->guards, axes);
  if (op_->mask != ir::kNoValue) on = both(on, get(op_->mask), axes);
  for (std::int64_t i = 0; on && on->has_poison() && i < on->size(); ++i) {
    require_written(on->poison(i), "the mask of an access");
  }
  return on;
}

void Interpreter::require_written(const Poison& poison, std::string_view use) const {
  if (poison) report_poison(program_, *op_, name_, poison, use);
}

bool Interpreter::compute(const ir::Op& op) {
  if (ir::info(op.code).effect != ir::OpcodeInfo::Effect::elementwise || op.code == Opcode::iota)
    return false;
  const ir::Type& type = program_.function.type(op.result());
  if (op.code == Opcode::bitcast && type.width != program_.function.type(op.operands.front()).width)
    return false;
  const Axes axes = axes_of(type);
  std::vector<Value> operands;
  operands.reserve(op.operands.size());
  for (const ir::ValueId id : op.operands) operands.push_back(get(id));
  switch (op.code) {
    case Opcode::constant: define(scalar(type.element, op.get<ir::Bits>().value)); break;
    case Opcode::index: define(cast(index(op.indices.front(), axes), type.element)); break;
    case Opcode::test: {
      const Value holds = all_hold(op.indices, axes);
      define(holds ? holds : scalar(Scalar::boolean, 1));
      break;
    }
    case Opcode::widened:
    case Opcode::broadcast: define(operands.front()); break;
    case Opcode::scaled:
      define(operands.front());
      slots_[program_.slot_of[op.result()]].factor = operands.back();
      break;
    default: define(apply(op.code, type.element, std::move(operands), axes));
  }
  return true;
}

Value Interpreter::all_hold(const std::vector<Expr>& conditions, const Axes& axes) const {
  Value holds;
  for (const Expr& condition : conditions) holds = both(holds, not_negative(index(condition, axes)), axes);
  return holds;
}

std::int64_t Interpreter::uniform(const Value& value, std::string_view use) const {
  const auto number = [&](std::int64_t lane) { return ir::to_integer(value->type(), value->bits(lane)); };
  for (std::int64_t lane = 0; lane < value->size(); ++lane) {
    require_written(value->poison(lane), use);
    if (number(lane) != number(0)) {
      fault_at(op_->location, "the lanes of {} disagree on {}: lane 0 has {} and lane {} has {}", name_, use,
               number(0), lane, number(lane));
    }
  }
  return number(0);
}

std::vector<Slot> Interpreter::pass_on(const ir::Op& op) const {
  std::vector<Slot> slots;
  slots.reserve(op.operands.size());
  for (const ir::ValueId id : op.operands) slots.push_back(slot(id).factor ? Slot{get(id)} : slot(id));
  return slots;
}

void Interpreter::assign(std::span<const ir::ValueId> ids, std::vector<Slot> slots) {
  ensure(ids.size() == slots.size(), "a region passes on a wrong number of values");
  for (std::size_t i = 0; i < ids.size(); ++i) slots_[program_.slot_of[ids[i]]] = std::move(slots[i]);
}

void Interpreter::start_loop(const ir::Op& op) {
  const auto bound = [&](int i) { return uniform_index(op.indices.at(i), "a loop's bound"); };
  const Frame frame{
      .block = &op.regions.front(), .owner = &op, .counter = bound(0), .end = bound(1), .step = bound(2)};
  ensure(frame.step > 0, "a loop's step is not positive");
  // A loop that would pass the limit need not be run to find that out.
  const double steps = std::ceil((static_cast<double>(frame.end) - frame.counter) / frame.step);
  if (!op.get<ir::Loop>().is_conditional &&
      steps * std::max<std::size_t>(frame.block->ops.size(), 1) > limits::simulated_steps()) {
    fault_at(op.location, "in {}, this loop has {:.0f} steps, which take more than {} operations; {}", name_,
             steps, limits::simulated_steps(), kMoreSteps);
  }
  iterate(frame, pass_on(op));
}

void Interpreter::iterate(Frame frame, std::vector<Slot> carried) {
  if (frame.counter >= frame.end || (frame.owner->get<ir::Loop>().is_conditional &&
                                     uniform(carried.front().value, "a loop's condition") == 0)) {
    assign(frame.owner->results, std::move(carried));
    return;
  }
  if (frame.owner->get<ir::Loop>().is_conditional && frame.counter >= kMostConditionalSteps) {
    fault_at(frame.owner->location,
             "in {}, this loop's condition still holds after {} steps; it seems never to end", name_,
             frame.counter);
  }
  if (steps_ > limits::simulated_steps()) {
    fault_at(frame.owner->location,
             "{} is still in this loop after {} operations, and seems never to end; {}", name_,
             limits::simulated_steps(), kMoreSteps);
  }
  heed_interrupts();
  const std::vector<ir::ValueId>& arguments = frame.block->arguments;
  carried.insert(carried.begin(),
                 {integer_of(program_.function.type(arguments.front()).element, frame.counter)});
  assign(arguments, std::move(carried));
  frame.position = 0;
  frames_.push_back(frame);
}

void Interpreter::leave_region(std::vector<Slot> yielded) {
  Frame frame = frames_.back();
  frames_.pop_back();
  if (frame.owner == nullptr) return;
  if (frame.owner->code == Opcode::branch) {
    assign(frame.owner->results, std::move(yielded));
    return;
  }
  frame.counter += frame.step;
  iterate(frame, std::move(yielded));
}

void report_poison(const Program& program, const ir::Op& op, std::string_view who, const Poison& poison,
                   std::string_view use) {
  const ir::Op& read = poison.read == ir::kNoValue ? op : *program.definition[poison.read];
  fault_at(op.location, "in {}, the {} read shared memory that nothing wrote, and those bits reach {}", who,
           describe(read), use);
}

}  // namespace swell::sim
