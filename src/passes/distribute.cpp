#include "passes/distribute.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/print.h"
#include "ir/walk.h"
#include "passes/layout_choice.h"
#include "passes/scratch.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Layout;
using ir::Opcode;
using ir::ValueId;

constexpr int kWidestPanelBytes = 128;
// Each element of a thread becomes code of its own. Several narrow ones can share a register.
constexpr int kMaxElementsPerRegister = 4;

class Distributor {
 public:
  Distributor(ir::Function& function, const lang::Directives& schedule, const target::Target& target)
      : function_(function), target_(target), choice_(choose_layouts(function, schedule, target)) {}

  ir::Block distribute(const ir::Block& block, const ir::Op* parent) {
    ir::Block result;
    ir::Builder builder(function_, result.ops, parent == nullptr ? Location() : parent->location);
    for (const ValueId argument : block.arguments)
      result.arguments.push_back(define(argument, fixed(argument), *parent));
    for (const ValueId argument : block.arguments) convert_as_wanted(builder, argument);
    for (const ir::Op& op : block.ops) {
      builder.set_location(op.location);
      if (op.code == Opcode::yield) {
        builder.add({Opcode::yield, passed_on(op.operands, *parent)});
        continue;
      }
      distribute(builder, op);
      for (const ValueId value : op.results) convert_as_wanted(builder, value);
    }
    return result;
  }

 private:
  Layout fixed(ValueId value) const {
    return choice_.fixed.contains(value) ? choice_.fixed.at(value) : Layout();
  }

  /// Parameters and memory have one form, and keep their numbers.
  ValueId find(ValueId value, const Form& form) const {
    const auto forms = made_.find(value);
    if (forms == made_.end()) return value;
    const auto found = std::ranges::find(forms->second, form, &std::pair<Form, ValueId>::first);
    return found == forms->second.end() ? ir::kNoValue : found->second;
  }

  ValueId define(ValueId value, const Layout& layout, const ir::Op& source) {
    if (function_.type(value).kind != ir::Type::Kind::tile) return value;
    const std::int64_t elements = layout::count(layout, layout::Level::registers);
    if (elements > std::int64_t{kMaxElementsPerRegister} * target_.max_registers_per_thread) {
      fail_at(source.location,
              "each thread would hold {} elements of this {}; use a smaller tile, one with more factors of "
              "2, or more waves",
              elements, ir::to_string(function_, function_.type(value)));
    }
    ir::Value copy = function_.values[value];
    copy.type.layout = layout;
    function_.values.push_back(std::move(copy));
    return made_[value].emplace_back(Form{layout}, function_.values.size() - 1).second;
  }

  std::vector<ValueId> passed_on(std::vector<ValueId> values, const ir::Op& to) const {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = find(values[i], {fixed(to.results[i])});
    return values;
  }

  /// The operation without results or regions, using values as it needs them to work in `whole`.
  ir::Op in_layout(const ir::Op& op, const Layout& whole) const {
    ir::Op copy{op.code, op.operands, op.indices, op.attribute, op.guards, op.mask};
    ir::Mapping mapping(function_);
    ir::for_each_use(op, [&](ValueId used) {
      mapping.set(used, find(used, {needed_layout(function_.type(used), whole)}));
    });
    mapping.apply(copy);
    return copy;
  }

  void emit(ir::Builder& builder, ir::Op op, const ir::Op& original, const Layout& layout) {
    for (const ValueId value : original.results) op.results.push_back(define(value, layout, original));
    builder.add(std::move(op));
  }

  ValueId to_shared_operand(ir::Builder& builder, ValueId value, const Form& form) {
    const ValueId source = find(value, {choice_.working.at(value)});
    ir::Type array{function_.type(value).element, function_.type(value).axes};
    const int dim = form.shared_along, element_bytes = byte_size(array.element);
    int panel_bytes = form.transposed_panel_bytes;
    if (panel_bytes == 0) {
      std::ranges::stable_partition(array.axes, [dim](const ir::Axis& axis) { return axis.dim != dim; });
      panel_bytes = static_cast<int>(std::gcd(array.extent(dim) * element_bytes, kWidestPanelBytes));
    }
    array.layout = layout::panels(array.axes, element_bytes, panel_bytes);
    const std::string name = function_.values[value].name;
    return write_to_scratch(builder, source, array, name.empty() ? "an operand of mma" : name);
  }

