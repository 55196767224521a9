#include "runtime/page/shared_accesses.h"

#include <algorithm>

#include "ir/evaluate.h"
#include "ir/walk.h"

namespace swell::runtime::page {
namespace {

using ir::Opcode;

constexpr int kMatrixRowBytes = 16;

/// The integers of one lane of the first wave, as each operation first gives them.
class Lane {
 public:
  Lane(const ir::Function& function, int number)
      : function_(function), number_(number), bits_(function.values.size()) {
    run(function.body);
  }

  std::int64_t value_of(const Expr& expr) const {
    return index::evaluate(expr, [&](int symbol) { return ir::to_integer(type(symbol), bits_[symbol]); });
  }

 private:
  Scalar type(ir::ValueId value) const { return function_.type(value).element; }

  bool is_integer(ir::ValueId value) const {
    return !is_float(type(value)) && function_.type(value).width == 1;
  }

  std::uint64_t result_of(const ir::Op& op) const {
    const Scalar result = type(op.result());
    if (op.code == Opcode::constant) return op.get<ir::Bits>().value;
    if (op.code == Opcode::index) return ir::from_integer(result, value_of(op.indices.front()));
    if (op.code == Opcode::hardware) return op.get<ir::Hardware>() == ir::Hardware::lane ? number_ : 0;
    if (op.code == Opcode::test)
      return std::ranges::all_of(op.indices, [&](const Expr& each) { return value_of(each) >= 0; }) ? 1 : 0;
    if (info(op.code).effect != ir::OpcodeInfo::Effect::elementwise || op.code > Opcode::bitcast) return 0;
    std::vector<std::uint64_t> operands;
    for (const ir::ValueId operand : op.operands) {
      if (!is_integer(operand)) return 0;
      operands.push_back(bits_[operand]);
    }
    return ir::evaluate(op.code, result, type(op.operands.back()), operands);
  }

  void run(const ir::Block& block) {
    for (const ir::Op& op : block.ops) {
      if (op.code == Opcode::loop) {
        const std::vector<ir::ValueId>& arguments = op.regions.front().arguments;
        bits_[arguments[0]] = ir::from_integer(type(arguments[0]), value_of(op.indices[0]));
        for (std::size_t i = 0; i < op.results.size(); ++i)
          bits_[op.results[i]] = bits_[arguments[i + 1]] = bits_[op.operands[i]];
      }
      for (const ir::Block& region : op.regions) run(region);
      if (op.code == Opcode::branch) {
        const ir::Block& taken = op.regions[bits_[op.operands.front()] != 0 ? 0 : 1];
        for (std::size_t i = 0; i < op.results.size(); ++i)
          bits_[op.results[i]] = bits_[taken.ops.back().operands[i]];
      } else if (op.regions.empty() && op.results.size() == 1 && is_integer(op.result())) {
        bits_[op.result()] = result_of(op);
      }
    }
  }

  const ir::Function& function_;
  int number_;
  std::vector<std::uint64_t> bits_;
};

}  // namespace

std::vector<SharedAccess> shared_accesses(const ir::Function& function, const target::Target& chip) {
  std::vector<Lane> lanes;
  lanes.reserve(chip.lanes);
  for (int lane = 0; lane < chip.lanes; ++lane) lanes.emplace_back(function, lane);
  std::vector<SharedAccess> accesses;
  ir::walk(function.body, [&](const ir::Op& op) {
    const auto* attribute = std::get_if<ir::Access>(&op.attribute);
    if (attribute == nullptr || attribute->buffer != ir::kSharedMemory) return;
    const ir::Type& type = function.type(op.code == Opcode::load ? op.result() : op.operands.front());
    SharedAccess& access = accesses.emplace_back(SharedAccess{op.code, op.location});
    access.bytes = op.code == Opcode::store_matrix ? kMatrixRowBytes : byte_size(type.element) * type.width;
    const bool reordered =
        op.code == Opcode::load && access.bytes == chip.max_access_bytes && !chip.wide_read_order.empty();
    for (int turn = 0; turn < chip.lanes; ++turn) {
      access.lanes.push_back(reordered ? chip.wide_read_order[turn] : turn);
      access.offsets.push_back(
          std::max<std::int64_t>(0, lanes[access.lanes.back()].value_of(op.indices.front())));
    }
    access.ways = layout::bank_conflicts(access.offsets, access.bytes, chip.shared_banks);
  });
  return accesses;
}

}  // namespace swell::runtime::page
