#include <limits>
#include <random>

#include "common/kernels.h"
#include "draft.h"

namespace swell::test {
namespace {

const std::vector<Scalar> kIntegers = {i32, u32, u8, Scalar::i8, u16, Scalar::i16, i64},
                          kFloats = {f32, f16, bf16};

class Author {
 public:
  explicit Author(Dice& dice) : dice_(dice), draft_(dice, "arithmetic", {{'N', random_size(dice, 600)}}) {
    draft_.outline.has_products = false;
  }

  Trial write_kernel(const std::string& device) {
    Tiles values = {cast(position(N), i32), cast(origin(N) * 77771 - 5, i32), cast(size(N), i64) << 33};
    for (int i = 0; i < 4; ++i) values.push_back(input(i == 0 ? "" : "N"));
    extend(values, 40, 0);
    for (int i = 0; i < 8; ++i) {
      const Dice::Part part(dice_);
      if (i > 0 && dice_.below(8) == 0) continue;
      const Tile value = broadcast(i < 2 ? cast(recent(values), any_type()) : recent(values), {N});
      write(output(value.type()), value,
            i % 2 == 0 ? AccessOptions() : AccessOptions{.mask = condition(values)});
    }
    return draft_.finish(device);
  }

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

  Tile input(const std::string& dims) {
    const Dice::Part part(dice_);
    Array array(any_type(), shape_of(draft_.outline.sizes, dims));
    std::mt19937 random(dice_.below(1000));
    constexpr std::array kEdges = {0, 255, 128, 63};
    for (std::uint8_t& byte : array.as<std::uint8_t>())
      byte = random() % 4 == 0 ? kEdges[random() % 4] : random();
    return read(draft_.input(array, dims));
  }

  Tensor output(Scalar type) { return draft_.output(type, "N"); }

  Tile operand(const Tiles& values, Scalar type) {
    if (!dice_.one_in(3)) return cast(recent(values), type);
    if (is_float(type) && dice_.one_in(2)) {
      constexpr double kInfinity = std::numeric_limits<double>::infinity();
      return full(type, {},
                  dice_.pick<double>({0.0, -0.0, 0.5, -1.0, 0x1p-20, 0x1p-130, kInfinity, -kInfinity}));
    }
    return cast(
        full(i64, {},
             dice_.pick({0, 1, -1, 2, 3, 7, 8, 16, 24, 31, 32, 40, 64, 255, -1000, 65535, 1000000007})),
        type);
  }

  Tile condition(const Tiles& values) {
    const Dice::Part part(dice_);
    const Tile a = recent(values), b = operand(values, a.type());
    const Tile holds = dice_.pick<Tile>({a < b, a <= b, a != b, a == b, b < a});
    return dice_.one_in(3) ? holds ^ condition(values) : holds;
  }

  Tile arithmetic(const Tiles& values) {
    const Dice::Part part(dice_);
    const Tile first = dice_.one_in(4) ? widened(cast(recent(values), any_type())) : recent(values),
               second = operand(values, first.type());
    const auto [a, b] = dice_.one_in(4) ? std::pair(second, first) : std::pair(first, second);
    Tiles results = {a + b,      a - b,         a * b,
                     a / b,      minimum(a, b), maximum(a, b),
                     abs(first), -first,        select(condition(values), a, b)};
    if (first.type() == f32)
      results.insert(results.end(), {sqrt(first), fma(a, b, first), floor(first), round(first), ceil(first)});
    if (is_float(first.type())) {
      for (const Scalar narrow : {Scalar::e4m3, Scalar::e5m2, Scalar::e4m3fnuz})
        results.push_back(cast(cast(first, narrow), first.type()));
    } else {
      if (byte_size(first.type()) == 4) results.push_back(bitcast(first, f32));
      results.insert(results.end(), {a % b, a & b, a | b, a ^ b, a << b, a >> b, a >> (b & 7), (a << 8) | b});
    }
    const Tile result = dice_.pick(results);
    return dice_.one_in(5) ? widened(cast(result, any_type())) : result;
  }

  /// A scalar, from another and those that the kernel starts with.
  Tile scalar_from(const Tile& other, const Tiles& values) {
    Tiles scalars = {values[1], values[2], values[3], other};
    for (int i = dice_.below(4); i >= 0; --i) scalars.push_back(arithmetic(scalars));
    return scalars.back();
  }

  /// After some more statements, two tiles and a scalar with the types of `like`.
  Tiles region(Tiles values, const Tiles& like, int depth) {
    const Dice::Part part(dice_);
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
      const Dice::Part part(dice_);
      if (dice_.below(8) == 0) continue;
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

  Dice& dice_;
  Draft draft_;
};

}  // namespace

Trial random_arithmetic(Dice& dice, const std::string& device) { return Author(dice).write_kernel(device); }

}  // namespace swell::test
