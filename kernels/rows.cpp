#include "rows.h"

#include <algorithm>
#include <bit>

#include "quantize_kernel.h"

namespace swell::kernels {
namespace {

/// A thread takes this many neighbours at a time.
constexpr std::int64_t kRun = 8;
/// The longest row that a workgroup holds, and the columns of a tile that need not hold a whole one.
constexpr std::int64_t kMostColumns = 32768, kLooseColumns = 8192, kCrowdedColumns = 4096;
constexpr std::int64_t kFp8Block = 128;

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
std::int64_t power_above(std::int64_t n) {
  return static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(n));
}

struct Tiling {
  std::int64_t rows, columns, waves;
};

/// It depends on no batch size, so neither do the results.
Tiling tiling_for(const Call& call, const RowShape& shape, std::int64_t columns, bool holds_rows,
                  const Packing& packing) {
  const bool in_squares = packing.scaling == Scaling::block128;
  const bool is_amd = call.target.starts_with("gfx");
  // Each thread's elements are its loads in flight. With more than these, too few workgroups fit on a
  // processor.
  const std::int64_t lanes = is_amd ? 64 : 32,
                     thread_elements = is_amd || (!holds_rows && !in_squares && columns <= 256) ? 32 : 64;
  columns = std::max({columns, shape.group, kRun});
  Tiling tiling{};
  if (in_squares) {
    tiling = {kFp8Block, kFp8Block, kFp8Block * kFp8Block / thread_elements / lanes};
  } else if (!holds_rows && packing.layout == DataLayout::shuffled) {
    // Whole blocks of the data. With larger tiles of FP4, the H100 runs out of registers.
    tiling = packing.format == Format::mxfp4 ? Tiling{16, 128, 4} : Tiling{32, 256, 4};
  } else {
    if (!holds_rows) columns = ceil_div(columns, ceil_div(columns, kLooseColumns));
    if (shape.walks) columns = std::min(power_above(columns), kMostColumns);
    const std::int64_t along = power_above(ceil_div(columns, thread_elements));
    const std::int64_t step = std::max(along * kRun * shape.phases, shape.group);
    const std::int64_t threads = std::max(along, 4 * lanes);
    tiling = {threads / along, ceil_div(columns, step) * step, threads / lanes};
  }
  if (call.settings.has("tile")) {
    const std::vector<std::int64_t> sizes = call.settings.sizes("tile", 2);
    if (sizes[1] % std::max<std::int64_t>(shape.group, 1) != 0 || (in_squares && sizes[0] != kFp8Block))
      refuse("tile={} cuts through the numbers that share a scale; leave it out", call.settings.text("tile"));
    tiling.rows = sizes[0];
    tiling.columns = sizes[1];
  }
  tiling.waves = call.settings.integer_or("waves", tiling.waves);
  return tiling;
}

using Ending = std::function<void(KernelBuilder&, const Row&, const Row::Values&)>;

/// One launch over `columns` columns. `outputs` are the ending's tensors.
void launch_rows(const Call& call, Plan& plan, const RowWork& work, RowShape shape, std::int64_t columns,
                 const Packing& packing, const Ending& ending, Arguments outputs) {
  const Dim M("M"), N("N"), G("G"), E("E");
  const bool holds_rows = work.reduces || packing.scaling == Scaling::row;
  const bool is_dynamic = shape.group == 0 && !call.dynamic({N}).empty();
  // A weight, a bias and the work on FP4 codes together take too many registers for a long row to stay in
  // them.
  const bool is_crowded =
      call.target == "sm_90a" && packing.format == Format::mxfp4 && work.inputs.contains("bias");
  const std::int64_t most = call.settings.has("tile") ? call.settings.sizes("tile", 2)[1]
                            : is_crowded              ? kCrowdedColumns
                                                      : kMostColumns;
  shape.walks = holds_rows && (is_dynamic || columns > most);
  Tiling tiling =
      tiling_for(call, shape, is_crowded ? std::min(columns, most) : columns, holds_rows, packing);
  if (is_crowded && shape.walks && !call.settings.has("tile")) tiling.rows = 1;

  KernelBuilder kernel(work.name);
  const Row row(shape);
  ending(kernel, row, work.body(kernel, row));

  Schedule schedule = Schedule().tile({{M, tiling.rows}}).waves({{M, tiling.waves}});
  if (call.settings.has("persistent"))
    schedule.persistent(static_cast<int>(call.settings.integer("persistent")));
  JitOptions options{.dynamic = work.dynamic};
  options.dynamic.push_back(M);
  if (shape.group == 0) {
    schedule.tile({{N, tiling.columns}});
  } else {
    schedule.tile({{G, tiling.columns / shape.group}});
    options.shape = {{E, shape.group / shape.phases}};
    const bool scales_have_groups = outputs.contains("y_scale") && outputs.at("y_scale").shape.size() == 2;
    if (!scales_have_groups) options.shape.push_back({G, ceil_div(columns, shape.group)});
  }
  if (is_dynamic) options.dynamic.push_back(N);
  if (is_dynamic && columns % kRun == 0) schedule.assume(N % kRun == 0);
  // These count the blocks of rows of the shuffled layouts, and of squares.
  if (packing.layout == DataLayout::shuffled) options.dynamic.emplace_back("A");
  if (packing.scale_layout == ScaleLayout::shuffled || packing.scaling == Scaling::block128)
    options.dynamic.emplace_back("P");
  outputs.insert(work.inputs.begin(), work.inputs.end());
  plan.launch(kernel.finish(), schedule, outputs, options);
}

void plan_plain(const Call& call, Plan& plan, const RowWork& work, const ArrayView& y) {
  const auto ending = [&](KernelBuilder& kernel, const Row& row, const Row::Values& values) {
    const Tensor output = kernel.output("y", y.type, row.dims());
    // A row that is read twice should not lose its place in the cache to the results.
    const AccessOptions writing = {.non_temporal = row.shape().walks};
    row.for_each_tile([&] { write(output, broadcast(cast(values(0), y.type), row.dims()), writing); });
  };
  launch_rows(call, plan, work, {}, y.shape[1], {}, ending, {{"y", y}});
}

void fill_with_ones(Plan& plan, const ArrayView& scales) {
  const Dim I("I");
  KernelBuilder kernel("ones");
  write(kernel.output("ones", f32, {I}), full(f32, {I}, 1));
  plan.launch(kernel.finish(), Schedule().tile({{I, 1024}}), {{"ones", scales}}, {.dynamic = {I}});
}

void plan_quantized(const Call& call, Plan& plan, const RowWork& work, Scalar type, const TensorView& y) {
  const Packing& packing = *y.packing;
  const std::int64_t columns = y.shape[1];
  if (y.shape[0] == 0 || columns == 0) {
    if (packing.scaling == Scaling::tensor || packing.scaling == Scaling::row)
      fill_with_ones(plan, y.parts[1]);
    return;
  }
  zero_padded_parts(plan, y);
  Arguments outputs = {{"y", y.parts[0]}};
  if (y.parts.size() > 1) outputs.emplace("y_scale", y.parts[1]);
  if (packing.scaling == Scaling::tensor) {
    const ArrayView largest = plan.temporary(u32, {1});
    plan.zero(largest);
    RowWork search = work;
    search.name = "largest";
    launch_rows(call, plan, search, row_shape_for(packing), columns, {.scaling = packing.scaling},
                write_largest, {{"largest", largest}});
    outputs.emplace("largest", largest);
  }
  const auto ending = [&](KernelBuilder& kernel, const Row& row, const Row::Values& values) {
    // Rounded as a plain y is, so that the bytes are those of quantizing that.
    const Row::Values rounded = [&](int phase) { return cast(cast(values(phase), type), f32); };
    write_quantized(kernel, row, row.kept(work.only_copies ? values : rounded), type, packing,
                    parse_scale_rule(call.settings.text("scale_rule")));
  };
  launch_rows(call, plan, work, row_shape_for(packing), columns, packing, ending, outputs);
}

}  // namespace

