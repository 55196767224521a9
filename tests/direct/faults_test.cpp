// Faults that another assembly back end for these chips has had. The emulator runs each case.
#include <numeric>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "listing.h"

namespace swell::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Faults : public DeviceTest {
 protected:
  /// Gives the instructions that ran.
  Lines run_in_waves(KernelBuilder& kernel, const Arguments& arguments, std::int64_t tile = 64) const {
    return instructions_in(
        run(kernel.finish(), Schedule().tile({{N, tile}}).waves({{N, 1}}), arguments).text(Form::assembly));
  }
};
INSTANTIATE_TEST_SUITE_P(, Faults, testing::Values("sim:gfx950 direct", "sim:gfx942 direct"), device_label);

Array scalar(double value) {
  Array array(i32, {});
  array.as<std::int32_t>()[0] = static_cast<std::int32_t>(value);
  return array;
}

TEST_P(Faults, ALoopOfNoTripsDoesNotRun) {
  for (const int trips : {-1, 0, 1, 3}) {
    KernelBuilder kernel("trips");
    const Index count(read(kernel.input("count", i32, {})));
    // One loop reads its counter, and the other lets it run down.
    const auto loop = [&](bool reads) {
      return repeat(0, count, {cast(position(N), i32)}, [&](const Index& i, const Tiles& carried) {
        return Tiles{reads ? carried[0] + 100 + i : carried[0] + 1000};
      })[0];
    };
    write(kernel.output("y", i32, {N}), loop(true) + loop(false));
    Array y = poisoned(i32, {64});
    run_in_waves(kernel, {{"count", scalar(trips)}, {"y", y}});
    EXPECT_TRUE(same_bits(y, tabulate(i32, {64}, [&](int n) {
                            return 2 * n + sum_over(0, trips, [](int i) { return 1100 + i; });
                          })));
  }
}

TEST_P(Faults, AConditionAndABoundInVectorRegistersReachTheirBranches) {
  for (const int given : {2, 5}) {
    KernelBuilder kernel("decide");
    const Tile count = read(kernel.input("count", i32, {}));
    const Tensor output = kernel.output("y", i32, {N});
    when(count > 3, [&] {
      write(output, repeat(0, Index(count), {cast(position(N), i32)},
                           [](const Index&, const Tiles& carried) { return Tiles{carried[0] * 2}; })[0]);
    });
    Array y = poisoned(i32, {64});
    EXPECT_THAT(
        starting_with(run_in_waves(kernel, {{"count", scalar(given)}, {"y", y}}), "v_readfirstlane_b32"),
        Not(IsEmpty()));
    EXPECT_TRUE(same_bits(y, tabulate(i32, {64}, [&](int n) { return given > 3 ? 32 * n : poison(i32); })));
  }
}

TEST_P(Faults, BothArmsLeaveTheirResultsInTheSameRegisters) {
  KernelBuilder kernel("arms");
  const Tile x = read(kernel.input("x", i32, {N})), where = cast(origin(N), i32);
  // A lane's value against a scalar, a constant against a lane's value, and a value that stays in use.
  const Tiles got = branch(
      origin(N) == 0, [&] { return Tiles{x * 3, full(i32, {N}, 7), x}; },
      [&] { return Tiles{broadcast(where, {N}), x, x + 1}; });
  write(kernel.output("y", i32, {N}), got[0] + got[1] * 100 + got[2] * 10000 - x);
  const Numbers values = integers(i32, {128}, 1);
  Array y = poisoned(i32, {128});
  run_in_waves(kernel, {{"x", values}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {128}, [&](int n) {
                          return n < 64 ? values(n) * 10002 + 700 : 10064 + values(n) * 10099;
                        })));
}

