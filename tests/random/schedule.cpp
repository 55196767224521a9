#include "schedule.h"

#include <fmt/format.h>

#include <numeric>

#include "common/kernels.h"
#include "ir/print.h"
#include "lang/kernel.h"
#include "passes/remove_dead_code.h"
#include "runtime/ptxas.h"

namespace swell::test {
namespace {

class Scheduler {
 public:
  Scheduler(Dice& dice, const std::string& device, const Outline& outline)
      : dice_(dice), outline_(outline), is_amd_(device.starts_with("sim:gfx")) {}

  Schedule write_schedule() {
    const Dice::Part part(dice_, "schedule");
    if (outline_.sizes.contains('B')) schedule_.tile({{B, 1}});
    if (!outline_.has_products) {
      tile_freely();
    } else if (is_amd_) {
      tile_for_amd();
    } else {
      tile_for_sm_90a();
    }
    stage();
    deal_tiles();
    order_steps();
    balance();
    return schedule_.coalesce(!dice_.one_in(8)).linearize(!dice_.one_in(8));
  }

 private:
  Dim grid_dim() { return outline_.sizes.contains('M') && !dice_.one_in(2) ? M : N; }

  int divide(const Dim& dim) {
    if (!dice_.one_in(is_amd_ ? 3 : 8)) return 1;
    schedule_.divide(dim, 2);
    return pieces_[dim.name()[0]] = 2;
  }

  int cut_sum() {
    if (!dice_.one_in(4)) return 1;
    schedule_.cut(K, 2);
    return pieces_['K'] = 2;
  }

  void tile_freely() {
    const Dice::Part part(dice_);
    if (!outline_.sizes.contains('M')) {
      schedule_.tile({{N, dice_.pick({128, 128, 64, 40, 256, 512})}}).waves({{N, dice_.pick({1, 1, 2, 3})}});
      return;
    }
    for (const Dim& dim : {M, N, K})
      schedule_.tile({{dim, dice_.pick({8, 16, 16, 32, 4, 3, 7, 12, 40, 64})}});
    if (dice_.one_in(6)) schedule_.tile({{dice_.pick<Dim>({M, N, K}), 1}});
    schedule_.waves({{M, dice_.pick({1, 1, 2, 2, 3, 4, 8})}});
  }

  void tile_for_sm_90a() {
    const Dice::Part part(dice_);
    // A chain's first product lacks N.
    const bool along_n = !outline_.sizes.contains('L') && dice_.one_in(2);
    const Dim &rows = along_n ? N : M, &columns = along_n ? M : N;
    const int row_waves = dice_.pick({4, 4, 4, 8});
    const int column_waves = dice_.pick({1, 1, 1, 1, 2});
    const int depth_waves = row_waves * column_waves == 4 && dice_.one_in(5) ? 2 : 1;
    const int row_tile = 16 * row_waves * divide(rows) * (dice_.one_in(8) ? 2 : 1);
    const int column_tile = column_waves * divide(columns) * dice_.pick({8, 16, 16, 24, 32, 64});
    const int step = depth_waves * cut_sum() * dice_.pick({32, 32, 64, 64, 16, 48, 128});
    schedule_.tile({{rows, row_tile}, {columns, column_tile}, {K, step}});
    schedule_.waves({{rows, row_waves}, {columns, column_waves}, {K, depth_waves}});
    waves_ = row_waves * column_waves * depth_waves;
  }

  void tile_for_amd() {
    const Dice::Part part(dice_);
    const int side = dice_.one_in(5) ? 32 : 16;
    if (side == 32) schedule_.instruction(side);
    for (const Dim& dim : {M, N}) {
      const Dice::Part along(dice_);
      const int waves = dice_.pick({1, 1, 2, 2, side == 32 ? 1 : 4});
      const int pieces = divide(dim);
      const int repeats = pieces == 1 && side == 16 ? dice_.pick({1, 1, 1, 2, 3}) : 1;
      schedule_.tile({{dim, side * waves * pieces * repeats}}).waves({{dim, waves}});
      waves_ *= waves;
    }
    const int depth_waves = dice_.one_in(8) ? 2 : 1;
    const int step = depth_waves * cut_sum() * dice_.pick({32, 32, 64, 16, 128});
    schedule_.tile({{K, step}}).waves({{K, depth_waves}});
  }