RowWork copying(const ArrayView& x) {
  const auto body = [type = x.type](KernelBuilder& kernel, const Row& row) {
    return row.values_of(kernel.input("x", type, {Dim("M"), Dim("N")}));
  };
  return {.name = "quantize",
          .body = body,
          .inputs = {{"x", as_matrix(x, "x")}},
          .reduces = false,
          .only_copies = true};
}

void plan_rows(const Call& call, Plan& plan, const RowWork& work) {
  const Scalar type = call["x"].parts[0].type;
  const TensorView y = as_matrix(call["y"], "y");
  if (!y.packing) return plan_plain(call, plan, work, y.parts[0]);
  const Packing& packing = *y.packing;
  const bool is_fused = packing.layout == DataLayout::row_major && packing.scaling != Scaling::tensor &&
                        packing.scaling != Scaling::block128;
  RowWork source = work;
  if (!is_fused && !work.only_copies) {
    const ArrayView wide = plan.temporary(type, y.shape);
    plan_plain(call, plan, work, wide);
    plan.mark_main();
    source = copying(wide);
  }
  if (packing.layout != DataLayout::sm90_native_wide) return plan_quantized(call, plan, source, type, y);
  const TensorView row_major = plan.temporary(Packing{packing.format}, y.shape);
  plan_quantized(call, plan, source, type, row_major);
  plan_packing(plan, row_major, y);
}

}  // namespace swell::kernels
