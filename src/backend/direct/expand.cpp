#include <utility>

#include "backend/direct/stages.h"

namespace swell::backend::direct {
namespace {

const char* move_between(File to, File from) {
  if (to == File::scalar) return from == File::vector ? "v_readfirstlane_b32" : "s_mov_b32";
  if (to == File::vector) return from == File::accumulator ? "v_accvgpr_read_b32" : "v_mov_b32";
  return from == File::accumulator ? "v_accvgpr_mov_b32" : "v_accvgpr_write_b32";
}

void expand_copy(const Operand& to, const Operand& from, std::vector<Instruction>& out) {
  if (to.file == from.file && to.first == from.first) return;
  const bool backwards = to.file == from.file && to.first > from.first;
  for (int i = 0; i < to.count; ++i) {
    const int word = backwards ? to.count - 1 - i : i;
    out.push_back(make(move_between(to.file, from.file), {to.slice(word)}, {from.slice(word)}));
  }
}

void expand_mask(Instruction access, std::vector<Instruction>& out) {
  Operand lanes = access.sources.back();
  lanes.hidden = access.masked = false;
  access.sources.pop_back();
  // One masked access after another needs no lanes switched on between them.
  if (out.back().results == Operands{kExec}) out.pop_back();
  out.push_back(make("s_mov_b64", {kExec}, {lanes}));
  out.push_back(std::move(access));
  out.push_back(make("s_mov_b64", {kExec}, {constant(~0U)}));
}

}  // namespace

void expand(Code& code) {
  std::vector<Instruction>& out = code.instructions;
  for (Instruction& instruction : std::exchange(out, {})) {
    if (instruction.unit == Unit::copy) {
      const std::size_t start = out.size();
      expand_copy(instruction.results[0], instruction.sources[0], out);
      for (std::size_t i = start; i < out.size(); ++i) out[i].location = instruction.location;
    } else if (instruction.masked) {
      expand_mask(std::move(instruction), out);
    } else {
      out.push_back(std::move(instruction));
    }
  }
}

}  // namespace swell::backend::direct
