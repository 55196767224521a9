#include "runtime/steady_loop.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "backend/llvm/toolchain.h"
#include "ir/walk.h"
#include "support/text.h"

namespace swell::runtime {
namespace {

using Instructions = std::vector<amdgpu::Instruction>;
/// For each instruction, by number, those that can follow it, or that it can follow.
using Edges = std::vector<std::vector<int>>;

bool is_matrix(std::string_view text) { return text.starts_with("v_mfma") || text.starts_with("v_smfmac"); }

Edges successors_of(const Instructions& code) {
  Edges edges(code.size());
  for (int i = 0; i < std::ssize(code); ++i) {
    const std::string& text = code[i].text;
    const bool always_leaves = text.starts_with("s_branch") || text.starts_with("s_endpgm");
    if (!always_leaves && i + 1 < std::ssize(code)) edges[i].push_back(i + 1);
    if (!text.starts_with("s_branch") && !text.starts_with("s_cbranch")) continue;
    // The operand counts words from the next instruction, in 16 bits.
    const auto words = static_cast<std::int16_t>(std::stoi(text.substr(text.find(' ')), nullptr, 0));
    const std::uint64_t address = code[i].address + code[i].size_bytes + std::int64_t{4} * words;
    const auto target = std::ranges::lower_bound(code, address, {}, &amdgpu::Instruction::address);
    if (target != code.end()) edges[i].push_back(static_cast<int>(target - code.begin()));
  }
  return edges;
}

/// What can be reached from `pending` without passing `barrier`.
std::vector<bool> reach(const Edges& edges, std::vector<int> pending, int barrier) {
  std::vector<bool> reached(edges.size());
  while (!pending.empty()) {
    const int node = pending.back();
    pending.pop_back();
    if (node == barrier || reached[node]) continue;
    reached[node] = true;
    pending.insert(pending.end(), edges[node].begin(), edges[node].end());
  }
  return reached;
}

/// Each loop's instructions, by its head. A branch backwards need not be a loop, since LLVM moves rare blocks
/// out of line: an edge closes one only if every path to it passes its target.
std::map<int, std::vector<int>> natural_loops(const Edges& successors) {
  const int count = static_cast<int>(successors.size());
  const std::vector<bool> is_live = reach(successors, {0}, -1);
  Edges predecessors(count);
  for (int node = 0; node < count; ++node) {
    for (const int next : successors[node]) {
      if (is_live[node]) predecessors[next].push_back(node);
    }
  }
  std::map<int, std::vector<int>> loops;
  for (int head = 0; head < count; ++head) {
    if (head > 0 && predecessors[head].size() < 2) continue;
    const std::vector<bool> avoids_head = reach(successors, {0}, head);
    std::vector<int> latches = predecessors[head];
    std::erase_if(latches, [&](int node) { return avoids_head[node]; });
    if (latches.empty()) continue;
    const std::vector<bool> is_inside = reach(predecessors, latches, head);
    for (int i = 0; i < count; ++i) {
      if (const int node = (head + i) % count; i == 0 || is_inside[node]) loops[head].push_back(node);
    }
  }
  return loops;
}

/// The first prefix that fits decides.
constexpr auto kKinds = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"v_mfma", "matrix"},
    {"v_smfmac", "matrix"},
    {"v_", "vector"},
    {"buffer_", "global"},
    {"global_", "global"},
    {"flat_", "global"},
    {"ds_read", "lds read"},
    {"ds_", "lds other"},
    {"s_waitcnt", "wait"},
    {"s_barrier", "wait"},
    {"s_nop", "wait"},
    {"", "scalar"},
});

std::string kind_of(std::string_view text) {
  return std::string(
      std::ranges::find_if(kKinds, [&](const auto& kind) { return text.starts_with(kind.first); })->second);
}

/// What one lane moves, by the first word of the mnemonic that names a width; or 0.
std::int64_t lane_bytes(std::string_view mnemonic) {
  static const std::map<std::string, int> kWidths = {
      {"dwordx4", 16}, {"dwordx3", 12}, {"dwordx2", 8}, {"dword", 4}, {"short", 2},
      {"ushort", 2},   {"sshort", 2},   {"byte", 1},    {"ubyte", 1}, {"sbyte", 1},
      {"b128", 16},    {"b96", 12},     {"b64", 8},     {"b32", 4},   {"b16", 2},
      {"u16", 2},      {"i16", 2},      {"b8", 1},      {"u8", 1},    {"i8", 1}};
  const int addresses = mnemonic.starts_with("ds_read2") || mnemonic.starts_with("ds_write2") ? 2 : 1;
  for (const std::string& word : split(mnemonic, '_')) {
    if (kWidths.contains(word)) return std::int64_t{addresses} * kWidths.at(word);
  }
  return 0;
}

Explanation::Count describe(const std::string& text) {
  const std::vector<std::string> words = split(text, ' ');
  Explanation::Count count{.operation = words.front()};
  const std::string kind = kind_of(text);
  if (kind == "global" || kind.starts_with("lds")) count.bytes = lane_bytes(count.operation);
  if (count.bytes > 0) count.memory = kind == "global" ? "global" : "shared";
  if (std::ranges::find(words, "lds") != words.end()) count.operation += " lds";
  return count;
}

}  // namespace

std::vector<std::string> steady_loop(const amdgpu::CodeObject& code) {
  const amdgpu::KernelInfo& kernel = code.kernel();
  Instructions instructions = amdgpu::disassemble(code);
  std::erase_if(instructions, [&](const amdgpu::Instruction& each) {
    return each.address < kernel.code_begin || each.address >= kernel.code_end;
  });
  if (instructions.empty()) return {};
  const auto loops = natural_loops(successors_of(instructions));
  const auto weight = [](const std::vector<std::string>& texts) {
    return std::pair(std::ranges::count_if(texts, is_matrix), texts.size());
  };
  std::vector<std::string> best;
  for (const auto& [head, body] : loops) {
    if (std::ranges::count_if(body, [&](int node) { return loops.contains(node); }) > 1) continue;
    std::vector<std::string> texts;
    for (const int node : body) texts.push_back(instructions[node].text);
    if (weight(texts) > weight(best)) best = std::move(texts);
  }
  return best;
}

int steps_of_steady_loop(const ir::Function& function) {
  int steps = 1;
  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code == ir::Opcode::loop) steps = std::max(steps, op.get<ir::Loop>().steps);
  });
  return steps;
}

Explanation::SteadyLoop count_instructions(const std::vector<std::string>& loop, int steps) {
  std::map<std::string, int> kinds;
  std::map<std::string, Explanation::Count> mnemonics;
  for (const std::string& text : loop) {
    ++kinds[kind_of(text)];
    const Explanation::Count count = describe(text);
    ++mnemonics.emplace(count.operation, count).first->second.count;
  }
  Explanation::SteadyLoop summary{.steps = steps};
  for (const auto& [kind, count] : kinds) summary.kinds.push_back({.operation = kind, .count = count});
  for (const auto& [mnemonic, count] : mnemonics) summary.instructions.push_back(count);
  if (const int products = kinds["matrix"]; products > 0) {
    summary.others_per_matrix = static_cast<double>(std::ssize(loop) - products) / products;
  }
  return summary;
}

}  // namespace swell::runtime
