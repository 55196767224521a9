#include "runtime/amd_code.h"

#include <algorithm>
#include <cstdlib>

#include "backend/direct/compile.h"
#include "backend/llvm/print.h"
#include "backend/llvm/toolchain.h"
#include "runtime/spills.h"
#include "runtime/steady_loop.h"
#include "support/error.h"

namespace swell::runtime {
namespace {

void compile_directly(Code& code, const target::Target& chip) {
  const backend::direct::Assembly assembly = backend::direct::compile(code.thread, chip);
  code.overflow = assembly.overflow;
  if (!code.overflow.empty()) return;
  code.assembly = backend::direct::for_reading(assembly.text);
  code.code_object = std::make_shared<amdgpu::CodeObject>(amdgpu::assemble(assembly.text, code.target));
}

/// Products and no vector arithmetic: LLVM could at best give the same accesses and products.
bool is_lean(const std::vector<std::string>& loop) {
  const auto count = [&](std::string_view start) {
    return std::ranges::count_if(loop, [&](const std::string& text) { return text.starts_with(start); });
  };
  return count("v_mfma") > 0 && count("v_mfma") == count("v_");
}

}  // namespace

std::string chosen_backend(const std::string& given, const std::string& target) {
  const bool is_amd = target.starts_with("gfx");
  const char* variable = given.empty() && is_amd ? std::getenv("SWELL_BACKEND") : nullptr;
  std::string name = variable != nullptr ? variable : given;
  if (!name.empty() && name != "llvm" && name != "direct") {
    fail("unknown back end '{}'{}; AMD's chips have direct and llvm, and the other targets need none", name,
         variable != nullptr ? " in SWELL_BACKEND" : "");
  }
  if (!name.empty() && !is_amd)
    fail("the back end '{}' is for AMD targets, not {}; leave it out", name, target);
  return name;
}

void generate_amd_code(Code& code, const std::string& backend) {
  const target::Target& chip = target::find_target(code.target);
  if (backend == "llvm") return code.compile_llvm(backend::llvm::print(code.thread, chip));
  compile_directly(code, chip);
  if (backend == "direct") return;
  const std::vector<std::string> loop =
      spills(code) ? std::vector<std::string>() : steady_loop(*code.code_object);
  if (is_lean(loop)) return;
  Code other{.target = code.target};
  other.compile_llvm(backend::llvm::print(code.thread, chip));
  if (spills(other) || (!loop.empty() && loop.size() <= steady_loop(*other.code_object).size())) return;
  code.overflow.clear();
  code.llvm_ir = std::move(other.llvm_ir);
  code.assembly = std::move(other.assembly);
  code.code_object = std::move(other.code_object);
}

}  // namespace swell::runtime
