#include "passes/note_bank_conflicts.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "ir/walk.h"

namespace swell::passes {
namespace {

using ir::Opcode;

constexpr int kMatrixRowBytes = 16;

int conflicts_of(const ir::Function& function, const ir::Op& op, const ir::Definitions& definitions,
                 const target::Target& target) {
  const ir::Type& type = function.type(op.code == Opcode::load ? op.result() : op.operands.front());
  const int bytes = op.code == Opcode::store_matrix ? kMatrixRowBytes : byte_size(type.element) * type.width;
  const bool reordered =
      op.code == Opcode::load && bytes == target.max_access_bytes && !target.wide_read_order.empty();
  std::vector<std::int64_t> offsets(target.lanes);
  for (int turn = 0; turn < target.lanes; ++turn) {
    const std::function<std::int64_t(int)> value_of = [&](int symbol) -> std::int64_t {
      if (const ir::Op* index = ir::defined_by(definitions, symbol, Opcode::index))
        return index::evaluate(index->indices.front(), value_of);
      const ir::Op* hardware = ir::defined_by(definitions, symbol, Opcode::hardware);
      if (hardware == nullptr || hardware->get<ir::Hardware>() != ir::Hardware::lane) return 0;
      return reordered ? target.wide_read_order[turn] : turn;
    };
    offsets[turn] = layout::swizzle(std::max<std::int64_t>(0, index::evaluate(op.indices.front(), value_of)),
                                    op.get<ir::Access>().swizzle_bytes);
  }
  return layout::bank_conflicts(offsets, bytes, target.shared_banks);
}

}  // namespace

void note_bank_conflicts(ir::Function& function, const target::Target& target) {
  const ir::Definitions definitions = ir::definitions(function.body);
  std::map<std::tuple<std::string_view, int, bool>, int> worst;
  ir::walk(function.body, [&](const ir::Op& op) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access == nullptr || access->buffer != ir::kSharedMemory) return;
    int& ways = worst[{op.location.file, op.location.line, op.code == Opcode::load}];
    ways = std::max(ways, conflicts_of(function, op, definitions, target));
  });
  for (const auto& [key, ways] : worst) {
    const auto& [file, line, reads] = key;
    function.note({file, line}, fmt::format("shared {} have {} bank conflicts", reads ? "reads" : "writes",
                                            ways == 1 ? "no" : fmt::format("{}-way", ways)));
  }
}

}  // namespace swell::passes
