#include "lang/kernel.h"

#include <algorithm>
#include <numeric>

#include "lang/trace.h"
#include "support/error.h"

namespace swell {

struct Kernel::Data {
  ir::Function function;
};

struct KernelBuilder::Data {
  explicit Data(const std::string& name) : trace(name) {}

  /// The builder's trace, which must be the one that the thread's operations go into.
  static lang::Trace& open(const std::unique_ptr<Data>& data, const Location& location) {
    if (!data || &lang::Trace::current(location) != &data->trace) {
      fail_at(location, "this KernelBuilder has finished, or a newer one has not");
    }
    return data->trace;
  }

  lang::Trace trace;
};

namespace {

using lang::TensorInfo;
using lang::Trace;

TensorInfo declare(Trace& trace, const std::string& name, const std::vector<Dim>& dims,
                   const Location& location) {
  if (name.empty() || std::ranges::find(trace.tensors(), name, &TensorInfo::name) != trace.tensors().end()) {
    fail_at(location, "the tensor name \"{}\" is empty or taken; choose another", name);
  }
  TensorInfo info{.name = name};
  for (const ir::Axis& axis : trace.axes(dims, location)) info.dims.push_back(axis.dim);
  return info;
}

void check_element(Scalar type, const std::string& name, const Location& location) {
  if (type == Scalar::boolean || type == Scalar::f64 || type == Scalar::u64) {
    fail_at(location, "tensor {} cannot hold {}; use u8, f32 or i64", name, to_string(type));
  }
}

/// The expressions of `indices`, which may be made only of `allowed` symbols.
std::vector<Expr> fixed_exprs(Trace& trace, const std::vector<Index>& indices,
                              const std::vector<Expr>& allowed, std::string_view complaint,
                              const Location& location) {
  std::vector<Expr> exprs;
  for (const Index& each : indices) {
    exprs.push_back(Internal::expr(trace, each, location));
    const auto foreign = [&](int symbol) {
      return std::ranges::find(allowed, symbol, &Expr::as_symbol) == allowed.end();
    };
    if (index::mentions(exprs.back(), foreign)) fail_at(location, "{}", complaint);
  }
  return exprs;
}

Tensor add_argument(Trace& trace, TensorInfo info,
                    const std::function<std::vector<Part>(const std::vector<Index>&)>& parts,
                    const std::optional<OutputOptions>& output, const Location& location) {
  ir::Function& function = trace.function();
  std::vector<Expr> symbols;
  std::vector<Index> sizes;
  for (const int dim : info.dims) {
    symbols.push_back(function.dimensions[dim].size);
    sizes.push_back(Internal::index(symbols.back(), trace.id()));
  }
  ir::Argument argument{info.name, info.dims, {}, info.encoding.has_value(), output && output->may_overlap};
  for (const Part& part : parts(sizes)) {
    const std::string name = info.name + part.suffix;
    check_element(part.type, name, location);
    if (std::ranges::find(function.buffers, name, &ir::Buffer::name) != function.buffers.end()) {
      fail_at(location, "two tensors or parts are named {}; rename one", name);
    }
    argument.buffers.push_back(static_cast<int>(function.buffers.size()));
    function.buffers.push_back(
        {.name = name,
         .element = part.type,
         .shape = fixed_exprs(trace, part.shape, symbols,
                              "a part's shape may depend only on its tensor's sizes", location),
         .written = output.has_value(),
         .value = function.add_value({.element = part.type, .kind = ir::Type::Kind::global})});
  }
  if (argument.buffers.empty()) fail_at(location, "the encoding of tensor {} has no parts", info.name);
  info.argument = static_cast<int>(function.arguments.size());
  function.arguments.push_back(std::move(argument));
  return Internal::tensor(trace, std::move(info));
}

auto one_part(Scalar type) {
  return [type](const std::vector<Index>& sizes) { return std::vector<Part>{{"", type, sizes}}; };
}

/// Completes an `allocate` or a `view` with the tensor's shape.
Tensor add_shared(Trace& trace, TensorInfo info, Scalar type, ir::Op op, const SharedOptions& options) {
  const Location location = op.location;
  check_element(type, info.name, location);
  if (info.dims.empty() || (options.shape && options.shape->empty())) {
    fail_at(location, "shared tensor {} has an empty shape; give it at least one dimension", info.name);
  }
  if (options.shape && options.shape->size() != info.dims.size()) {
    fail_at(location, "shared tensor {} has {} dimensions, but its distributed shape has rank {}", info.name,
            info.dims.size(), options.shape->size());
  }
  if (options.padding < 0)
    fail_at(location, "shared tensor {} has a padding of {}", info.name, options.padding);
  for (std::size_t axis = 0; axis < info.dims.size(); ++axis) {
    info.shape.push_back(options.shape ? Internal::expr(trace, (*options.shape)[axis], location)
                                       : trace.tile_size(info.dims[axis]));
  }
  op.indices.insert(op.indices.end(), info.shape.begin(), info.shape.end());
  op.indices.emplace_back(options.padding);
  info.array = trace.add(std::move(op), {.element = type, .kind = ir::Type::Kind::shared});
  trace.function().values[info.array].name = info.name;
  return Internal::tensor(trace, std::move(info));
}

}  // namespace

Kernel Internal::kernel(ir::Function function) {
  return Kernel(std::make_shared<const Kernel::Data>(Kernel::Data{std::move(function)}));
}

const ir::Function& Internal::function(const Kernel& kernel) { return kernel.data_->function; }
const ir::Function& lang::function_of(const Kernel& kernel) { return Internal::function(kernel); }
const std::string& Kernel::name() const { return data_->function.name; }

KernelBuilder::KernelBuilder(const std::string& name) : data_(std::make_unique<Data>(name)) {}
KernelBuilder::~KernelBuilder() = default;

Tensor KernelBuilder::input(const std::string& name, Scalar type, const std::vector<Dim>& dims,
                            Location location) {
  Trace& trace = Data::open(data_, location);
  return add_argument(trace, declare(trace, name, dims, location), one_part(type), std::nullopt, location);
}

Tensor KernelBuilder::input(const std::string& name, const Packing& packing, const std::vector<Dim>& dims,
                            Location location) {
  const Encoding encoding = encoding_of(packing);
  if (is_mx(packing.format) || packing.scaling != Scaling::none || packing.layout != DataLayout::row_major) {
    return input(name, encoding, dims, location);
  }
  return input(name, encoding.parts({0, 0}).front().type, dims, location);
}

Tensor KernelBuilder::input(const std::string& name, const Encoding& encoding, const std::vector<Dim>& dims,
                            Location location) {
  Trace& trace = Data::open(data_, location);
  TensorInfo info = declare(trace, name, dims, location);
  if (!encoding.parts || !encoding.decode)
    fail_at(location, "encoding {} lacks `parts` or `decode`", encoding.name);
  if (encoding.size_multiples.size() != dims.size()) {
    fail_at(location, "encoding {} is for tensors of {} dimensions, and {} has {}", encoding.name,
            encoding.size_multiples.size(), name, dims.size());
  }
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const std::int64_t multiple = encoding.size_multiples[axis];
    if (multiple < 1 || multiple > lang::kMaxTile) {
      fail_at(location, "encoding {} asks for multiples of {}; give 1 to {}", encoding.name, multiple,
              lang::kMaxTile);
    }
    // While tracing, parameter n is the size of dimension n.
    std::int64_t& divisor = trace.function().parameters[info.dims[axis]].divisor;
    divisor = std::lcm(divisor, multiple);
  }
  info.encoding = encoding;
  return add_argument(trace, std::move(info), encoding.parts, std::nullopt, location);
}

