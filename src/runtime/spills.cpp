#include "runtime/spills.h"

#include <algorithm>
#include <bit>

#include "ir/walk.h"
#include "support/error.h"

namespace swell::runtime {
namespace {

/// Each costs a compile.
constexpr int kMaxAttempts = 3;

std::string shortage_of(const Code& program) {
  if (!program.code_object) return program.overflow;
  const amdgpu::KernelInfo& kernel = program.code_object->kernel();
  return fmt::format(
      "each lane uses {} ({} of them accumulators), spills {} more and needs {} bytes of scratch",
      kernel.vgprs, kernel.agprs, kernel.spilled_vgprs, kernel.scratch_bytes);
}

std::string tile_text(const std::vector<DimValue>& tile) {
  std::string text;
  for (const auto& [dim, size] : tile)
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", dim.name(), size);
  return text;
}

}  // namespace

bool spills(const Code& program) {
  if (!program.code_object) return !program.overflow.empty();
  const amdgpu::KernelInfo& kernel = program.code_object->kernel();
  return kernel.spilled_vgprs > 0 || kernel.scratch_bytes > 0;
}

std::string carried_overflow(const ir::Function& thread, const target::Target& chip) {
  // What all lanes agree on may be in these.
  constexpr int kScalarRegisters = 104;
  std::int64_t most = 0;
  ir::walk(thread.body, [&](const ir::Op& op) {
    if (op.code != ir::Opcode::loop) return;
    std::int64_t bytes = 0;
    for (const ir::ValueId value : op.results)
      bytes += thread.type(value).width * byte_size(thread.type(value).element);
    most = std::max(most, bytes / 4);
  });
  if (most <= chip.max_registers_per_thread + kScalarRegisters) return "";
  return fmt::format("a loop carries {} registers from step to step, and a lane has {}", most,
                     chip.max_registers_per_thread);
}

void refuse_spills(const Program& program, Schedule schedule,
                   const std::function<std::shared_ptr<Program>(const Schedule&)>& build) {
  std::vector<DimValue> tile;
  // The tiles on the grid, which size a kernel's results.
  std::vector<std::size_t> on_grid;
  for (const ir::Dimension& dimension : program.tile.dimensions) {
    if (dimension.on_grid) on_grid.push_back(tile.size());
    tile.push_back({Dim(dimension.name), dimension.tile});
  }
  const std::string given = tile_text(tile);
  std::string way_out = "use a smaller tile, fewer stages or more waves";
  for (int attempt = 0; attempt < kMaxAttempts && !on_grid.empty(); ++attempt) {
    std::int64_t& largest =
        tile[std::ranges::max(on_grid, {}, [&](std::size_t dim) { return tile[dim].value; })].value;
    largest = static_cast<std::int64_t>(
        std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(largest - 1, 1))));
    try {
      if (spills(*build(schedule.tile(tile)))) continue;
      way_out = fmt::format("the tile {} fits with the same waves", tile_text(tile));
      break;
    } catch (const Error& error) {
      // The schedule may not take this tile, and still take the next.
      if (error.kind() != Error::Kind::bad_input) throw;
    }
  }
  fail("the kernel '{}' does not fit the registers of {} with the tile {} on {} waves: {}; {}",
       program.tile.name, program.target, given, program.thread.grid.waves, shortage_of(program), way_out);
}

}  // namespace swell::runtime
