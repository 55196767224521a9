#include "lang/trace.h"

#include <algorithm>
#include <atomic>

#include "ir/walk.h"
#include "support/error.h"
#include "support/limits.h"

namespace swell::lang {
namespace {

Trace*& innermost_trace() {
  thread_local Trace* trace = nullptr;
  return trace;
}

std::uint64_t new_trace_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

/// Whether the line is in one of the files beside this one.
bool is_languages_own(const Location& location) {
  const std::string_view here = std::source_location::current().file_name();
  return location.file.starts_with(here.substr(0, here.rfind('/') + 1));
}

}  // namespace

Trace::Trace(const std::string& name) : id_(new_trace_id()), outer_(innermost_trace()), regions_(1) {
  function_.name = name;
  innermost_trace() = this;
}

Trace::~Trace() {
  Trace** link = &innermost_trace();
  while (*link != nullptr && *link != this) link = &(*link)->outer_;
  if (*link == this) *link = outer_;
}

Trace& Trace::current(const Location& location) {
  if (innermost_trace() == nullptr) {
    fail_at(location, "no kernel is being built; call this between making a KernelBuilder and its finish()");
  }
  if (location.line != 0 && !is_languages_own(location)) innermost_trace()->call_ = location;
  return *innermost_trace();
}

int Trace::dim(const Dim& dim) {
  const auto found = std::ranges::find(function_.dimensions, dim.name(), &ir::Dimension::name);
  const auto number = static_cast<int>(found - function_.dimensions.begin());
  if (found == function_.dimensions.end()) {
    const ir::ValueId size = function_.add_value({Scalar::i32}, {0, kMaxSize});
    function_.parameters.push_back({ir::Parameter::Kind::size, size, number});
    function_.dimensions.push_back({dim.name(), function_.symbol(size)});
  }
  return number;
}

std::vector<ir::Axis> Trace::axes(const std::vector<Dim>& dims, const Location& location) {
  if (std::ssize(dims) > limits::kRank)
    fail_at(location, "this has {} dimensions, and the limit is {}; merge some", dims.size(), limits::kRank);
  ir::Type type;
  for (const Dim& each : dims) {
    const int number = dim(each);
    if (type.has_dim(number)) {
      fail_at(location, "dimension {} is named twice; give each axis a dimension of its own", each.name());
    }
    type.axes.push_back({number, 0});
  }
  return type.axes;
}

Expr Trace::dimension_symbol(ir::Opcode code, int dim, const ir::Type& type, index::Range range) {
  const auto [entry, is_new] = dimension_symbols_.try_emplace({code, dim});
  if (is_new) {
    entry->second = function_.add_value(type, range);
    prelude_.push_back({.code = code, .attribute = ir::Along{dim}, .results = {entry->second}});
  }
  return function_.symbol(entry->second);
}

Expr Trace::tile_size(int dim) {
  return dimension_symbol(ir::Opcode::tile_size, dim, {Scalar::i32}, {1, kMaxTile});
}

Expr Trace::local_position(int dim) {
  return dimension_symbol(ir::Opcode::iota, dim, {Scalar::i32, {{dim, 0}}}, {0, kMaxTile - 1});
}

void Trace::fail_outside_loop(int dim, const Location& use, const Location& loop) const {
  fail_at(use,
          "dimension {} has no index here: the loop at {} walks it, and this is outside that loop; move this "
          "into an iterate({}), or give the index with `at`",
          dim_name(dim), to_string(loop), dim_name(dim));
}

Window Trace::window(int dim, const Location& location) {
  const auto step = std::ranges::find(regions_, dim, &Region::dim);
  if (step != regions_.end()) return step->window;
  if (first_loop_.contains(dim)) fail_outside_loop(dim, location, first_loop_.at(dim));
  first_grid_use_.try_emplace(dim, location);
  function_.dimensions[dim].on_grid = true;
  const Expr tile = dimension_symbol(ir::Opcode::tile_index, dim, {Scalar::i32}, {0, kMaxSize});
  return {tile * tile_size(dim), function_.dimensions[dim].size};
}

std::vector<int> Trace::walked_dims() const {
  std::vector<int> dims;
  for (const Region& region : regions_) {
    if (region.dim >= 0) dims.push_back(region.dim);
  }
  return dims;
}

std::vector<ir::Axis> Trace::axes_used(const ir::Op& op) const {
  ir::Type all;
  ir::for_each_use(op, [&](ir::ValueId used) {
    if (type(used).kind != ir::Type::Kind::tile) return;
    for (const ir::Axis& axis : type(used).axes) {
      if (!all.has_dim(axis.dim)) all.axes.push_back(axis);
    }
  });
  return all.axes;
}

void Trace::add(ir::Op op) {
  if (call_.line != 0 && is_languages_own(op.location)) op.location = call_;
  if (std::ssize(function_.values) > limits::kTracedValues) {
    fail_at(op.location, "the kernel has more than {} values; write a loop with `repeat` or `iterate`",
            limits::kTracedValues);
  }
  out_of_scope_.resize(function_.values.size());
  ir::for_each_use(op, [&](ir::ValueId used) {
    if (out_of_scope_[used]) {
      fail_at(op.location,
              "this uses a value from inside a loop or branch that has ended; return it from the body");
    }
  });
  if (op.code == ir::Opcode::scaled || op.code == ir::Opcode::widened) parts_[op.result()] = op;
  regions_.back().block.ops.push_back(std::move(op));
}

ir::ValueId Trace::add(ir::Op op, ir::Type type) {
  const ir::ValueId result = function_.add_value(std::move(type));
  op.results = {result};
  add(std::move(op));
  return result;
}

const ir::Op* Trace::parts_of(ir::ValueId value, ir::Opcode code) const {
  const auto found = parts_.find(value);
  return found == parts_.end() || found->second.code != code ? nullptr : &found->second;
}

void Trace::open(std::vector<ir::ValueId> arguments, int dim, Window window, const Location& location) {
  const auto is_loop = [](const Region& region) { return !region.block.arguments.empty(); };
  if (!arguments.empty() && std::ranges::count_if(regions_, is_loop) == limits::kLoopDepth)
    fail_at(location, "more than {} loops are inside each other here; merge some", limits::kLoopDepth);
  if (std::ssize(regions_) > limits::kRegionDepth) {
    fail_at(location, "more than {} loops and branches are inside each other here; use `select`",
            limits::kRegionDepth);
  }
  if (dim >= 0) {
    if (std::ranges::find(regions_, dim, &Region::dim) != regions_.end()) {
      fail_at(location, "this is already inside a loop over {}; use another dimension", dim_name(dim));
    }
    if (first_grid_use_.contains(dim)) fail_outside_loop(dim, first_grid_use_.at(dim), location);
    first_loop_.try_emplace(dim, location);
    window.shifts = window.shifts && std::ranges::any_of(regions_, is_loop);
  }
  regions_.push_back({{std::move(arguments), {}}, dim, std::move(window)});
}

ir::Block Trace::close() {
  ir::Block block = std::move(regions_.back().block);
  regions_.pop_back();
  out_of_scope_.resize(function_.values.size());
  for (const ir::ValueId argument : block.arguments) out_of_scope_[argument] = true;
  for (const ir::Op& op : block.ops) {
    for (const ir::ValueId result : op.results) out_of_scope_[result] = true;
  }
  return block;
}

ir::Function Trace::finish() {
  if (regions_.size() != 1)
    fail("kernel {} is finished inside a loop or branch that never ended", function_.name);
  function_.body = close();
  function_.body.ops.insert(function_.body.ops.begin(), prelude_.begin(), prelude_.end());
  return std::move(function_);
}

}  // namespace swell::lang