Tensor KernelBuilder::output(const std::string& name, Scalar type, const std::vector<Dim>& dims,
                             const OutputOptions& options, Location location) {
  Trace& trace = Data::open(data_, location);
  return add_argument(trace, declare(trace, name, dims, location), one_part(type), options, location);
}

Tensor KernelBuilder::shared(const std::string& name, Scalar type, const std::vector<Dim>& dims,
                             const SharedOptions& options, Location location) {
  Trace& trace = Data::open(data_, location);
  return add_shared(trace, declare(trace, name, dims, location), type,
                    {.code = ir::Opcode::allocate, .attribute = ir::Placement{}, .location = location},
                    options);
}

Tensor KernelBuilder::view(const std::string& name, const Tensor& parent, Scalar type,
                           const std::vector<Dim>& dims, const ViewOptions& options, Location location) {
  Trace& trace = Data::open(data_, location);
  const TensorInfo whole = Internal::info(trace, parent, location);
  if (whole.array == ir::kNoValue)
    fail_at(location, "view {} is of {}, which is not a shared tensor", name, whole.name);
  if (!options.offset_bytes) fail_at(location, "view {} has no offset; set offset_bytes", name);
  return add_shared(trace, declare(trace, name, dims, location), type,
                    {.code = ir::Opcode::view,
                     .operands = {whole.array},
                     .indices = {Internal::expr(trace, *options.offset_bytes, location)},
                     .location = location},
                    {options.shape, options.padding});
}

Kernel KernelBuilder::finish() {
  Kernel kernel = Internal::kernel(Data::open(data_, {}).finish());
  data_.reset();
  return kernel;
}

}  // namespace swell
