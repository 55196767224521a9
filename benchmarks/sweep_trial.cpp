#include "sweep_trial.h"

#include <fmt/format.h>

#include <sstream>

#include "support/error.h"

namespace swell::sweep {

using kernels::Products;

kernels::GemmProblem Case::problem() const {
  kernels::GemmProblem problem = {.target = "sm_90a",
                                  .m = m,
                                  .n = n,
                                  .k = k,
                                  .m_is_compiled_in = at_launch == AtLaunch::none,
                                  .k_multiple = k};
  const bool copies_scales = products == Products::scales_by_block || products == Products::scales_by_row;
  if (at_launch == AtLaunch::all) problem.k_multiple = copies_scales ? 512 : 64;
  if (products == Products::decoded || products == Products::wide) {
    problem.a = problem.b = {.format = Format::bf16};
  } else if (products >= Products::scales_by_block) {
    problem.a = {.format = Format::e4m3, .scaling = Scaling::row_block128};
    problem.b = {.format = Format::e4m3, .scaling = Scaling::block128};
    problem.scales_by_block = products == Products::scales_by_block;
  } else {
    problem.a =
        problem.b = {.format = Format::e4m3, .scaling = has_row_scales ? Scaling::row : Scaling::tensor};
    if (products != Products::promoted) problem.accumulate = Accumulate::fast;
  }
  if (products == Products::narrow_decoded)
    problem.b = {.format = Format::mxfp4, .layout = DataLayout::sm90_native_fp8};
  if (products == Products::decoded) {
    problem.b = {.format = Format::mxfp4, .layout = DataLayout::sm90_native};
    problem.accumulate = Accumulate::exact;
  }
  return problem;
}

std::string to_line(const Trial& trial) {
  const auto& [what, tiling, parts, reduce, most_stages, is_balanced, microseconds] = trial;
  return fmt::format("{} {:d} {} {} {} {} {} {} {} {} {} {} {:d} {:.2f}", static_cast<int>(what.products),
                     what.has_row_scales, static_cast<int>(what.at_launch), what.m, what.n, what.k,
                     fmt::join(tiling.tile, " "), fmt::join(tiling.waves, " "),
                     fmt::join(tiling.cluster, " "), parts, static_cast<int>(reduce), most_stages,
                     is_balanced, microseconds);
}

Trial parse_trial(const std::string& line) {
  Trial trial;
  auto& [what, tiling, parts, reduce, most_stages, is_balanced, microseconds] = trial;
  std::istringstream words(line);
  int products = 0, at_launch = 0, reduction = 0;
  words >> products >> what.has_row_scales >> at_launch >> what.m >> what.n >> what.k;
  for (std::int64_t& size : tiling.tile) words >> size;
  for (std::int64_t& count : tiling.waves) words >> count;
  words >> tiling.cluster[0] >> tiling.cluster[1] >> parts >> reduction >> most_stages >> is_balanced >>
      microseconds;
  if (!words || products < 0 || products >= kernels::kProductKinds) fail("'{}' is no line of a sweep", line);
  what.products = static_cast<Products>(products);
  what.at_launch = static_cast<AtLaunch>(at_launch);
  reduce = static_cast<Reduction>(reduction);
  return trial;
}

}  // namespace swell::sweep
