#pragma once

#include <unordered_map>

#include "ir/function.h"
#include "lang/directives.h"
#include "passes/product_plan.h"
#include "target/target.h"

namespace swell::passes {

/// A form in which a value is wanted: in registers, or as a matrix instruction's operand in shared memory.
struct Form {
  ir::Layout layout;
  /// For an operand in shared memory: the dimension that is summed over. -1 in registers.
  int shared_along = -1;
  /// If not 0, it lies there with its own last axis innermost, in panels this wide.
  int transposed_panel_bytes = 0;

  bool operator==(const Form&) const = default;
};

/// Where a product takes one operand from.
struct OperandSource {
  ir::ValueId value = ir::kNoValue;
  /// Unused if `value` is a staged array, which the instruction reads in place.
  Form form;
};

struct ProductChoice {
  ProductPlan plan;
  /// In the instruction's order.
  std::vector<OperandSource> operands;
};

/// The analysis behind `distribute`.
struct LayoutChoice {
  /// The values that come in one layout. Any other is computed anew in each layout that is wanted.
  std::unordered_map<ir::ValueId, ir::Layout> fixed;
  std::unordered_map<ir::ValueId, std::vector<Form>> wanted;
  /// The layout in which each write, atomic and reduction works, and the layout that each shared operand is
  /// written from, by the value taken.
  std::unordered_map<ir::ValueId, ir::Layout> working;
  /// By result.
  std::unordered_map<ir::ValueId, ProductChoice> products;
};

LayoutChoice choose_layouts(const ir::Function& function, const lang::Directives& schedule,
                            const target::Target& target);

/// The layout in which an operation that works in `whole` needs a value of `type`. A scalar has none.
ir::Layout needed_layout(const ir::Type& type, const ir::Layout& whole);

/// Whether the operation's results can be computed in any layout from operands in that layout.
bool is_flexible(const ir::Op& op);

}  // namespace swell::passes
