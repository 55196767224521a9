#include "passes/layout_choice.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "ir/walk.h"
#include "passes/staging.h"

namespace swell::passes {
namespace {

using ir::Layout;
using ir::Opcode;
using ir::ValueId;

class Chooser {
 public:
  Chooser(const ir::Function& function, const lang::Directives& schedule, const target::Target& target)
      : function_(function),
        schedule_(schedule),
        target_(target),
        definitions_(ir::definitions(function.body)) {}

  LayoutChoice run() {
    fix(function_.body);
    demand(function_.body);
    return std::move(choice_);
  }

 private:
  const ir::Type& type(ValueId value) const { return function_.type(value); }

  bool reads_shared() const { return target_.matrices.front().reads_shared; }

  Layout coalesced(const ir::Type& tile) const {
    if (tile.axes.empty()) return {};
    // As wide as 16-bit elements need, so that the narrow loads and stores around f32 arithmetic are wide
    // too.
    return layout::blocked(tile.axes, target_.lanes, function_.grid.waves, target_.max_access_bytes / 2);
  }

  /// The layout that the value has once its partial sums are added, if it is fixed.
  std::optional<Layout> settled(ValueId value) const {
    const auto fixed = choice_.fixed.find(value);
    if (fixed == choice_.fixed.end()) return std::nullopt;
    // Partial sums meet in shared memory, from where any layout is as cheap as any other.
    return layout::has_partial_sums(fixed->second) ? coalesced(type(value)) : fixed->second;
  }

  const Layout& working(ValueId value) {
    return choice_.working[value] = settled(value).value_or(coalesced(type(value)));
  }

  void set_fixed(ValueId value, const std::optional<Layout>& layout) {
    choice_.fixed.erase(value);
    if (layout && !layout->empty()) choice_.fixed[value] = *layout;
  }

  /// Where the schedule stages a value, by its name or by the tensor that it is read from.
  std::optional<Memory> staged_in(ValueId value) const {
    const auto* stage = staging_of(schedule_, function_.values[value].name);
    const ir::Op* read = ir::defined_by(definitions_, value, Opcode::load);
    if (stage == nullptr && read != nullptr) stage = staging_of(schedule_, function_, *read);
    return stage == nullptr ? std::nullopt : std::optional(stage->value.into);
  }

  /// The staged array that the value is an exact copy of, if any.
  ValueId staged_array(ValueId value) const {
    const ir::Op* read = ir::defined_by(definitions_, value, Opcode::load);
    if (read == nullptr || !reads_shared() || type(read->operands.front()).layout.swizzle_bytes == 0) {
      return ir::kNoValue;
    }
    const ir::Type& array = type(read->operands.front());
    for (std::size_t axis = 0; axis < array.axes.size(); ++axis) {
      const ir::Op* iota =
          ir::defined_by(definitions_, read->indices[axis].as_symbol().value_or(ir::kNoValue), Opcode::iota);
      const bool exact = iota != nullptr && iota->get<ir::Along>().dim == array.axes[axis].dim;
      if (!exact && array.axes[axis].extent != 1) return ir::kNoValue;
    }
    return array.elements() == type(value).elements() ? read->operands.front() : ir::kNoValue;
  }

  /// Threads that compute an operand from reads hold runs along its last axis. If that is the product's
  /// columns, they can store it as it is, where the instruction takes it transposed.
  int transposed_panel_bytes(ValueId value, const ProductPlan& plan) const {
    constexpr int kWidestBytes = 128, kNarrowestBytes = 32;
    const auto bytes = static_cast<int>(std::gcd(plan.group_columns * 2, kWidestBytes));
    const bool can = byte_size(type(value).element) == 2 && type(value).axes.back().dim == plan.column_dim;
    return can && !choice_.fixed.contains(value) && bytes >= kNarrowestBytes ? bytes : 0;
  }

  const Layout& choose_product(const ir::Op& op) {
    const auto rather_shared = [&](ValueId value) {
      return staged_array(value) != ir::kNoValue ||
             (staged_in(value) == Memory::shared && !function_.values[value].name.empty());
    };
    // With both operands in registers, the rows that a lane receives should be neighbours in the result.
    const bool prefer_swapped = reads_shared()
                                    ? rather_shared(op.operands[0]) && !rather_shared(op.operands[1])
                                    : type(op.operands[1]).has_dim(type(op.result()).axes.back().dim);
    const Layout held = settled(op.operands[0]).value_or(settled(op.operands[1]).value_or(Layout()));
    ProductChoice choice{plan_product(function_, op, prefer_swapped, held, schedule_, target_)};
    const int dim = op.get<ir::Product>().dim;
    for (std::size_t i = 0; i < choice.plan.operands.size(); ++i) {
      const ValueId value = op.operands[choice.plan.swapped ? i ^ 1 : i], array = staged_array(value);
      // A transposed operand has 16 bits, and is read in whole panels.
      const bool in_place =
          array != ir::kNoValue &&
          (type(array).axes.back().dim == dim || byte_size(type(array).element) == 2) &&
          (i == 0 || type(array).axes.back().dim == dim ||
           choice.plan.group_columns * byte_size(type(array).element) % type(array).layout.swizzle_bytes ==
               0);
      const bool shared = reads_shared() && (choice.plan.operands[i].empty() || rather_shared(value));
      const Form in_shared{{}, dim, i == 1 ? transposed_panel_bytes(value, choice.plan) : 0};
      choice.operands.push_back(
          {in_place ? array : value, shared ? in_shared : Form{choice.plan.operands[i]}});
      if (shared && !in_place) working(value);
    }
    return (choice_.products[op.result()] = std::move(choice)).plan.accumulator;
  }

