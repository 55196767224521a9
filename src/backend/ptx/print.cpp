// The module, its entry and its control flow.
#include "backend/ptx/print.h"

#include <algorithm>
#include <cctype>

#include "backend/ptx/bound_operands.h"
#include "backend/ptx/writer.h"
#include "ir/walk.h"
#include "support/error.h"
#include "support/sizes.h"

namespace swell::backend::ptx {
namespace {

using ir::Opcode;

void print_block(Writer& out, const ir::Block& block, const std::vector<ir::ValueId>& results);

/// `wait` follows the loop and retires its last product. ptxas serializes every product unless that wait
/// comes before the path that skips the loop joins in.
void print_loop(Writer& out, const ir::Op& op, const ir::Op* wait) {
  const ir::Block& body = op.regions.front();
  const std::vector<ir::ValueId> carried(body.arguments.begin() + 1, body.arguments.end());
  const int bits = register_bits(out.type(body.arguments.front()));
  const std::string counter = out.reg(body.arguments.front()), end = out.index(op.indices[1], bits),
                    step = out.index(op.indices[2], bits);
  const std::string top = out.new_label(), done = out.new_label(), more = out.temporary(1);
  const auto heed_condition = [&] {
    if (op.get<ir::Loop>().is_conditional) out.line("mov.pred {}, {}", more, out.reg(carried.front()));
  };
  out.move(carried, op.operands);
  out.line("mov.b{} {}, {}", bits, counter, out.index(op.indices[0], bits));
  out.line("setp.lt.s{} {}, {}, {}", bits, more, counter, end);
  heed_condition();
  out.line("@!{} bra.uni {}", more, done);
  const std::string start = bound_operands(out, body);
  out.raw(top + ":\n  .pragma \"nounroll\";\n" + start);
  print_block(out, body, carried);
  out.locate(op.location);
  out.line("add.s{0} {1}, {1}, {2}", bits, counter, step);
  // Counters are not negative, so that one which steps past the largest signed number still compares right.
  out.line("setp.lt.u{} {}, {}, {}", bits, more, counter, end);
  heed_condition();
  out.line("@{} bra.uni {}", more, top);
  if (wait != nullptr) print_effect(out, *wait);
  out.raw(done + ":\n");
  for (std::size_t i = 0; i < carried.size(); ++i) out.share_registers(op.results[i], carried[i]);
}

void print_branch(Writer& out, const ir::Op& op) {
  const std::string otherwise = out.new_label(), done = out.new_label();
  out.line("@!{} bra.uni {}", out.reg(op.operands.front()), otherwise);
  print_block(out, op.regions[0], op.results);
  out.line("bra.uni {}", done);
  out.raw(otherwise + ":\n");
  print_block(out, op.regions[1], op.results);
  out.raw(done + ":\n");
}

bool touches_global_memory(const ir::Op& op) {
  bool touches = false;
  ir::walk(op, [&](const ir::Op& inner) {
    const auto* access = std::get_if<ir::Access>(&inner.attribute);
    touches = touches || std::holds_alternative<ir::Transfer>(inner.attribute) ||
              (access != nullptr && access->buffer != ir::kSharedMemory);
  });
  return touches;
}

/// `results` receive what the block yields.
void print_block(Writer& out, const ir::Block& block, const std::vector<ir::ValueId>& results) {
  bool must_wait = out.function().grid.dependent && &block == &out.function().body;
  for (auto next = block.ops.begin(); next != block.ops.end();) {
    const ir::Op& op = *next++;
    out.locate(op.location);
    if (must_wait && touches_global_memory(op)) {
      // Only now, so that at most one kernel waits behind this one.
      out.line("griddepcontrol.wait");
      out.line("griddepcontrol.launch_dependents");
      must_wait = false;
    }
    if (op.code == Opcode::loop) {
      const bool waits = next != block.ops.end() && next->code == Opcode::wait_products;
      print_loop(out, op, waits ? &*next++ : nullptr);
    } else if (op.code == Opcode::branch) {
      print_branch(out, op);
    } else if (op.code == Opcode::yield) {
      out.move(results, op.operands);
    } else {
      ensure(print_arithmetic(out, op) || print_effect(out, op), "an operation has no form in PTX");
    }
  }
}

/// Prints the code that reads the arguments, and gives their declarations.
std::string print_arguments(Writer& out) {
  const ir::Function& function = out.function();
  // PTX ISA, `.entry`: what every driver takes before version 8.1.
  constexpr std::int64_t kMostBytes = 4096;
  const std::int64_t bytes =
      round_up(8 * std::ssize(function.parameters), 64) + 128 * std::ssize(function.tensor_maps);
  if (bytes > kMostBytes) {
    fail(
        "the kernel '{}' has {} bytes of arguments, and sm_90a takes {}: 8 for each address, size and "
        "stride, "
        "and 128 for each staged box; stack some tensors, or stage fewer",
        function.name, bytes, kMostBytes);
  }
  std::string declarations;
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const ir::ValueId value = function.parameters[i].value;
    declarations += fmt::format("{}\n  .param .u64 parameter{}", i == 0 ? "" : ",", i);
    out.line("ld.param.u{} {}, [parameter{}]", register_bits(function.type(value)), out.reg(value), i);
  }
  for (std::size_t i = 0; i < function.tensor_maps.size(); ++i) {
    declarations += fmt::format(",\n  .param .align 64 .b8 map{}[128]", i);
    out.line(".reg .b64 %map{}", i);
    out.line("mov.b64 %map{0}, map{0}", i);
    out.line("cvta.param.u64 %map{0}, %map{0}", i);
    out.line("prefetch.tensormap [%map{}]", i);
  }
  return declarations;
}

}  // namespace

std::string entry_name(const ir::Function& function) {
  std::string name = "swell_" + function.name;
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
  return name;
}

std::string print(const ir::Function& function, bool with_lines) {
  Writer out(function, with_lines);
  // Most of the start-up prepares the rings. With no line, a profiler would charge it to whichever comes
  // first.
  if (!function.rings.empty()) out.locate(function.rings.front().location);
  const std::string arguments = print_arguments(out);
  out.line("mov.u32 {}, arena", kArena);
  // A matrix descriptor has 14 bits for an address, in units of 16 bytes.
  out.line(".reg .b32 %arena_units");
  out.line("bfe.u32 %arena_units, {}, 4, 14", kArena);
  print_block(out, function.body, {});
  out.line("ret");
  const ir::Grid& grid = function.grid;
  // With this, ptxas takes every register that it may. Products need them, but other kernels hide their loads
  // behind more workgroups.
  const bool claims_registers =
      grid.persistent != 0 || grid.producer_waves != 0 || ir::contains(function.body, Opcode::wgmma);
  const std::string occupancy =
      claims_registers ? fmt::format(".minnctapersm {}\n", std::max(1, grid.persistent)) : "";
  return fmt::format(
      ".version 8.0\n.target sm_90a\n.address_size 64\n\n.extern .shared .align {} .b8 arena[];\n\n"
      ".visible .entry {}({})\n.reqntid {}\n{}{}{{\n{}}}\n{}",
      layout::kSwizzlePeriodBytes, entry_name(function), arguments, grid.threads(), occupancy,
      grid.cluster > 1 ? fmt::format(".reqnctapercluster {}\n", grid.cluster) : "", out.finish(),
      out.files());
}

}  // namespace swell::backend::ptx
