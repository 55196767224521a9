// Assembly, the kernel descriptor and the metadata: LLVM's "User Guide for AMDGPU Backend", code object V5.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "backend/direct/compile.h"
#include "backend/direct/stages.h"
#include "backend/llvm/print.h"
#include "support/sizes.h"
#include "support/text.h"

namespace swell::backend::direct {
namespace {

constexpr int kParameterBytes = 8, kCommentColumn = 72;
/// VCC, and the registers for XNACK and flat scratch, which hardware takes from the same file.
constexpr int kReservedScalars = 6;
/// A branch reaches 2^15 words.
constexpr int kBranchReachBytes = 4 << 15;

std::string to_string(const Operand& operand) {
  if (operand.file == File::none) return "off";
  if (operand.is_constant())
    return operand.bits + 16 <= 80 ? std::to_string(static_cast<int>(operand.bits))
                                   : fmt::format("{:#x}", operand.bits);
  for (const auto& [special, name] : {std::pair(kVcc, "vcc"), {kM0, "m0"}, {kExec, "exec"}}) {
    if (overlap(operand, special)) return name;
  }
  std::string name = operand.negated ? "-" : "";
  name += operand.file == File::scalar ? 's' : operand.file == File::vector ? 'v' : 'a';
  if (operand.is_virtual()) name += fmt::format("%{}.", operand.id);
  return operand.count == 1
             ? name + std::to_string(operand.first)
             : fmt::format("{}[{}:{}]", name, operand.first, operand.first + operand.count - 1);
}

/// Safe inside quotes and in a comment.
std::string plain(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](unsigned char letter) { return std::isprint(letter) == 0 || letter == '"' || letter == '\\'; },
      '?');
  return safe;
}

/// Through VCC, which holds nothing from one operation to the next.
std::string far_branch(const Instruction& branch, std::size_t place) {
  const std::string skip = branch.name == "s_branch" ? ""
                                                     : fmt::format("  s_cbranch_scc{} .Lnear{}\n",
                                                                   branch.name.ends_with('0') ? 1 : 0, place);
  return skip +
         fmt::format(
             "  s_getpc_b64 vcc\n.Lfrom{0}:\n  s_add_u32 vcc_lo, vcc_lo, (.L{1}-.Lfrom{0})&0xffffffff\n"
             "  s_addc_u32 vcc_hi, vcc_hi, (.L{1}-.Lfrom{0})>>32\n  s_setpc_b64 vcc\n.Lnear{0}:\n",
             place, branch.number);
}

std::string body_of(const Code& code) {
  // No instruction is longer than this.
  std::vector<int> addresses = {0};
  std::map<int, int> labels;
  std::map<int, bool> is_loop;
  for (const Instruction& each : code.instructions) {
    if (each.is_label()) labels[each.number] = addresses.back();
    if (each.unit == Unit::branch) is_loop[each.number] = labels.contains(each.number);
    addresses.push_back(addresses.back() + (each.unit == Unit::branch   ? 32
                                            : each.unit == Unit::matrix ? 16
                                                                        : 8));
  }
  std::string text;
  std::map<std::string_view, std::size_t> files;
  Location last;
  for (std::size_t i = 0; i < code.instructions.size(); ++i) {
    const Instruction& each = code.instructions[i];
    if (each.is_label() && is_loop.contains(each.number))
      text += fmt::format("{}.L{}:{}\n", is_loop[each.number] ? "\n" : "", each.number,
                          is_loop[each.number] ? "  ; loop" : "");
    if (each.unit == Unit::mark) continue;
    if (each.unit == Unit::branch && std::abs(labels[each.number] - addresses[i + 1]) >= kBranchReachBytes) {
      text += far_branch(each, i);
      continue;
    }
    const Location& at = each.location;
    if (at.line == 0 || (at.line == last.line && std::string_view(at.file) == last.file)) {
      text += "  " + to_string(each) + "\n";
      continue;
    }
    const auto [file, is_new] = files.try_emplace(at.file, files.size() + 1);
    if (is_new) text += fmt::format("  .file {} \"{}\"\n", file->second, plain(at.file));
    text += fmt::format("  .loc {} {}\n  {:{}} ; {}:{}\n", file->second, at.line, to_string(each),
                        kCommentColumn, plain(at.file), at.line);
    last = at;
  }
  return text;
}

std::string name_of(const ir::Function& function, const ir::Parameter& parameter) {
  switch (parameter.kind) {
    case ir::Parameter::Kind::address: return function.buffers[parameter.subject].name;
    case ir::Parameter::Kind::size: return function.dimensions[parameter.subject].name;
    case ir::Parameter::Kind::stride:
      return fmt::format("{}.stride{}", function.buffers[parameter.subject].name, parameter.axis);
    case ir::Parameter::Kind::quotient: return fmt::format("quotient{}", parameter.value);
    default: return "workgroups";
  }
}

