#include "builder.h"

#include <gmock/gmock.h>

#include <bit>
#include <numeric>
#include <random>
#include <utility>

#include "formats/numbers.h"

namespace swell::test {

Builder& Builder::at(int line) {
  line_ = line;
  return *this;
}

void Builder::effect(ir::Op op) {
  op.location = {"kernel.cpp", line_};
  function.body.ops.push_back(std::move(op));
}

ValueId Builder::value(const ir::Type& type, ir::Op op) {
  const ValueId result = function.add_value(type);
  op.results = {result};
  effect(std::move(op));
  return result;
}

int Builder::add_buffer(const std::string& name, ArrayView view) {
  if (view.strides.empty()) {
    view.strides.resize(view.shape.size());
    std::exclusive_scan(view.shape.rbegin(), view.shape.rend(), view.strides.rbegin(), std::int64_t{1},
                        std::multiplies());
  }
  const ValueId handle = function.add_value({.element = view.type, .kind = ir::Type::Kind::global});
  function.buffers.push_back(
      {.name = name, .element = view.type, .written = name.starts_with("out"), .value = handle});
  launch.buffers.push_back(std::move(view));
  return static_cast<int>(function.buffers.size()) - 1;
}

ValueId Builder::constant(const ir::Type& type, std::uint64_t bits) {
  return value(type, {.code = Opcode::constant, .attribute = ir::Bits{bits}});
}

ValueId Builder::index(const ir::Type& type, const Expr& expr) {
  return value(type, {.code = Opcode::index, .indices = {expr}});
}

ir::Block Builder::region(Values arguments, const std::function<Values()>& body) {
  ir::Block outer = std::exchange(function.body, {std::move(arguments)});
  effect({Opcode::yield, body()});
  return std::exchange(function.body, std::move(outer));
}

Values Builder::loop(const Expr& end, const Values& initial,
                     const std::function<Values(const Expr&, const Values&)>& body) {
  const int line = line_;
  const ValueId counter = function.add_value({i32});
  Values carried, results;
  for (const ValueId id : initial) {
    carried.push_back(function.add_value(function.type(id)));
    results.push_back(function.add_value(function.type(id)));
  }
  Values arguments = carried;
  arguments.insert(arguments.begin(), counter);
  ir::Op op{.code = Opcode::loop,
            .operands = initial,
            .indices = {0, end, 1},
            .attribute = ir::Loop{},
            .results = results};
  op.regions.push_back(region(arguments, [&] { return body(symbol(counter), carried); }));
  at(line).effect(std::move(op));
  return results;
}

void Builder::when(const Expr& condition, const std::function<void()>& body) {
  const int line = line_;
  ir::Op op{Opcode::branch, {value({Scalar::boolean}, {.code = Opcode::test, .indices = {condition}})}};
  op.regions.push_back(region({}, [&] {
    body();
    return Values{};
  }));
  op.regions.push_back(region({}, [] { return Values{}; }));
  at(line).effect(std::move(op));
}

ThreadBuilder::ThreadBuilder(int waves, std::int64_t shared_bytes, int cluster) {
  function.level = ir::Level::thread;
  function.grid = {.cluster = cluster, .waves = waves, .lanes = 32, .shared_bytes = shared_bytes};
  const auto hardware = [&](ir::Hardware which) {
    return symbol(value({i32}, {.code = Opcode::hardware, .attribute = which}));
  };
  lane = hardware(ir::Hardware::lane);
  wave = hardware(ir::Hardware::wave);
  workgroup = hardware(ir::Hardware::workgroup);
}

Expr ThreadBuilder::address(int buffer) {
  const ValueId id = function.add_value({i64});
  function.parameters.push_back({ir::Parameter::Kind::address, id, buffer});
  launch.parameters.push_back(std::bit_cast<std::int64_t>(launch.buffers[buffer].data));
  return symbol(id);
}

ValueId ThreadBuilder::load(const ir::Type& type, int buffer, const Expr& address, const Guards& guards) {
  return value(type, {Opcode::load, {}, {address}, ir::Access{buffer}, guards});
}

void ThreadBuilder::store(ValueId stored, int buffer, const Expr& address, const Guards& guards) {
  effect({Opcode::store, {stored}, {address}, ir::Access{buffer}, guards});
}

void ThreadBuilder::run(Opcode code, const std::vector<Expr>& indices, const ir::Attribute& attribute,
                        const Guards& guards) {
  effect({code, {}, indices, attribute, guards});
}

void ThreadBuilder::barrier() { run(Opcode::barrier, {}, ir::Barrier{0, function.grid.waves}); }

void expect_fault(const std::function<void()>& action, int line, const std::vector<std::string>& parts) {
  try {
    action();
    ADD_FAILURE() << "no fault was reported";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::fault) << error.what();
    EXPECT_EQ(error.location().line, line) << error.what();
    for (const std::string& part : parts) EXPECT_THAT(error.what(), testing::HasSubstr(part));
  }
}

void expect_fault(const ThreadBuilder& kernel, int line, const std::vector<std::string>& parts) {
  expect_fault([&] { kernel.simulate(kernel.function.grid.cluster); }, line, parts);
}

std::vector<float> small_integers(std::int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> numbers(count);
  for (float& number : numbers) number = static_cast<float>(random() % 9) - 4;
  return numbers;
}

std::vector<std::uint16_t> narrowed(Scalar type, const std::vector<float>& numbers) {
  std::vector<std::uint16_t> bits;
  bits.reserve(numbers.size());
  for (const float number : numbers) bits.push_back(encode_float(type, number));
  return bits;
}

std::vector<float> product(const std::vector<float>& a, const std::vector<float>& b, std::int64_t k) {
  std::vector<float> c;
  for (const float* row = a.data(); row != a.data() + a.size(); row += k) {
    for (const float* column = b.data(); column != b.data() + b.size(); column += k) {
      c.push_back(std::inner_product(row, row + k, column, 0.0F));
    }
  }
  return c;
}

}  // namespace swell::test