  Staging staging_of_read() {
    const Dice::Part part(dice_);
    Staging staging{.into = dice_.one_in(4) ? Memory::registers : Memory::shared};
    staging.ahead = dice_.below(4);
    if (staging.into == Memory::registers) return staging;
    if (!is_amd_ && dice_.one_in(2)) staging.by = Role::producer;
    if (dice_.one_in(5)) staging.slots = staging.ahead + dice_.pick({1, 2, 3, is_amd_ ? 0 : 1});
    staging.non_temporal = dice_.one_in(8);
    return staging;
  }

  void stage() {
    const Dice::Part part(dice_);
    const Staging common = staging_of_read();
    const bool is_alike = dice_.one_in(2);
    for (const auto& [name, tensor] : outline_.tensors) {
      const Dice::Part tensor_part(dice_, name);
      if (tensor.is_output) {
        if (!is_amd_ && dice_.one_in(2)) schedule_.stage({name});
      } else if (dice_.below(6) > 0) {
        staged_[name] = is_alike ? common : staging_of_read();
        if (tensor.packing && tensor.parts.size() > 1 && dice_.one_in(3))
          staged_[name + encoding_of(*tensor.packing).parts({0, 0})[1].suffix] = staging_of_read();
      }
    }
    for (const auto& [name, staging] : staged_) schedule_.stage({name}, staging);
    for (const std::string& name : outline_.named) {
      const Dice::Part value_part(dice_, name);
      if (!dice_.one_in(2)) continue;
      schedule_.stage({name},
                      {dice_.one_in(2) ? Memory::shared : Memory::registers, dice_.pick({0, 0, 1, 2})});
    }
    if (!is_amd_ && dice_.one_in(4)) schedule_.cut(grid_dim(), dice_.pick({2, 4}));
    has_only_producers_ = is_alike && common.by == Role::producer;
  }

  void deal_tiles() {
    const Dice::Part part(dice_);
    bool may_persist = true, may_have_teams = has_only_producers_;
    if (outline_.has_one_sum && dice_.one_in(2)) {
      const Reduction reduction = dice_.pick<Reduction>(
          {Reduction::ordered, Reduction::stream, is_amd_ ? Reduction::ordered : Reduction::cluster,
           outline_.is_linear ? Reduction::atomic : Reduction::stream, Reduction::fill});
      schedule_.split(K, dice_.pick({2, 3, 4, 7}), reduction);
      may_persist = reduction != Reduction::cluster;
    } else if (!is_amd_ && dice_.one_in(3)) {
      schedule_.cluster(grid_dim(), dice_.pick({2, 2, 3, 4}));
    } else if (dice_.one_in(5)) {
      schedule_.mirror(grid_dim());
      may_have_teams = false;
    }
    if (may_persist && dice_.one_in(2)) {
      schedule_.persistent(dice_.pick({1, 1, 2}));
      if (!is_amd_ && dice_.one_in(may_have_teams ? 2 : 20)) schedule_.teams(2);
    }
    if (dice_.one_in(4)) schedule_.bands(grid_dim(), dice_.pick({2, 3}));
    schedule_.spread_over_dies(dice_.one_in(is_amd_ ? 3 : 20));
    schedule_.dependent_launch(dice_.one_in(is_amd_ ? 20 : 6));
  }

  void balance() {
    const Dice::Part part(dice_, "balance");
    if (dice_.one_in(3)) schedule_.balance(grid_dim(), {dice_.pick({8, 16}), dice_.pick({8, 24, 40})});
  }

