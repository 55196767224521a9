// The module, its kernel and its control flow.
#include "backend/llvm/print.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/llvm/toolchain.h"
#include "backend/llvm/writer.h"
#include "backend/ptx/print.h"
#include "ir/walk.h"
#include "support/error.h"

namespace swell::backend::llvm {
namespace {

using ir::Opcode;

// A lane has two files of registers, of which one can only accumulate and hold.
constexpr int kFileRegisters = 256;

/// Values, and the block that passes them on.
struct Edge {
  std::vector<Typed> values;
  std::string block;
};

Edge print_block(Writer& out, const ir::Block& block);

Edge edge_from_here(const Writer& out, const std::vector<ir::ValueId>& values) {
  Edge edge{{}, out.block()};
  for (const ir::ValueId value : values) edge.values.push_back(out.value(value));
  return edge;
}

void name_all(Writer& out, const std::vector<ir::ValueId>& values) {
  for (const ir::ValueId value : values) out.define(value, {type_name(out.type(value)), out.new_name()});
}

std::string phis(const Writer& out, const std::vector<ir::ValueId>& values, const Edge& first,
                 const Edge& second) {
  std::string text;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Typed& value = out.value(values[i]);
    text += fmt::format("  {} = phi {} [{}, %{}], [{}, %{}]\n", value.name, value.type, first.values[i].name,
                        first.block, second.values[i].name, second.block);
  }
  return text;
}

void join(Writer& out, const std::string& label, const ir::Op& op, const Edge& first, const Edge& second) {
  out.start_block(label);
  name_all(out, op.results);
  out.insert(out.mark(), phis(out, op.results, first, second));
}

void print_loop(Writer& out, const ir::Op& op) {
  const ir::Block& body = op.regions.front();
  const int bits = 8 * byte_size(out.type(body.arguments.front()).element);
  const Typed begin = out.index(op.indices[0], bits), end = out.index(op.indices[1], bits),
              step = out.index(op.indices[2], bits);
  const std::string top = out.new_label(), done = out.new_label();
  const bool is_conditional = op.get<ir::Loop>().is_conditional;
  const Typed enters = is_conditional ? out.value(op.operands.front())
                                      : out.compute("i1", "icmp slt {}, {}", begin.text(), end.name);
  out.line("br {}, label %{}, label %{}", enters.text(), top, done);
  const Edge skipped = edge_from_here(out, op.operands);
  out.start_block(top);
  const std::size_t mark = out.mark();
  name_all(out, body.arguments);
  const Edge last = print_block(out, body);
  const Typed next =
      out.compute(begin.type, "add {}, {}", out.value(body.arguments.front()).text(), step.name);
  // Counters are not negative, so that one which steps past the largest signed number still compares right.
  const Typed more = is_conditional ? last.values.front()
                     : op.get<ir::Loop>().is_tail
                         ? Typed{"i1", "false"}
                         : out.compute("i1", "icmp ult {}, {}", next.text(), end.name);
  out.line("br {}, label %{}, label %{}", more.text(), top, done);
  Edge entry = skipped, again = last;
  entry.values.insert(entry.values.begin(), begin);
  again.values.insert(again.values.begin(), next);
  out.insert(mark, phis(out, body.arguments, entry, again));
  join(out, done, op, skipped, last);
}

void print_branch(Writer& out, const ir::Op& op) {
  const std::array<std::string, 2> arms = {out.new_label(), out.new_label()};
  const std::string done = out.new_label();
  out.line("br {}, label %{}, label %{}", out.value(op.operands.front()).text(), arms[0], arms[1]);
  std::array<Edge, 2> edges;
  for (std::size_t i = 0; i < 2; ++i) {
    out.start_block(arms[i]);
    edges[i] = print_block(out, op.regions[i]);
    out.line("br label %{}", done);
  }
  join(out, done, op, edges[0], edges[1]);
}

/// Gives what the block yields.
Edge print_block(Writer& out, const ir::Block& block) {
  bool has_multiplied = false;
  for (const ir::Op& op : block.ops) {
    out.set_location(op.location);
    has_multiplied = has_multiplied || op.code == Opcode::mfma;
    if (op.code == Opcode::yield) return edge_from_here(out, op.operands);
    if (op.code == Opcode::loop) {
      print_loop(out, op);
    } else if (op.code == Opcode::branch) {
      if (std::exchange(has_multiplied, false))
        out.line(R"(call void asm sideeffect "{}", ""())", amdgpu::kSettleProducts);
      print_branch(out, op);
    } else {
      ensure(print_arithmetic(out, op) || print_effect(out, op), "an operation has no form in LLVM IR");
    }
  }
  return {};
}

/// Sums that fill half of a wave's registers go to the accumulator file. Left alone, LLVM keeps them in the
/// other, and moves what no longer fits there in every step.
bool needs_accumulator_file(const ir::Function& function, int waves_per_scheduler) {
  const ir::Definitions definitions = ir::definitions(function.body);
  int most = 0;
  ir::walk(function.body, [&](const ir::Op& op) {
    int registers = 0;
    for (const ir::ValueId value : op.operands) {
      if (op.code == Opcode::yield && ir::defined_by(definitions, value, Opcode::mfma) != nullptr)
        registers += function.type(value).width;
    }
    most = std::max(most, registers);
  });
  return waves_per_scheduler == 1 && most > kFileRegisters / 2;
}

}  // namespace

std::string entry_name(const ir::Function& function) { return ptx::entry_name(function); }

std::string print(const ir::Function& function, const target::Target& target) {
  const ir::Grid& grid = function.grid;
  const int waves_per_scheduler =
      (grid.waves * std::max(1, grid.persistent) + target.schedulers - 1) / target.schedulers;
  const bool accumulator_file = needs_accumulator_file(function, waves_per_scheduler);
  Writer out(function, target, accumulator_file);
  out.set_location({});
  std::string arguments;
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const Typed argument{"i64", fmt::format("%parameter{}", i)};
    const ir::ValueId value = function.parameters[i].value;
    arguments += (i == 0 ? "" : ", ") + argument.text();
    out.define(value, out.convert("trunc", argument, type_name(function.type(value))));
  }
  print_block(out, function.body);
  out.line("ret void");

  // With fma-mix-insts, LLVM 22 makes a product that is cast to f16 into a * b + 0, which loses the sign of a
  // zero.
  return fmt::format(
      "@arena = internal addrspace(3) global [{0} x i8] poison, align {1}\n\n"
      "define amdgpu_kernel void @{2}({3}) #0 !dbg !{4} {{\nentry:\n{5}}}\n\n"
      "attributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"{6},{6}\" \"amdgpu-waves-per-eu\"=\"{7}\" "
      "\"uniform-work-group-size\"=\"true\" \"target-features\"=\"-fma-mix-insts\"{9} }}\n\n{8}",
      std::max<std::int64_t>(1, grid.shared_bytes), layout::kSwizzlePeriodBytes, entry_name(function),
      arguments, kKernelMetadata, out.body(), grid.threads(), waves_per_scheduler,
      out.declarations(entry_name(function)),
      accumulator_file ? fmt::format(R"( "amdgpu-agpr-alloc"="{}")", kFileRegisters) : "");
}

}  // namespace swell::backend::llvm
