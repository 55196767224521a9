#include "backend/direct/machine.h"

#include <algorithm>
#include <array>
#include <map>

namespace swell::backend::direct {
namespace {

/// The first prefix that fits decides.
constexpr auto kUnits = std::to_array<std::pair<std::string_view, Unit>>({
    {"v_mfma", Unit::matrix},
    {"v_", Unit::vector},
    {"copy", Unit::copy},
    {"ds_", Unit::shared_memory},
    {"buffer_", Unit::global_memory},
    {"global_", Unit::global_memory},
    {"s_load", Unit::scalar_memory},
    {"s_branch", Unit::branch},
    {"s_cbranch", Unit::branch},
    {"s_waitcnt", Unit::wait},
    {"wait_", Unit::wait},
    {"s_barrier", Unit::control},
    {"s_setprio", Unit::control},
    {"s_sleep", Unit::control},
    {"s_nop", Unit::control},
    {"s_endpgm", Unit::control},
    {"s_", Unit::scalar},
    {"", Unit::mark},
});

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

/// CDNA4 ISA, "Matrix Arithmetic Instructions". The f8f6f4 ones take twice as long unless both types are FP4.
int passes_of(const Instruction& product) {
  const bool is_slow = product.name.ends_with("f8f6f4") && !product.modifiers.ends_with("cbsz:4 blgp:4");
  return (product.name.find("32x32") != std::string::npos ? 8 : 4) * (is_slow ? 2 : 1);
}

bool depends(const Instruction& a, const Instruction& b) {
  if (overlap(a.results, b.sources) || overlap(a.results, b.results)) return true;
  const auto names = [](const Operands& operands, const Operand& wanted) {
    return std::ranges::any_of(operands, [&](const Operand& operand) { return overlap(operand, wanted); });
  };
  if (a.clobbers_scc && (names(b.sources, kScc) || names(b.results, kScc))) return true;
  return b.unit >= Unit::vector && names(a.results, kExec);
}

}  // namespace

Operand Operand::slice(int offset, int words) const {
  Operand part = *this;
  if (is_register()) part.first += offset;
  part.count = words;
  return part;
}

Operand hidden(Operand operand) {
  operand.hidden = true;
  return operand;
}

bool is_inline(std::uint32_t bits) {
  // The floats are 0.5, 1, 2 and 4, with either sign.
  const std::uint32_t exponent = bits >> 23 & 0xFF;
  return bits + 16 <= 80 || ((bits & 0x7FFFFF) == 0 && exponent >= 126 && exponent <= 129);
}

bool overlap(const Operand& a, const Operand& b) {
  return a.file == b.file && a.is_register() && a.id == b.id && a.first < b.first + b.count &&
         b.first < a.first + a.count;
}

bool overlap(const Operands& a, const Operands& b) {
  for (const Operand& one : a) {
    for (const Operand& other : b) {
      if (overlap(one, other)) return true;
    }
  }
  return false;
}

Instruction make(std::string name, Operands results, Operands sources, std::string modifiers) {
  Instruction made{std::move(name), std::move(results), std::move(sources), std::move(modifiers)};
  made.unit =
      std::ranges::find_if(kUnits, [&](const auto& row) { return made.name.starts_with(row.first); })->second;
  if (made.unit == Unit::matrix) made.passes = passes_of(made);
  made.clobbers_scc =
      made.unit == Unit::scalar && !starts_with_any(made.name, {"s_mov", "s_mul", "s_cselect"});
  made.transcendental = starts_with_any(made.name, {"v_rcp", "v_sqrt", "v_exp", "v_log"});
  return made;
}

Instruction numbered(std::string name, int number) {
  Instruction made = make(std::move(name));
  made.number = number;
  return made;
}

Instruction branch_if(bool scc, int label) {
  Instruction branch = numbered(scc ? "s_cbranch_scc1" : "s_cbranch_scc0", label);
  branch.sources = {kScc};
  return branch;
}

bool commute(const Instruction& a, const Instruction& b) { return !depends(a, b) && !depends(b, a); }

Operand Code::add_register(File file, int words) {
  registers.push_back({file, words});
  return {file, static_cast<int>(registers.size()) - 1, 0, words};
}

std::vector<Block> blocks_of(const Code& code) {
  std::vector<Block> blocks;
  std::map<int, int> by_label;
  for (int i = 0; i < std::ssize(code.instructions); ++i) {
    const Instruction& instruction = code.instructions[i];
    if (i == 0 || instruction.is_label() || code.instructions[i - 1].unit == Unit::branch)
      blocks.push_back({i, i});
    if (instruction.is_label()) by_label[instruction.number] = static_cast<int>(blocks.size()) - 1;
    ++blocks.back().end;
  }
  for (int i = 0; i < std::ssize(blocks); ++i) {
    const Instruction& last = code.instructions[blocks[i].end - 1];
    if (last.name != "s_branch" && i + 1 < std::ssize(blocks)) blocks[i].successors.push_back(i + 1);
    if (last.unit == Unit::branch) blocks[i].successors.push_back(by_label.at(last.number));
  }
  return blocks;
}

std::vector<int> loop_depths(const Code& code) {
  std::vector<int> depths(code.instructions.size());
  const std::vector<Block> blocks = blocks_of(code);
  for (const Block& block : blocks) {
    for (const int next : block.successors) {
      for (int i = blocks[next].begin; i < block.end; ++i) ++depths[i];
    }
  }
  return depths;
}

}  // namespace swell::backend::direct
