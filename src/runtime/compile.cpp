#include "swell/compile.h"

#include <bit>

#include "backend/llvm/print.h"
#include "backend/llvm/toolchain.h"
#include "backend/pass_log.h"
#include "backend/pipeline.h"
#include "backend/ptx/print.h"
#include "ir/print.h"
#include "lang/kernel.h"
#include "passes/lower_records.h"
#include "runtime/amd_code.h"
#include "runtime/c_header.h"
#include "runtime/cache.h"
#include "runtime/explain.h"
#include "runtime/journal.h"
#include "runtime/mirror.h"
#include "runtime/names.h"
#include "runtime/ptxas.h"
#include "runtime/spills.h"
#include "support/environment.h"
#include "support/error.h"
#include "swell/spelling.h"

namespace swell {
namespace {

using runtime::kCpuTarget;
using runtime::Program;

constexpr int kMaxAlignmentBytes = 16;

passes::BufferFacts checked_facts(const ir::Buffer& buffer, const ArrayFacts& facts) {
  const int alignment = facts.alignment_bytes;
  if (alignment < byte_size(buffer.element) || alignment > kMaxAlignmentBytes ||
      !std::has_single_bit(static_cast<unsigned>(alignment))) {
    fail("the alignment of '{}' is given as {} bytes; it must be a power of two from {} to {}", buffer.name,
         alignment, byte_size(buffer.element), kMaxAlignmentBytes);
  }
  if (facts.unit_axis < -1 || facts.unit_axis >= std::ssize(buffer.shape)) {
    fail("the unit axis of '{}' is given as {}, but it has {} axes; give one of them, or -1", buffer.name,
         facts.unit_axis, buffer.shape.size());
  }
  return {facts.dense, facts.unit_axis, alignment, facts.small};
}

passes::Facts facts_of(const ir::Function& kernel, const CompileOptions& options) {
  passes::Facts facts{.check_bounds = options.check_bounds};
  for (const auto& [dim, size] : options.shape) {
    const std::int64_t first = facts.sizes.emplace(dim.name(), size).first->second;
    if (first != size) fail("{} is given as both {} and {}", dim.name(), first, size);
  }
  for (const auto& [name, array] : options.arrays) {
    facts.buffers[name] = checked_facts(runtime::find_named(kernel.buffers, name, "array"), array);
  }
  return facts;
}

void require_chip(const Program& program) {
  if (program.target == kCpuTarget)
    fail("a kernel for cpu has only tile IR; compile it for a chip to see more");
}

std::shared_ptr<Program> build(const Kernel& kernel, const Schedule& schedule,
                               const CompileOptions& options) {
  const target::Target* chip = runtime::find_chip(options.target);
  const ir::Function& traced = lang::function_of(kernel);
  lang::Directives directives = lang::directives_of(schedule);
  if (chip == nullptr) directives.balance.reset();
  auto program = std::make_shared<Program>();
  program->target = options.target;
  program->schedule = to_string(schedule);
  program->tile = backend::to_tile_ir(traced, directives, facts_of(traced, options));
  if (chip == nullptr) {
    passes::lower_records_on_tiles(program->tile);
    return program;
  }
  program->distributed = backend::to_distributed_ir(program->tile, directives, *chip);
  if (chip->family == target::Family::amd) {
    runtime::generate_amd_code(*program, directives, options.backend);
  } else {
    program->thread = backend::to_thread_ir(program->distributed, directives, *chip);
    program->assembly = backend::ptx::print(program->thread, runtime::wants_line_info());
  }
  return program;
}

}  // namespace

void runtime::Code::compile_llvm(std::string text) {
  llvm_ir = std::move(text);
  amdgpu::Compiled compiled = amdgpu::compile(llvm_ir, target);
  assembly = std::move(compiled.assembly);
  code_object = std::make_shared<amdgpu::CodeObject>(std::move(compiled.code_object));
}

const target::Target* runtime::find_chip(const std::string& name) {
  return name == kCpuTarget ? nullptr : &target::find_target(name);
}

runtime::Call runtime::checked_call(const Program& program, const Device& device,
                                    const Arguments& arguments) {
  if (device.target() != program.target) {
    fail("the kernel '{}' was compiled for {}, but the device {} needs the target {}", program.tile.name,
         program.target, device.name(), device.target());
  }
  return runtime::bind(program.function(), arguments);
}

CompiledKernel compile(const Kernel& kernel, const Schedule& schedule, const CompileOptions& given) {
  CompileOptions options = given;
  options.target = canonical_target(given.target);
  options.backend = runtime::chosen_backend(given.backend, options.target);
  options.check_bounds =
      options.target != kCpuTarget && (given.check_bounds || is_switched_on("SWELL_CHECK_BOUNDS"));
  const auto build_with = [&](const Schedule& chosen) { return build(kernel, chosen, options); };
  const auto build_checked = [&] {
    std::shared_ptr<Program> program = build_with(schedule);
    if (runtime::spills(*program)) runtime::refuse_spills(*program, schedule, build_with);
    return program;
  };
  if (backend::is_logging_passes()) return CompiledKernel(build_checked());
  return CompiledKernel(runtime::cached(runtime::cache_key(kernel, schedule, options), build_checked));
}

std::string CompiledKernel::text(Form form) const {
  if (form == Form::tile) return ir::to_string(program_->tile);
  require_chip(*program_);
  if (form == Form::llvm && !program_->code_object)
    fail("only AMD's chips are compiled through LLVM, not {}; ask for its assembly", program_->target);
  if (form == Form::llvm && program_->llvm_ir.empty())
    return backend::llvm::print(program_->thread, target::find_target(program_->target));
  if (form == Form::llvm) return program_->llvm_ir;
  if (form == Form::assembly) return program_->assembly;
  return ir::to_string(form == Form::distributed ? program_->distributed : program_->thread);
}

std::string CompiledKernel::binary() const {
  require_chip(*program_);
  if (program_->code_object) return program_->code_object->bytes();
  const std::optional<std::string> ptxas = runtime::find_ptxas();
  if (!ptxas) {
    fail(
        "a cubin needs ptxas, which is neither on PATH nor in CUDA_HOME/bin; install the CUDA toolkit, or "
        "take "
        "the PTX, which the driver compiles itself");
  }
  return runtime::assemble(*ptxas, program_->assembly, program_->target).cubin;
}

std::string CompiledKernel::header() const {
  require_chip(*program_);
  if (!program_->thread.logs.empty()) {
    fail("the kernel '{}' cannot go into a header, since only Swell's own launch reads its reports: {}",
         program_->tile.name, runtime::why_journal(program_->thread));
  }
  return runtime::c_header(*program_);
}

Explanation CompiledKernel::explain() const { return runtime::explain(*program_); }

void CompiledKernel::launch(const Device& device, const Arguments& arguments, Stream stream) const {
  const runtime::Call call = checked_call(*program_, device, arguments);
  if (call.workgroups > 0) runtime::start(runtime::Access::executor_of(device), *program_, call, stream);
}

void CompiledKernel::run(const Device& device, const Arguments& arguments) const {
  const runtime::Executor& executor = runtime::Access::executor_of(device);
  if (executor.is_host) {
    launch(device, arguments);
  } else if (runtime::Call call = checked_call(*program_, device, arguments); call.workgroups > 0) {
    runtime::run_mirrored(executor, *program_, std::move(call));
  }
}

}  // namespace swell
