#include "passes/carry_words.h"

#include <map>

#include "ir/builder.h"
#include "ir/walk.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

class Carrier {
 public:
  Carrier(ir::Function& function, const ir::Definitions& definitions, ir::Op& loop)
      : function_(function),
        definitions_(definitions),
        loop_(loop),
        builder_(function, cuts_, loop.location) {}

  /// Says whether anything changed. The values that were carried before are left dead.
  bool run(const ir::ValueSet& used) {
    ir::Block& body = loop_.regions.front();
    bool changed = false;
    for (std::size_t i = 0, count = loop_.results.size(); i < count; ++i) {
      const ValueId initial = loop_.operands[i], next = body.ops.back().operands[i];
      // A part that is used after the loop has to be carried anyway.
      if (used.contains(loop_.results[i]) || !cut_alike(initial, next)) continue;
      const ValueId argument = body.arguments[i + 1];
      builder_.add({.code = Opcode::bitcast, .operands = {carried(initial, next)}, .results = {argument}});
      body.arguments[i + 1] = function_.add_value(function_.type(argument));
      changed = true;
    }
    body.ops.insert(body.ops.begin(), cuts_.begin(), cuts_.end());
    return changed;
  }

 private:
  const ir::Op* cut_of(ValueId value) const {
    for (const Opcode code : {Opcode::bitcast, Opcode::cast, Opcode::extract, Opcode::shift_right}) {
      const ir::Op* op = ir::defined_by(definitions_, value, code);
      if (op == nullptr) continue;
      const ir::Type &from = function_.type(op->operands.front()), &to = function_.type(value);
      return code == Opcode::cast && (is_float(from.element) || is_float(to.element)) ? nullptr : op;
    }
    return nullptr;
  }

  /// An extract's position or a shift's constant amount.
  std::optional<std::uint64_t> number_of(const ir::Op& cut) const {
    const ir::Op* source = cut.code == Opcode::shift_right
                               ? ir::defined_by(definitions_, cut.operands.back(), Opcode::constant)
                               : &cut;
    if (source == nullptr) return std::nullopt;
    return std::holds_alternative<ir::Bits>(source->attribute) ? source->get<ir::Bits>().value : 0;
  }

  bool cut_alike(ValueId initial, ValueId next) const {
    const ir::Op *first = cut_of(initial), *later = cut_of(next);
    return first != nullptr && later != nullptr && first->code == later->code && number_of(*first) &&
           number_of(*first) == number_of(*later) &&
           function_.type(first->operands.front()) == function_.type(later->operands.front());
  }

  /// The value, at the top of the body, that is `initial` in the first step and `next` of the step before in
  /// the others.
  ValueId carried(ValueId initial, ValueId next) {
    if (const auto known = made_.find({initial, next}); known != made_.end()) return known->second;
    const ir::Type type = function_.type(initial);
    ValueId value = ir::kNoValue;
    if (cut_alike(initial, next)) {
      ir::Op cut = *cut_of(next);
      cut.operands.front() = carried(cut_of(initial)->operands.front(), cut.operands.front());
      if (cut.code == Opcode::shift_right) cut.operands.back() = builder_.constant(type, *number_of(cut));
      value = builder_.add(std::move(cut), type);
    } else {
      value = function_.add_value(type);
      ir::add_carried(function_, loop_, initial, value, next);
    }
    return made_[{initial, next}] = value;
  }

  ir::Function& function_;
  const ir::Definitions& definitions_;
  ir::Op& loop_;
  std::vector<ir::Op> cuts_;
  ir::Builder builder_;
  std::map<std::pair<ValueId, ValueId>, ValueId> made_;
};

}  // namespace

bool carry_words(ir::Function& function) {
  const ir::Block original = function.body;
  const ir::Definitions definitions = ir::definitions(original);
  ir::ValueSet used;
  ir::walk(original,
           [&](const ir::Op& op) { ir::for_each_use(op, [&](ValueId value) { used.insert(value); }); });
  bool changed = false;
  ir::for_each_block(function.body, [&](ir::Block&, ir::Op* parent) {
    if (parent != nullptr && parent->code == Opcode::loop)
      changed = Carrier(function, definitions, *parent).run(used) || changed;
  });
  return changed;
}

}  // namespace swell::passes