  /// An operand with all of the result's dimensions hands its layout on.
  std::optional<Layout> inherited(const ir::Op& op) const {
    std::optional<Layout> found;
    ir::for_each_use(op, [&](ValueId used) {
      if (!found && type(used).axes.size() == type(op.result()).axes.size()) found = settled(used);
    });
    return found;
  }

  void fix_results(const ir::Op& op) {
    const auto fix_regions = [&] {
      for (const ir::Block& region : op.regions) fix(region);
    };
    fix_regions();
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      std::vector<ValueId> sources;
      sources.reserve(op.regions.size() + 1);
      for (const ir::Block& region : op.regions) sources.push_back(region.ops.back().operands[i]);
      if (op.code == Opcode::loop) sources.push_back(op.operands[i]);
      const auto source =
          std::ranges::find_if(sources, [&](ValueId value) { return choice_.fixed.contains(value); });
      const bool inherits = source != sources.end() && !type(*source).axes.empty();
      const Layout layout = inherits ? choice_.fixed.at(*source) : coalesced(type(op.results[i]));
      set_fixed(op.results[i], layout);
      if (op.code == Opcode::loop) set_fixed(op.regions.front().arguments[i + 1], layout);
    }
    if (op.code == Opcode::loop) fix_regions();
  }

  void fix(const ir::Block& block) {
    for (const ir::Op& op : block.ops) {
      if (!op.regions.empty()) {
        fix_results(op);
      } else if (is_flexible(op)) {
        set_fixed(op.result(), inherited(op));
      } else if (op.code == Opcode::load) {
        set_fixed(op.result(), inherited(op).value_or(coalesced(type(op.result()))));
      } else if (op.code == Opcode::mma) {
        set_fixed(op.result(), choose_product(op));
      } else if (op.code == Opcode::reduce) {
        set_fixed(op.result(), needed_layout(type(op.result()), working(op.operands.front())));
      } else if (op.code == Opcode::store || op.code == Opcode::record) {
        working(op.operands.back());
      } else if (op.code == Opcode::atomic_add) {
        set_fixed(op.result(), working(op.operands.back()));
      } else if (op.code == Opcode::join) {
        for (std::size_t i = 0; i < op.operands.size(); ++i)
          set_fixed(op.results[i], working(op.operands[i]));
      }
    }
  }

  void want(ValueId value, const Form& form) {
    if (type(value).kind != ir::Type::Kind::tile) return;
    if (form.shared_along >= 0) want(value, {choice_.working.at(value)});
    if (layout::has_partial_sums(form.layout) && !choice_.fixed.contains(value))
      want(value, {needed_layout(type(value), form.layout)});
    std::vector<Form>& forms = choice_.wanted[value];
    if (std::ranges::find(forms, form) == forms.end()) forms.push_back(form);
  }

  void want_uses(const ir::Op& op, const Layout& whole) {
    ir::for_each_use(op, [&](ValueId used) { want(used, {needed_layout(type(used), whole)}); });
  }

  Layout fixed_layout(ValueId value) const {
    return choice_.fixed.contains(value) ? choice_.fixed.at(value) : Layout();
  }

  void demand_results(const ir::Op& op) {
    for (const ir::Block& region : op.regions) {
      for (std::size_t i = 0; i < op.results.size(); ++i)
        want(region.ops.back().operands[i], {fixed_layout(op.results[i])});
      demand(region);
    }
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      want(op.operands[i], {op.code == Opcode::loop ? fixed_layout(op.results[i]) : Layout()});
    }
    want_uses({.indices = op.indices}, {});
  }

  void demand(const ir::Block& block) {
    for (const ir::Op& op : std::views::reverse(block.ops)) {
      if (op.code == Opcode::yield) continue;
      if (!op.regions.empty()) {
        demand_results(op);
      } else if (op.code == Opcode::join) {
        for (std::size_t i = 0; i < op.operands.size(); ++i)
          want(op.operands[i], {fixed_layout(op.results[i])});
        want_uses({.indices = op.indices}, {});
      } else if (op.code == Opcode::mma) {
        const ProductChoice& product = choice_.products.at(op.result());
        for (const OperandSource& source : product.operands) want(source.value, source.form);
        want(op.operands.back(), {product.plan.accumulator});
      } else if (op.code == Opcode::reduce || op.code == Opcode::store || op.code == Opcode::atomic_add ||
                 op.code == Opcode::record) {
        want_uses(op, choice_.working.at(op.operands.back()));
      } else if (is_flexible(op) && !choice_.fixed.contains(op.result())) {
        for (const Form& form : std::vector(choice_.wanted[op.result()])) {
          if (form.shared_along < 0 && !layout::has_partial_sums(form.layout)) want_uses(op, form.layout);
        }
      } else {
        want_uses(op, op.results.empty() ? Layout() : fixed_layout(op.result()));
      }
    }
  }

  const ir::Function& function_;
  const lang::Directives& schedule_;
  const target::Target& target_;
  ir::Definitions definitions_;
  LayoutChoice choice_;
};

}  // namespace

LayoutChoice choose_layouts(const ir::Function& function, const lang::Directives& schedule,
                            const target::Target& target) {
  return Chooser(function, schedule, target).run();
}

Layout needed_layout(const ir::Type& type, const Layout& whole) {
  return type.axes.empty() ? Layout() : layout::project(whole, type.axes);
}

bool is_flexible(const ir::Op& op) {
  return op.code == Opcode::load ? !op.get<ir::Access>().is_volatile
                                 : ir::info(op.code).effect == ir::OpcodeInfo::Effect::elementwise;
}

}  // namespace swell::passes
