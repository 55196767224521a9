#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/function.h"
#include "lang/directives.h"
#include "swell/kernel.h"

namespace swell::lang {

/// The largest size of a dimension, and of a tile along one.
inline constexpr std::int64_t kMaxSize = index::kInt32Range.high, kMaxTile = 65536;

/// A declared tensor.
struct TensorInfo {
  std::string name;
  std::vector<int> dims;
  /// Of a global tensor: an index into Function::arguments.
  int argument = -1;
  std::optional<Encoding> encoding;
  /// Of a shared tensor: the array, and its shape without padding.
  ir::ValueId array = ir::kNoValue;
  std::vector<Expr> shape;
};

/// The elements of a dimension that the code being traced is at.
struct Window {
  Expr origin, end;
  /// An outer loop may move the start of its span, so that an element comes again at another place in a tile.
  bool shifts = false;
};

/// A kernel while it is traced. The language's functions take no builder, so each thread has a current one.
class Trace {
 public:
  explicit Trace(const std::string& name);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// The thread's innermost unfinished trace.
  static Trace& current(const Location& location);

  std::uint64_t id() const { return id_; }
  ir::Function& function() { return function_; }
  std::vector<TensorInfo>& tensors() { return tensors_; }
  const ir::Type& type(ir::ValueId value) const { return function_.type(value); }
  const std::string& dim_name(int dim) const { return function_.dimensions[dim].name; }

  /// The dimension's number. It is added on first use.
  int dim(const Dim& dim);
  /// Axes for distinct dimensions.
  std::vector<ir::Axis> axes(const std::vector<Dim>& dims, const Location& location);
  Expr tile_size(int dim);
  Expr local_position(int dim);
  /// The step's window inside a loop over `dim`. Elsewhere the workgroup's, which puts `dim` on the grid.
  Window window(int dim, const Location& location);
  /// The dimensions that the enclosing loops walk, outermost first.
  std::vector<int> walked_dims() const;

  /// The dimensions of the tiles that the operation uses, in order of first use.
  std::vector<ir::Axis> axes_used(const ir::Op& op) const;
  /// Appends an operation, after checking that what it uses is in scope.
  void add(ir::Op op);
  ir::ValueId add(ir::Op op, ir::Type type);
  /// The `scaled` or `widened` operation that gives `value`, if one does.
  const ir::Op* parts_of(ir::ValueId value, ir::Opcode code = ir::Opcode::scaled) const;

  /// Starts a region. With a dimension, it is a step of a loop over it.
  void open(std::vector<ir::ValueId> arguments, int dim = -1, Window window = {},
            const Location& location = {});
  ir::Block close();
  /// A number that no other access or loop of the kernel has.
  int unique_number() { return ++numbers_; }

  ir::Function finish();

 private:
  struct Region {
    ir::Block block;
    int dim = -1;
    Window window;
  };

  /// A value of the outermost block, made once for each dimension.
  Expr dimension_symbol(ir::Opcode code, int dim, const ir::Type& type, index::Range range);
  [[noreturn]] void fail_outside_loop(int dim, const Location& use, const Location& loop) const;

  std::uint64_t id_;
  Trace* outer_;
  ir::Function function_;
  std::vector<TensorInfo> tensors_;
  std::vector<Region> regions_;
  std::vector<ir::Op> prelude_;
  std::map<std::pair<ir::Opcode, int>, ir::ValueId> dimension_symbols_;
  std::map<int, Location> first_loop_, first_grid_use_;
  std::map<ir::ValueId, ir::Op> parts_;
  std::vector<bool> out_of_scope_;
  int numbers_ = 0;
  /// The author's latest call. What the language makes of its other operations, as `sin`, gets this line.
  Location call_;
};

}  // namespace swell::lang

namespace swell {

struct Index::Data {
  Expr expr;
  /// The trace that its symbols belong to; 0 for a constant.
  std::uint64_t trace = 0;
};

/// The way between the public handles and what they stand for.
struct Internal {
  static Index index(Expr expr, std::uint64_t trace);
  static const Index::Data& data(const Index& index) { return *index.data_; }
  static Tile tile(lang::Trace& trace, ir::ValueId value) {
    return {trace.id(), value, trace.type(value).element};
  }
  static Tensor tensor(lang::Trace& trace, lang::TensorInfo info);
  static Kernel kernel(ir::Function function);

  /// These three refuse a handle from another kernel.
  static const Expr& expr(const lang::Trace& trace, const Index& index, const Location& location);
  static ir::ValueId value(const lang::Trace& trace, const Tile& tile, const Location& location);
  static lang::TensorInfo info(lang::Trace& trace, const Tensor& tensor, const Location& location);

  static const auto& content(const Operand& operand) { return operand.value_; }
  static const Location& location(const Operand& operand) { return operand.location_; }
  static const ir::Function& function(const Kernel& kernel);
  static const lang::Directives& directives(const Schedule& schedule);
};

}  // namespace swell