namespace swell {
namespace {

void check_owner(const lang::Trace& trace, std::uint64_t owner, std::string_view what,
                 const Location& location) {
  if (owner != trace.id())
    fail_at(location, "this {} belongs to another kernel; make it again in this one", what);
}

}  // namespace

Index Internal::index(Expr expr, std::uint64_t trace) {
  const std::uint64_t owner = expr.is_constant() ? 0 : trace;
  return Index(std::make_shared<const Index::Data>(Index::Data{std::move(expr), owner}));
}

Tensor Internal::tensor(lang::Trace& trace, lang::TensorInfo info) {
  if (std::ssize(trace.tensors()) == limits::kTensors)
    fail("the kernel declares more than {} tensors, from {} on; stack some", limits::kTensors, info.name);
  trace.tensors().push_back(std::move(info));
  return {trace.id(), static_cast<int>(trace.tensors().size() - 1)};
}

const Expr& Internal::expr(const lang::Trace& trace, const Index& index, const Location& location) {
  if (index.data_->trace != 0) check_owner(trace, index.data_->trace, "index", location);
  return index.data_->expr;
}

ir::ValueId Internal::value(const lang::Trace& trace, const Tile& tile, const Location& location) {
  check_owner(trace, tile.trace_, "tile", location);
  return tile.value_;
}

lang::TensorInfo Internal::info(lang::Trace& trace, const Tensor& tensor, const Location& location) {
  check_owner(trace, tensor.trace_, "tensor", location);
  return trace.tensors()[tensor.number_];
}

}  // namespace swell
