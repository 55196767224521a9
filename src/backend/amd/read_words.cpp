#include <algorithm>

#include "backend/amd/lower.h"

namespace swell::backend::amd {
namespace {

using ir::Opcode;
using ir::ValueId;

constexpr int kWordBytes = 4;

/// Whether each aligned word that holds one of the buffer's bytes holds four.
bool has_whole_words(const ir::Buffer& buffer) {
  if (buffer.alignment_bytes < kWordBytes || buffer.shape.empty() || buffer.strides.back() != 1 ||
      buffer.shape.back() % kWordBytes != 0)
    return false;
  return std::all_of(buffer.strides.begin(), buffer.strides.end() - 1,
                     [](const Expr& stride) { return stride % kWordBytes == 0; });
}

Expr place_in_word(const Expr& address) {
  std::vector<index::Term> terms = address.terms();
  std::erase_if(terms,
                [](const index::Term& term) { return Expr({term}, 0).known_divisor() % kWordBytes == 0; });
  return Expr(std::move(terms), address.constant()) % kWordBytes;
}

/// The bytes that products take as scales, now or in a later step.
ir::ValueSet scale_bytes(const ir::Function& function) {
  ir::ValueSet scales;
  const auto follow = [&](ValueId result, ValueId source) {
    if (scales.contains(result)) scales.insert(source);
  };
  const auto visit = [&](const ir::Op& op) {
    if (op.code == Opcode::mfma) scales.insert(op.operands.begin() + 3, op.operands.end());
    if (op.code == Opcode::cast || op.code == Opcode::select)
      follow(op.result(), op.operands[op.operands.size() / 2]);
    for (std::size_t i = 0; op.code == Opcode::loop && i < op.results.size(); ++i) {
      const ir::Block& body = op.regions.front();
      follow(op.results[i], body.arguments[i + 1]);
      follow(body.arguments[i + 1], op.operands[i]);
      follow(body.arguments[i + 1], body.ops.back().operands[i]);
    }
  };
  std::size_t known = 0;
  do {
    known = scales.size();
    ir::walk(function.body, visit);
  } while (scales.size() != known);
  return scales;
}

}  // namespace

void read_scales_in_words(ir::Function& function) {
  const ir::ValueSet scales = scale_bytes(function);
  ir::ValueSet lanes;
  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code == Opcode::hardware && op.get<ir::Hardware>() == ir::Hardware::lane)
      lanes.insert(op.result());
  });
  lanes = ir::dependents(function.body, lanes);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code != Opcode::load || !scales.contains(op.result()) ||
        function.type(op.result()).element != Scalar::u8)
      return builder.add(std::move(op));
    const ir::Access access = op.get<ir::Access>();
    const Expr place = place_in_word(op.indices.front()), word = op.indices.front() - place;
    const bool may_widen = access.staged_from >= 0 || (ir::is_repeatable(function, op) &&
                                                       has_whole_words(function.buffers[access.buffer]));
    // Where lanes want different bytes, a load of each one's own is cheaper than a shift.
    if (!may_widen || place.variable_part().range().low < 0 || place.constant() < 0 ||
        word.known_divisor() % kWordBytes != 0 || ir::uses_any({.indices = {place}}, lanes))
      return builder.add(std::move(op));
    const std::vector<ValueId> byte = std::exchange(op.results, {});
    op.indices.front() = word;
    ValueId bits = builder.add(std::move(op), {Scalar::u32});
    // Apart, so that bytes a constant distance from each other share one shift and differ only in `op_sel`.
    for (const Expr& bytes : {place.variable_part(), Expr(place.constant())})
      bits = builder.compute(Opcode::shift_right, {bits, builder.index(bytes * 8, Scalar::u32)});
    builder.add({.code = Opcode::cast, .operands = {bits}, .results = byte});
  });
}

}  // namespace swell::backend::amd