  void order_steps() {
    const Dice::Part part(dice_);
    if (outline_.sizes.contains('K') && dice_.one_in(4)) schedule_.unroll(K, dice_.pick({2, 3}));
    schedule_.drain(!dice_.one_in(2));
    if (!outline_.has_products) return;
    schedule_.overlap_products(dice_.one_in(is_amd_ ? 20 : 2));
    if (!is_amd_) {
      schedule_.stagger(waves_ > 4 && dice_.one_in(3));
      schedule_.defer_products(dice_.one_in(has_only_producers_ ? 2 : 10));
      // Only sums that start from zero stay short enough to be exact under `fast`.
      schedule_.accumulate(
          dice_.pick<Accumulate>({Accumulate::precise, Accumulate::exact,
                                  outline_.has_one_sum ? Accumulate::fast : Accumulate::precise}));
      return;
    }
    if (dice_.one_in(outline_.has_one_sum ? 2 : 8))
      schedule_.phases(random_phases(dice_, outline_, staged_, pieces_))
          .stagger(waves_ > 1 && dice_.one_in(2));
    if (dice_.one_in(4)) schedule_.interleave({dice_.pick({1, 2, 4}), dice_.pick({1, 2}), 1});
    if (dice_.one_in(3)) schedule_.interleave();
    schedule_.prioritize_products(dice_.one_in(3));
  }

  Dice& dice_;
  const Outline& outline_;
  bool is_amd_;
  Schedule schedule_;
  PieceCounts pieces_;
  std::map<std::string, Staging> staged_;
  int waves_ = 1;
  bool has_only_producers_ = false;
};

std::string text_of(const Kernel& kernel) {
  ir::Function function = lang::function_of(kernel);
  passes::remove_dead_code(function);
  return ir::to_string(function);
}

/// Compiles for any sizes and strides, and for arrays too large for 32-bit offsets.
CompiledKernel compile_for_any(const Kernel& kernel, const Schedule& schedule, CompileOptions options) {
  for (const ir::Buffer& buffer : lang::function_of(kernel).buffers) {
    options.arrays[buffer.name] = {
        .dense = false, .alignment_bytes = byte_size(buffer.element), .small = false};
  }
  return compile(kernel, schedule, options);
}

}  // namespace

Trial under_random_schedule(Dice& dice, const std::string& device, const Kernel& kernel, Outline outline) {
  Schedule schedule = Scheduler(dice, device, outline).write_schedule();
  JitOptions options;
  std::string dynamic;
  for (const auto& [letter, size] : outline.sizes) {
    const Dim dim({letter});
    const Dice::Part part(dice, dim.name());
    if (std::string_view("BMNK").find(letter) == std::string_view::npos) {
      options.shape.push_back({dim, size});
    } else if (dice.one_in(3)) {
      options.dynamic.push_back(dim);
      dynamic += " " + dim.name();
      schedule.assume(dim % std::gcd(size, dice.pick({1, 8, 32, 96, 256})) == 0);
    }
  }
  const JitOptions fixed{.shape = options.shape};
  const bool knows_nothing = dice.one_in(20);
  if (knows_nothing) dynamic = " all sizes and strides";
  // ptxas takes longer than all the rest.
  const bool assembles = dice.one_in(device == "sim:sm_90a" ? 6 : 0);
  return {
      [=] { return fmt::format("{}{}\ndynamic:{}", text_of(kernel), to_string(schedule), dynamic); },
      std::move(outline.tensors),
      [=](const Device& on, const Arguments& arguments, bool is_reference) {
        const CompiledKernel compiled =
            knows_nothing && !is_reference
                ? compile_for_any(kernel, schedule, {on.target(), fixed.shape})
                : JitKernel(kernel, schedule, is_reference ? fixed : options).variant(on.target(), arguments);
        return [=] {
          if (assembles && on.target() == "sm_90a" && runtime::find_ptxas()) compiled.binary();
          compiled.run(on, arguments);
        };
      }};
}

}  // namespace swell::test
