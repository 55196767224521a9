#include "ir/mapping.h"

#include "ir/walk.h"

namespace swell::ir {

void Mapping::set(ValueId from, ValueId to) {
  values_[from] = to;
  symbols_.erase(from);
}

void Mapping::set_symbol(ValueId from, Expr to) { symbols_[from] = std::move(to); }

ValueId Mapping::operator()(ValueId value) const {
  const auto found = values_.find(value);
  return found == values_.end() ? value : found->second;
}

Expr Mapping::operator()(const Expr& expr) const {
  return index::substitute(expr, [this](const index::Atom& symbol) -> std::optional<Expr> {
    const auto value = static_cast<ValueId>(symbol.number);
    if (const auto found = symbols_.find(value); found != symbols_.end()) return found->second;
    if (const auto found = values_.find(value); found != values_.end())
      return function_->symbol(found->second);
    return std::nullopt;
  });
}

void Mapping::apply(Op& op) const {
  for (ValueId& operand : op.operands) operand = (*this)(operand);
  op.mask = (*this)(op.mask);
  for (Expr& index : op.indices) index = (*this)(index);
  for (Expr& guard : op.guards) guard = (*this)(guard);
}

void Mapping::apply(Block& block) const {
  walk(block, [this](Op& op) { apply(op); });
}

ValueId Mapping::renew(ValueId value) {
  Value copy = function_->values[value];
  function_->values.push_back(std::move(copy));
  const auto fresh = static_cast<ValueId>(function_->values.size() - 1);
  set(value, fresh);
  return fresh;
}

Op Mapping::clone(const Op& op) {
  Op copy{op.code, op.operands, op.indices, op.attribute, op.guards, op.mask, {}, {}, op.location};
  apply(copy);
  for (const Block& region : op.regions) {
    Block& block = copy.regions.emplace_back();
    for (const ValueId argument : region.arguments) block.arguments.push_back(renew(argument));
    for (const Op& inner : region.ops) block.ops.push_back(clone(inner));
  }
  for (const ValueId result : op.results) copy.results.push_back(renew(result));
  return copy;
}

}  // namespace swell::ir
