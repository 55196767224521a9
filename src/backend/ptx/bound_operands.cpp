#include "backend/ptx/bound_operands.h"

#include <fmt/format.h>

#include <deque>

#include "ir/walk.h"

namespace swell::backend::ptx {
namespace {

using ir::Opcode;

std::vector<ir::ValueId> operands_in_flight(const ir::Block& body) {
  // The group at the back is still open.
  std::deque<std::vector<ir::ValueId>> groups(1);
  for (const ir::Op& op : body.ops) {
    if (op.code == Opcode::wgmma && op.operands.size() > 1) groups.back().push_back(op.operands[1]);
    if (op.code == Opcode::wgmma_commit) groups.emplace_back();
    while (op.code == Opcode::wait_products && std::ssize(groups) > op.get<ir::Pending>().groups + 1)
      groups.pop_front();
  }
  std::vector<ir::ValueId> operands;
  for (const std::vector<ir::ValueId>& group : groups)
    operands.insert(operands.end(), group.begin(), group.end());
  return operands;
}

}  // namespace

std::string bound_operands(Writer& out, const ir::Block& body) {
  const std::vector<ir::ValueId> operands = operands_in_flight(body);
  if (operands.empty()) return "";
  int loops = 0;
  ir::walk(out.function().body, [&](const ir::Op& op) {
    if (op.code == Opcode::loop && !operands_in_flight(op.regions.front()).empty()) ++loops;
  });
  if (loops < 2) return "";

  // Every product reads shared memory.
  const std::string bytes = out.temporary(32), always = out.temporary(1), label = out.new_label();
  out.line("mov.u32 {}, %dynamic_smem_size", bytes);
  out.line("setp.ne.u32 {}, {}, 0", always, bytes);
  std::string reads = fmt::format("  @{} bra.uni {};\n", always, label);
  for (const ir::ValueId operand : operands) {
    for (const std::string& name : out.registers(operand)) out.line("mov.b32 {}, 0", name);
    reads += fmt::format("  st.volatile.shared.v4.b32 [{}], {};\n", kArena, out.list(operand));
  }
  // A path that ends is laid out of the way. One that ends in `trap` costs many registers.
  return fmt::format("{}  wgmma.wait_group.sync.aligned 0;\n  exit;\n{}:\n", reads, label);
}

}  // namespace swell::backend::ptx