  void convert_as_wanted(ir::Builder& builder, ValueId value) {
    for (const Form& form : choice_.wanted[value]) {
      if (find(value, form) != ir::kNoValue) continue;
      if (form.shared_along >= 0) {
        const ValueId array = to_shared_operand(builder, value, form);
        made_[value].emplace_back(form, array);
        continue;
      }
      const Layout from =
          choice_.fixed.contains(value) ? fixed(value) : needed_layout(function_.type(value), form.layout);
      emit(builder, {.code = Opcode::convert, .operands = {find(value, {from})}, .attribute = ir::Reduce{-1}},
           {.results = {value}}, form.layout);
    }
  }

  /// Each thread reduces what it holds, which leaves partial results for a conversion to combine.
  void distribute_reduction(ir::Builder& builder, const ir::Op& op) {
    const Layout& working = choice_.working.at(op.operands.front());
    ir::Type partial = function_.type(op.result());
    std::int64_t stride = 1;
    for (const layout::Digit& digit : working.digits) {
      if (digit.dim != op.get<ir::Reduce>().dim) {
        partial.layout.digits.push_back(digit);
      } else if (digit.level != layout::Level::registers) {
        partial.layout.digits.push_back(
            {digit.level, digit.count, layout::kPartial, std::exchange(stride, stride * digit.count)});
      }
    }
    const ValueId own = builder.add(in_layout(op, working), partial);
    emit(builder, {.code = Opcode::convert, .operands = {own}, .attribute = op.attribute}, op,
         fixed(op.result()));
  }

  void distribute_product(ir::Builder& builder, const ir::Op& op) {
    const auto& [plan, sources] = choice_.products.at(op.result());
    ir::Op product{.code = Opcode::mma, .attribute = op.attribute};
    for (const OperandSource& source : sources) product.operands.push_back(find(source.value, source.form));
    product.operands.push_back(find(op.operands.back(), {plan.accumulator}));
    product.get<ir::Product>().row_dim = plan.row_dim;
    product.get<ir::Product>().column_dim = plan.column_dim;
    emit(builder, std::move(product), op, plan.accumulator);
  }

  void distribute_control(ir::Builder& builder, const ir::Op& op) {
    const bool passes_on = op.code != Opcode::branch;
    ir::Op copy =
        in_layout({op.code, passes_on ? std::vector<ValueId>() : op.operands, op.indices, op.attribute}, {});
    if (passes_on) copy.operands = passed_on(op.operands, op);
    for (const ir::Block& region : op.regions) copy.regions.push_back(distribute(region, &op));
    for (const ValueId value : op.results) copy.results.push_back(define(value, fixed(value), op));
    builder.add(std::move(copy));
  }

  void distribute(ir::Builder& builder, const ir::Op& op) {
    const Layout own = op.results.empty() ? Layout() : fixed(op.result());
    if (!op.regions.empty() || op.code == Opcode::join) {
      distribute_control(builder, op);
    } else if (op.code == Opcode::mma) {
      distribute_product(builder, op);
    } else if (op.code == Opcode::reduce) {
      distribute_reduction(builder, op);
    } else if (op.code == Opcode::store || op.code == Opcode::atomic_add || op.code == Opcode::record) {
      emit(builder, in_layout(op, choice_.working.at(op.operands.back())), op, own);
    } else if (is_flexible(op) && !choice_.fixed.contains(op.result())) {
      for (const Form& form : choice_.wanted[op.result()]) {
        if (form.shared_along < 0 && !layout::has_partial_sums(form.layout))
          emit(builder, in_layout(op, form.layout), op, form.layout);
      }
    } else {
      emit(builder, in_layout(op, own), op, own);
    }
  }

  ir::Function& function_;
  const target::Target& target_;
  LayoutChoice choice_;
  std::unordered_map<ValueId, std::vector<std::pair<Form, ValueId>>> made_;
};

}  // namespace

void distribute(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  function.body = Distributor(function, schedule, target).distribute(function.body, nullptr);
  function.level = ir::Level::distributed;
}

}  // namespace swell::passes
