#include "gemm_orders_gfx.h"

namespace swell::kernels {

void order_double_buffer(Schedule& schedule, int ahead, bool halves) {
  const Dim K("K");
  const auto read = [&](int half) {
    return std::vector{Work::read("a", {{K, half}}), Work::read("b", {{K, half}})};
  };
  const auto multiply = [&](int half) { return std::vector{Work::multiply({{K, half}})}; };
  // No phase names the copies, so they start in the first.
  schedule.stage({"a", "b"}, {.ahead = ahead}).prioritize_products();
  if (halves) {
    schedule.cut(K, 2).phases({read(0), multiply(0), read(1), multiply(1)});
  } else {
    schedule.phases({{Work::read("a", {}), Work::read("b", {})}, {Work::multiply({})}});
  }
}

void order_ping_pong(Schedule& schedule, int ahead, bool halves, const std::vector<std::string>& scales) {
  order_double_buffer(schedule, ahead, halves);
  schedule.stagger().stage(scales, {.into = Memory::registers, .ahead = 1});
}

void order_asymmetric(Schedule& schedule) {
  const Dim M("M"), K("K");
  const auto multiply = [&](int half) { return Work::multiply({{M, half}}); };
  const auto copy_a = [&](int half) { return Work::copy("a", {{M, half}}); };
  const auto read_a = [&](int half, int ahead) { return Work::read("a", {{M, half}}, ahead); };
  // Unrolled twice, the two sets of b's registers change roles without a move.
  schedule.divide(M, 2)
      .stage({"a"}, {.ahead = 2, .slots = 2})
      .stage({"b"}, {.into = Memory::registers, .ahead = 1})
      .unroll(K, 2)
      .interleave({.products = 4, .global = 1, .shared = 1})
      .phases({{multiply(0), copy_a(0), read_a(1, 0), Work::read("b", {})},
               {multiply(1), copy_a(1), read_a(0, 1)}});
}

void order_four_wave(Schedule& schedule) {
  const Dim M("M"), N("N");
  const auto multiply = [&](int m, int n) { return Work::multiply({{M, m}, {N, n}}); };
  const auto copy_a = [&](int half) { return Work::copy("a", {{M, half}}); };
  const auto copy_b = [&](int half) { return Work::copy("b", {{N, half}}); };
  const auto read_a = [&](int half, int ahead) { return Work::read("a", {{M, half}}, ahead); };
  const auto read_b = [&](int half, int ahead) { return Work::read("b", {{N, half}}, ahead); };
  schedule.divide(M, 2)
      .divide(N, 2)
      .stage({"a", "b"}, {.ahead = 2, .slots = 2})
      .phases({{multiply(0, 0), copy_a(0), read_b(1, 0)},
               {multiply(0, 1), copy_b(0), read_a(1, 0)},
               {multiply(1, 0), copy_b(1), read_a(0, 1)},
               {multiply(1, 1), copy_a(1), read_b(0, 1)}});
}

}  // namespace swell::kernels