TEST_P(Faults, TheSumsOfABranchReachTheLoopThatTheyFeed) {
  const Numbers a = integers(bf16, {64, 96}, 1), b = integers(bf16, {32, 96}, 2);
  KernelBuilder kernel("feed");
  const Tensor left = kernel.input("a", bf16, {M, K}), right = kernel.input("b", bf16, {N, K});
  const auto product = [&](const Tile& initial) {
    return iterate(K, initial, [&](const Tile& total) { return mma(read(left), read(right), total); });
  };
  const Tiles start = branch(
      origin(M) == 0, [&] { return Tiles{product(zeros(f32, {M, N}))}; },
      [&] { return Tiles{full(f32, {M, N}, 0.25)}; });
  write(kernel.output("c", f32, {M, N}), product(start[0]));
  Array c = poisoned(f32, {64, 32});
  run(kernel.finish(), Schedule().tile({{M, 32}, {N, 32}, {K, 32}}).waves({{M, 2}}),
      {{"a", a}, {"b", b}, {"c", c}}, {{K}});
  const Numbers once = product_of(a.array(), b.array());
  EXPECT_TRUE(same_bits(
      c, tabulate(f32, {64, 32}, [&](int m, int n) { return once(m, n) + (m < 32 ? once(m, n) : 0.25); })));
}

TEST_P(Faults, SwappingCarriedScalarsSparesLiveConditions) {
  KernelBuilder kernel("swap");
  const Tile x = read(kernel.input("x", f32, {N}));
  // The division passes its flag through VCC, and the mask and the counter's test live across the swap.
  const Tiles last = repeat(
      0, origin(N) / 64 + 2, {full(i32, {}, 2), full(i32, {}, 4), x > 0, x},
      [](const Index& i, const Tiles& carried) {
        return Tiles{carried[1], carried[0], !carried[2],
                     select(carried[2], carried[3] / cast(carried[0], f32), carried[3] + cast(i, f32))};
      });
  write(kernel.output("y", f32, {N}), last[3]);
  const Numbers values = integers(f32, {192}, 3);
  Array y = poisoned(f32, {192});
  run_in_waves(kernel, {{"x", values}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(f32, {192}, [&](int n) {
                          double value = values(n);
                          for (int i = 0; i < n / 64 + 2; ++i)
                            value =
                                (values(n) > 0) == (i % 2 == 0) ? value / (i % 2 == 0 ? 2 : 4) : value + i;
                          return value;
                        })));
}

TEST_P(Faults, EveryPartOfAWideLoadIsTakenFromItsOwnRegisterAndMasked) {
  for (const Scalar type : {u8, Scalar::i8, u16, Scalar::i16}) {
    KernelBuilder kernel("parts");
    write(kernel.output("y", i32, {N}), cast(read(kernel.input("x", type, {N})), i32));
    const int reach = 1 << (8 * byte_size(type) - 1), low = is_signed_integer(type) ? -reach : 0;
    const Numbers x = integers(type, {1024}, 4, low, low + 2 * reach - 1);
    Array y = poisoned(i32, {1024});
    const Lines code = run_in_waves(kernel, {{"x", x}, {"y", y}}, 1024);
    EXPECT_THAT(
        starting_with(code, "buffer_load"),
        testing::Each(testing::AnyOf(HasSubstr("dwordx4"), HasSubstr("dwordx2"), HasSubstr("dword "))));
    EXPECT_TRUE(same_bits(y, tabulate(i32, {1024}, [&](int n) { return x(n); }))) << to_string(type);
  }
}

