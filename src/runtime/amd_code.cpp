#include "runtime/amd_code.h"

#include <algorithm>
#include <cstdlib>

#include "backend/direct/compile.h"
#include "backend/direct/unrolling.h"
#include "backend/llvm/print.h"
#include "backend/llvm/toolchain.h"
#include "backend/pass_log.h"
#include "backend/pipeline.h"
#include "runtime/spills.h"
#include "runtime/steady_loop.h"
#include "support/error.h"
#include "swell/spelling.h"

namespace swell::runtime {
namespace {

void compile_directly(Code& code, const lang::Directives& schedule, const target::Target& chip) {
  code.thread = backend::to_thread_ir(code.distributed, schedule, chip);
  const backend::direct::Assembly assembly = backend::logged(
      "direct_back_end", nullptr, [&] { return backend::direct::compile(code.thread, chip); });
  code.overflow = assembly.overflow;
  if (!code.overflow.empty()) return;
  code.assembly = backend::direct::for_reading(assembly.text);
  code.code_object = std::make_shared<amdgpu::CodeObject>(amdgpu::assemble(assembly.text, code.target));
}

void compile_with_llvm(Code& code, const lang::Directives& schedule, const target::Target& chip) {
  code.thread = backend::to_thread_ir(code.distributed, schedule, chip);
  // LLVM can take minutes to find that out.
  code.overflow = carried_overflow(code.thread, chip);
  if (!code.overflow.empty()) return;
  backend::logged("llvm_back_end", nullptr,
                  [&] { code.compile_llvm(backend::llvm::print(code.thread, chip)); });
}

/// The steady loop's instructions for each step, or nothing if it has none or does not fit.
struct Length {
  double all = 0, products = 0, vector = 0;
};
std::optional<Length> length_of(const Code& code) {
  const std::vector<std::string> loop =
      spills(code) ? std::vector<std::string>() : steady_loop(*code.code_object);
  const auto count = [&](std::string_view start) {
    const auto all =
        std::ranges::count_if(loop, [&](const std::string& text) { return text.starts_with(start); });
    return static_cast<double>(all) / steps_of_steady_loop(code.thread);
  };
  if (loop.empty()) return std::nullopt;
  return Length{count(""), count("v_mfma"), count("v_") - count("v_mfma")};
}

}  // namespace

std::string chosen_backend(const std::string& given, const std::string& target) {
  const bool is_amd = target.starts_with("gfx");
  const char* variable = given.empty() && is_amd ? std::getenv("SWELL_BACKEND") : nullptr;
  std::string name = variable != nullptr ? variable : given;
  name = match_choice(name, {"direct", "llvm"}).value_or(name);
  if (!name.empty() && name != "llvm" && name != "direct") {
    fail("unknown back end '{}'{}; AMD's chips have direct and llvm, and the other targets need none{}", name,
         variable != nullptr ? " in SWELL_BACKEND" : "", suggest_choice(name, {"direct", "llvm"}));
  }
  if (!name.empty() && !is_amd)
    fail("the back end '{}' is for AMD targets, not {}; leave it out", name, target);
  return name;
}

void generate_amd_code(Code& code, const lang::Directives& schedule, const std::string& backend) {
  const target::Target& chip = target::find_target(code.target);
  if (backend == "llvm") return compile_with_llvm(code, schedule, chip);
  const std::optional<lang::Directives> unrolled =
      backend::direct::unrolled_by_slots(code.distributed, schedule);
  if (unrolled) compile_directly(code, *unrolled, chip);
  if (!code.code_object) compile_directly(code, schedule, chip);
  if (backend == "direct") return;
  // LLVM has little to save in a loop of products with no vector arithmetic, so it is not asked.
  const std::optional<Length> ours = length_of(code);
  if (ours && ours->products > 0 && ours->vector == 0) return;
  Code other{code.target, code.schedule, code.tile, code.distributed};
  compile_with_llvm(other, schedule, chip);
  if (!spills(other) && (!ours || length_of(other).value_or(Length()).all < ours->all))
    code = std::move(other);
}

}  // namespace swell::runtime