std::string arguments_of(const ir::Function& function) {
  std::string text;
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const ir::Parameter& parameter = function.parameters[i];
    text += fmt::format("\n      - {{.name: !str \"{}{}\", .offset: {}, .size: {}, .value_kind: by_value}}",
                        plain(name_of(function, parameter)),
                        parameter.divisor == 1 ? "" : fmt::format("/{}", parameter.divisor),
                        kParameterBytes * i, kParameterBytes);
  }
  return text.empty() ? " []" : text;
}

constexpr std::string_view kKernel =
    R"(; {name} for {chip}: {threads} threads, {vectors} vector, {accumulators} accumulator and {scalars} scalar registers.
; It starts with the address of its arguments in s[0:1], the workgroup in s2 and the thread in v0.
  .amdgcn_target "amdgcn-amd-amdhsa--{chip}"
  .amdhsa_code_object_version 5
  .text
  .globl {name}
  .p2align 8
  .type {name},@function
{name}:
{body}.Lend:
  .size {name}, .Lend-{name}
; Instructions are fetched ahead, so nops follow the last.
  .p2alignl 6, 0xbf800000
  .fill 256, 4, 0xbf800000

  .rodata
  .p2align 6
  .amdhsa_kernel {name}
    .amdhsa_group_segment_fixed_size {shared}
    .amdhsa_kernarg_size {argument_bytes}
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_system_sgpr_workgroup_id_x 1
    .amdhsa_system_vgpr_workitem_id 0
    .amdhsa_next_free_vgpr {both}
    .amdhsa_next_free_sgpr {scalars}
    .amdhsa_accum_offset {accumulator_offset}
    .amdhsa_float_denorm_mode_32 3
    .amdhsa_float_denorm_mode_16_64 3
  .end_amdhsa_kernel

  .amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--{chip}
amdhsa.kernels:
  - .name: {name}
    .symbol: {name}.kd
    .args:{arguments}
    .kernarg_segment_size: {argument_bytes}
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {shared}
    .private_segment_fixed_size: 0
    .uses_dynamic_stack: false
    .wavefront_size: 64
    .max_flat_workgroup_size: {threads}
    .uniform_work_group_size: 1
    .vgpr_count: {both}
    .agpr_count: {accumulators}
    .sgpr_count: {all_scalars}
    .vgpr_spill_count: 0
    .sgpr_spill_count: {parked}
  .end_amdgpu_metadata
)";

/// Tools find a line table through a compile unit. This one, in DWARF 4, has only DW_AT_stmt_list.
constexpr std::string_view kCompileUnit = R"(  .section .debug_abbrev,"",@progbits
  .byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0
  .section .debug_info,"",@progbits
  .long 12
  .short 4
  .long 0
  .byte 8, 1
  .long 0
)";

}  // namespace

std::string to_string(const Instruction& instruction) {
  std::string text = instruction.name;
  const char* separator = " ";
  for (const Operands* operands : {&instruction.results, &instruction.sources}) {
    for (const Operand& operand : *operands) {
      if (!operand.hidden) text += std::exchange(separator, ", ") + to_string(operand);
    }
  }
  if (instruction.unit == Unit::branch || instruction.is_label())
    text += fmt::format(" .L{}", instruction.number);
  return text + instruction.modifiers;
}

std::string print(const Code& code, const Usage& usage, const ir::Function& function,
                  const target::Target& target) {
  using fmt::arg;
  const std::int64_t offset = round_up(usage.vectors, 4);
  return fmt::format(fmt::runtime(kKernel), arg("name", llvm::entry_name(function)), arg("chip", target.name),
                     arg("body", body_of(code)), arg("threads", function.grid.threads()),
                     arg("shared", function.grid.shared_bytes), arg("arguments", arguments_of(function)),
                     arg("argument_bytes", kParameterBytes * function.parameters.size()),
                     arg("vectors", usage.vectors), arg("accumulators", usage.accumulators),
                     arg("accumulator_offset", offset), arg("both", offset + usage.accumulators),
                     arg("scalars", usage.scalars), arg("all_scalars", usage.scalars + kReservedScalars),
                     arg("parked", usage.parked_scalars))
      .append(kCompileUnit);
}

std::string for_reading(const std::string& text) {
  std::string kept;
  for (const std::string& line : split(text.substr(0, text.size() - kCompileUnit.size() - 1), '\n')) {
    if (!line.starts_with("  .loc ") && !line.starts_with("  .file ")) kept += line + '\n';
  }
  return kept;
}

}  // namespace swell::backend::direct