TEST_P(Faults, MoreScalarsThanRegistersNeverReachVcc) {
  constexpr int kCount = 130;
  KernelBuilder kernel("crowd");
  Tiles initial;
  for (int i = 0; i < kCount; ++i) initial.push_back(cast(origin(N) + i, i32));
  const Tiles last = repeat(0, origin(N) / 64 + 2, initial, [](const Index&, Tiles carried) {
    for (std::size_t i = 1; i < carried.size(); ++i) carried[i] = carried[i] + (carried[i - 1] & 7);
    return carried;
  });
  Tile total = cast(position(N), f32) / 4;
  for (const Tile& each : last) total = total + cast(each, f32);
  write(kernel.output("y", f32, {N}), total);
  Array y = poisoned(f32, {128});
  const CompiledKernel ran = run(kernel.finish(), Schedule().tile({{N, 64}}), {{"y", y}});
  EXPECT_LE(ran.explain().scalar_registers, 108);
  EXPECT_THAT(ran.explain().warnings, Contains(HasSubstr("kept in lanes")));
  EXPECT_TRUE(same_bits(y, tabulate(f32, {128}, [](int n) {
                          std::vector<int> values(kCount);
                          std::iota(values.begin(), values.end(), n / 64 * 64);
                          for (int trip = 0; trip < n / 64 + 2; ++trip) {
                            for (int i = 1; i < kCount; ++i) values[i] += values[i - 1] & 7;
                          }
                          return std::accumulate(values.begin(), values.end(), n / 4.0);
                        })));
}

TEST_P(Faults, ARunningOffsetStartsWhereItsLoopDoes) {
  KernelBuilder kernel("parts");
  const Tensor input = kernel.input("x", f32, {K, N});
  write(kernel.output("y", f32, {M, N}),
        broadcast(iterate(Span(K, origin(M) * 8, origin(M) * 8 + 8), zeros(f32, {N}),
                          [&](const Tile& total) { return total + sum(read(input), K); }),
                  {M}));
  const Numbers x = integers(f32, {24, 64}, 5);
  Array y = poisoned(f32, {3, 64});
  const CompiledKernel ran =
      run(kernel.finish(), Schedule().tile({{M, 1}, {N, 64}, {K, 2}}), {{"x", x}, {"y", y}});
  EXPECT_THAT(to_string(ran.explain()), HasSubstr("x advances 512 bytes a step"));
  EXPECT_TRUE(same_bits(y, tabulate(f32, {3, 64}, [&](int m, int n) {
                          return sum_over(8 * m, 8 * m + 8, [&](int k) { return x(k, n); });
                        })));
}

TEST_P(Faults, AnAtomicGivesWhatWasThere) {
  for (const Scalar type : {i32, f32, bf16}) {
    KernelBuilder kernel("exchange");
    write(kernel.output("before", type, {N}),
          atomic_add(kernel.output("total", type, {N}), read(kernel.input("x", type, {N}))));
    const Numbers x = integers(type, {100}, 6), start = integers(type, {100}, 7);
    Array total = integers(type, {100}, 7), before = poisoned(type, {100});
    run_in_waves(kernel, {{"x", x}, {"total", total}, {"before", before}});
    EXPECT_TRUE(same_bits(before, start.array()));
    EXPECT_TRUE(same_bits(total, tabulate(type, {100}, [&](int n) { return start(n) + x(n); })));
  }
}

TEST_P(Faults, ALoadIsWaitedForHoweverLateItsUse) {
  KernelBuilder kernel("late");
  const Tile early = read(kernel.input("x", i32, {N}));
  Tile busy = cast(position(N), i32);
  for (int i = 0; i < 200; ++i) busy = (busy ^ i) + 3;
  write(kernel.output("y", i32, {N}), busy + early);
  const Numbers x = integers(i32, {64}, 8);
  Array y = poisoned(i32, {64});
  const Lines code = run_in_waves(kernel, {{"x", x}, {"y", y}});
  const auto place = [&](std::string_view start) {
    return std::ranges::find_if(code, [&](const std::string& line) { return line.starts_with(start); }) -
           code.begin();
  };
  EXPECT_GT(place("s_waitcnt vmcnt(0)") - place("buffer_load"), 300);
  EXPECT_TRUE(same_bits(y, tabulate(i32, {64}, [&](int n) {
                          int value = n;
                          for (int i = 0; i < 200; ++i) value = (value ^ i) + 3;
                          return value + x(n);
                        })));
}

}  // namespace
}  // namespace swell::test
