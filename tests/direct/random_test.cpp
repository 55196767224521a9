// Random arithmetic in every type, on scalars and on lanes, through loops, branches, masks and atomics.
#include "../amd/fixture.h"
#include "../passes/random_schedule.h"
#include "common/kernels.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

const std::vector<Scalar> kIntegers = {u8, Scalar::i8, u16, Scalar::i16, u32, i32, i64},
                          kFloats = {f16, bf16, f32};
constexpr int kSize = 300;

class Author {
 public:
  explicit Author(int seed) : dice_(seed) {}

  Kernel write_kernel() {
    Tiles values = {cast(position(N), i32), cast(origin(N) * 77771 - 5, i32), cast(size(N), i64) << 33};
    for (int i = 0; i < 4; ++i) values.push_back(input(i == 0 ? std::vector<Dim>() : std::vector{N}));
    extend(values, 40, 0);
    for (int i = 0; i < 8; ++i) {
      const Tile value = broadcast(i < 2 ? cast(recent(values), any_type()) : recent(values), {N});
      write(output(value.type()), value,
            i % 2 == 0 ? AccessOptions() : AccessOptions{.mask = condition(values)});
    }
    return kernel_.finish();
  }

  std::map<std::string, Array> inputs, outputs;

 private:
  Scalar any_type() { return dice_.pick(dice_.one_in(3) ? kFloats : kIntegers); }
  /// The narrow integers have no arithmetic.
  static Tile widened(const Tile& value) {
    return !is_float(value.type()) && byte_size(value.type()) < 4 ? cast(value, i32) : value;
  }
  Tile recent(const Tiles& values) {
    return widened(dice_.one_in(3)
                       ? dice_.pick(values)
                       : values[values.size() - 1 - dice_.below(std::min<std::size_t>(values.size(), 6))]);
  }

  Tile input(const std::vector<Dim>& dims) {
    const std::string name = "in" + std::to_string(inputs.size());
    Array& array = inputs[name] = Array(any_type(), dims.empty() ? Shape() : Shape{kSize});
    for (std::byte& byte : array.bytes())
      byte = static_cast<std::byte>(dice_.one_in(4) ? dice_.pick({0, 255, 128, 63}) : dice_.below(256));
    return read(kernel_.input(name, array.type(), dims));
  }

  Tensor output(Scalar type) {
    const std::string name = "out" + std::to_string(outputs.size());
    outputs[name] = integers(type, {kSize}, outputs.size(), 0, 9);
    return kernel_.output(name, type, {N});
  }

  Tile operand(const Tiles& values, Scalar type) {
    if (!dice_.one_in(3)) return cast(recent(values), type);
    return cast(
        full(i64, {},
             dice_.pick({0, 1, -1, 2, 3, 7, 8, 16, 24, 31, 32, 40, 64, 255, -1000, 65535, 1000000007})),
        type);
  }

  Tile condition(const Tiles& values) {
    const Tile a = recent(values), b = operand(values, a.type());
    const Tile holds = dice_.pick<Tile>({a < b, a <= b, a != b, a == b, b < a});
    return dice_.one_in(3) ? holds ^ condition(values) : holds;
  }

  Tile arithmetic(const Tiles& values) {
    const Tile first = dice_.one_in(4) ? widened(cast(recent(values), any_type())) : recent(values),
               second = operand(values, first.type());
    const auto [a, b] = dice_.one_in(4) ? std::pair(second, first) : std::pair(first, second);
    Tiles results = {a + b,      a - b,         a * b,
                     a / b,      minimum(a, b), maximum(a, b),
                     abs(first), -first,        select(condition(values), a, b)};
    if (first.type() == f32) results.push_back(sqrt(first));
    if (!is_float(first.type()))
      results.insert(results.end(), {a % b, a & b, a | b, a ^ b, a << b, a >> b, a >> (b & 7), (a << 8) | b});
    return dice_.pick(results);
  }

  /// A scalar, from another and those that the kernel starts with.
  Tile scalar_from(const Tile& other, const Tiles& values) {
    Tiles scalars = {values[1], values[2], values[3], other};
    for (int i = dice_.below(4); i >= 0; --i) scalars.push_back(arithmetic(scalars));
    return scalars.back();
  }

  /// After some more statements, two tiles and a scalar with the types of `like`.
  Tiles region(Tiles values, const Tiles& like, int depth) {
    extend(values, 8, depth + 1);
    const auto tile = [&](Scalar type) {
      return broadcast(cast(dice_.one_in(3) ? dice_.pick(like) : recent(values), type), {N});
    };
    return {tile(like[0].type()), tile(like[1].type()), cast(scalar_from(like[2], values), like[2].type())};
  }

  Tiles control(Tiles values, int depth) {
    const Tiles like = {broadcast(recent(values), {N}), broadcast(recent(values), {N}),
                        scalar_from(values[1], values)};
    const Index decider = (origin(N) / 128 + dice_.below(4)) % 4;
    const auto arm = [&] { return region(values, like, depth); };
    if (dice_.one_in(2)) return branch(decider < 2, arm, arm);
    return repeat(dice_.below(2), decider, like, [&](const Index& i, const Tiles& carried) {
      if (dice_.one_in(2)) values.push_back(cast(i, i32));
      values.insert(values.end(), carried.begin(), carried.end());
      return region(values, carried, depth);
    });
  }

  void extend(Tiles& values, int count, int depth) {
    for (; count > 0; --count) {
      if (depth < 2 && dice_.one_in(12)) {
        std::ranges::copy(control(values, depth), std::back_inserter(values));
      } else if (dice_.one_in(15)) {
        const Tile small =
            broadcast(cast(cast(recent(values), i32) & 15, dice_.pick<Scalar>({i32, f32, f16, bf16})), {N});
        values.push_back(atomic_add(output(small.type()), small, {.mask = condition(values)}));
      } else {
        values.push_back(dice_.one_in(6) ? scalar_from(values[1], values) : arithmetic(values));
      }
    }
  }

  Dice dice_;
  KernelBuilder kernel_{"random"};
};

using RandomArithmetic = AmdTest;

/// For a longer search, --gtest_shuffle with --gtest_repeat takes other seeds each time.
TEST_F(RandomArithmetic, AgreesAmongCpuLlvmAndDirect) {
  constexpr int kCount = 40;
  const int first = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * kCount : 0;
  for (int seed = first; seed < first + kCount; ++seed) {
    Author author(seed);
    const Kernel kernel = author.write_kernel();
    const auto results_on = [&](const std::string& device, const std::string& backend) {
      std::map<std::string, Array> outputs;
      Arguments arguments(author.inputs.begin(), author.inputs.end());
      for (const auto& [name, start] : author.outputs)
        arguments.emplace(name, outputs[name] = Array(start.view()));
      run(Device::open(device), kernel, Schedule().tile({{N, 128}}).waves({{N, 1}}), arguments,
          {.dynamic = {N}, .backend = backend});
      return outputs;
    };
    SCOPED_TRACE("seed " + std::to_string(seed));
    const std::map<std::string, Array> expected = results_on("cpu", "");
    for (const std::string backend : {"direct", "llvm"}) {
      for (const auto& [name, actual] : results_on(seed % 2 == 0 ? "sim:gfx950" : "sim:gfx942", backend))
        EXPECT_TRUE(same_bits(actual, expected.at(name))) << name << " from " << backend;
    }
  }
}

}  // namespace
}  // namespace swell::test
