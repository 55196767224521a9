// The kernel language. Each call goes straight into the C++ builder, with the Python caller's line.

#include <map>

#include "bindings.h"

namespace swell::python {
namespace {

using Indices = std::vector<Index>;

Tile unary(const std::string& name, nb::handle a) {
  static const std::map<std::string, Tile (*)(const Operand&)> kFunctions = {{"-", operator- },
                                                                              {"!", operator!},
                                                                               {"abs", abs},
                                                                               {"sqrt", sqrt},
                                                                               {"exp", exp},
                                                                               {"exp2", exp2},
                                                                               {"exp2_normal", exp2_normal},
                                                                               {"log2", log2},
                                                                               {"reciprocal", reciprocal},
                                                                               {"sigmoid", sigmoid},
                                                                               {"floor", floor},
                                                                               {"ceil", ceil},
                                                                               {"trunc", trunc},
                                                                               {"round", round},
                                                                               {"sin", sin},
                                                                               {"cos", cos},
                                                                               {"log", log},
                                                                               {"rsqrt", rsqrt},
                                                                               {"tanh", tanh},
                                                                               {"erf", erf}};
  return kFunctions.at(name)(operand_of(a));
}

Tile binary(const std::string& name, nb::handle a, nb::handle b) {
  static const std::map<std::string, Tile (*)(const Operand&, const Operand&)> kFunctions = {
      {"+", operator+ },
       {"-", operator- },
        {"*", operator* },
         {"/", operator/ },
          {"%", operator% },
           {"&", operator& },
            {"|", operator| },
             {"^", operator^ },
              {"<<", operator<< },
               {">>", operator>> },
                {"==", operator== },
                 {"!=", operator!= },
                  {"<", operator<},
                   {"<=", operator<= },
                    {">", operator> },
                     {">=", operator>= },
                      {"min", minimum},
                      {"max", maximum},
                      {"copysign", copysign},
                      {"pow", pow}};
  return kFunctions.at(name)(operand_of(a), operand_of(b));
}

Tile reduce(const std::string& name, const Tile& value, const std::string& dim) {
  static const std::map<std::string, Tile (*)(const Tile&, const Dim&, Location)> kFunctions = {
      {"sum", sum},         {"max", max},         {"min", min},
      {"arg_max", arg_max}, {"arg_min", arg_min}, {"prefix_sum", prefix_sum}};
  return kFunctions.at(name)(value, Dim(dim), here());
}

Index index_binary(const std::string& name, const Index& a, const Index& b) {
  static const std::map<std::string, Index (*)(const Index&, const Index&)> kFunctions = {
      {"+", operator+ }, {"-", operator- }, {"*", operator* }, {"min", min}, {"max", max}};
  return kFunctions.at(name)(a, b);
}

Index index_division(const std::string& name, const Index& a, std::int64_t divisor) {
  static const std::map<std::string, Index (*)(const Index&, Divisor)> kFunctions = {
      {"/", operator/ }, {"%", operator% }, {"ceil_div", ceil_div}};
  return kFunctions.at(name)(a, {divisor, here()});
}

Index index_along(const std::string& name, const std::string& dim) {
  static const std::map<std::string, Index (*)(const Dim&, Location)> kFunctions = {
      {"size", size},     {"tile_size", tile_size}, {"origin", origin},
      {"extent", extent}, {"position", position},   {"local_position", local_position}};
  return kFunctions.at(name)(Dim(dim), here());
}

void bind_values(nb::module_& module) {
  nb::class_<Tile>(module, "Tile").def("type", [](const Tile& tile) { return to_string(tile.type()); });
  nb::class_<Index>(module, "Index").def(nb::init<std::int64_t>()).def_static("of", [](const Tile& integers) {
    return Index(integers, here());
  });
  module.def("unary", unary).def("binary", binary).def("reduce", reduce);
  module.def("index_binary", index_binary)
      .def("index_division", index_division)
      .def("index_along", index_along);
  module.def("select", [](nb::handle condition, nb::handle a, nb::handle b) {
    return select(operand_of(condition), operand_of(a), operand_of(b));
  });
  module.def("fma", [](nb::handle a, nb::handle b, nb::handle c) {
    return fma(operand_of(a), operand_of(b), operand_of(c));
  });
  module.def("full", [](std::string_view type, const Names& dims, nb::handle value) {
    return full(parse_scalar(type), dims_of(dims), operand_of(value));
  });
  module.def("convert", [](nb::handle value, std::string_view type, bool same_bits) {
    return (same_bits ? bitcast : cast)(operand_of(value), parse_scalar(type));
  });
  module.def("broadcast",
             [](nb::handle value, const Names& dims) { return broadcast(operand_of(value), dims_of(dims)); });
  module.def("scaled",
             [](const Tile& value, nb::handle factor) { return scaled(value, operand_of(factor)); });
  module.def("block_scaled", [](const Tile& data, const Tile& scales, const Index& position) {
    return block_scaled(data, scales, position, here());
  });
  module.def("mma", [](const Tile& a, const Tile& b, const Tile& sums) { return mma(a, b, sums, here()); });
  module.def("top_k", [](const Tile& value, const std::string& dim, const std::string& ranks) {
    const Ranked best = top_k(value, Dim(dim), Dim(ranks), here());
    return std::pair(best.values, best.positions);
  });
  module.def("permute",
             [](const Tile& value, const Names& order) { return permute(value, dims_of(order), here()); });
  module.def("slice", [](const Tile& value, const std::vector<std::pair<std::string, Index>>& given) {
    std::vector<At> at;
    at.reserve(given.size());
    for (const auto& [dim, index] : given) at.push_back({Dim(dim), index});
    return slice(value, at, here());
  });
  module.def("reshape", [](const Tile& value, const Names& from, const Names& to) {
    return reshape(value, dims_of(from), dims_of(to), here());
  });
  module.def("named", [](const std::string& name, const Tile& value) { return named(name, value, here()); });
}

void bind_control(nb::module_& module) {
  module.def("iterate", [](const std::string& dim, const Indices& bounds, const Tiles& initial,
                           nb::handle body) {
    const Span span = bounds.empty() ? Span(Dim(dim)) : Span(Dim(dim), bounds.at(0), bounds.at(1));
    return iterate(
        span, initial, [&](const Tiles& carried) { return nb::cast<Tiles>(body(Tiles(carried))); }, here());
  });
  module.def("repeat", [](const Index& begin, const Index& end, const Tiles& initial, nb::handle body) {
    const auto step = [&](const Index& counter, const Tiles& carried) {
      return nb::cast<Tiles>(body(Index(counter), Tiles(carried)));
    };
    return repeat(begin, end, initial, step, here());
  });
  module.def("repeat_while", [](nb::handle condition, const Tiles& initial, nb::handle body) {
    return repeat_while([&](const Tiles& carried) { return nb::cast<Tile>(condition(Tiles(carried))); },
                        initial, [&](const Tiles& carried) { return nb::cast<Tiles>(body(Tiles(carried))); },
                        here());
  });
  module.def("branch", [](const Tile& condition, nb::handle if_true, nb::handle if_false) {
    return branch(
        condition, [&] { return nb::cast<Tiles>(if_true()); }, [&] { return nb::cast<Tiles>(if_false()); },
        here());
  });
}

}  // namespace

Operand operand_of(nb::handle value) {
  if (nb::isinstance<Tile>(value)) return {nb::cast<Tile>(value), here()};
  if (nb::isinstance<Index>(value)) return {nb::cast<Index>(value), here()};
  if (nb::isinstance<nb::float_>(value)) return {nb::cast<double>(value), here()};
  return {nb::cast<std::int64_t>(value), here()};
}

void bind_language(nb::module_& module) {
  bind_values(module);
  bind_control(module);
}

}  // namespace swell::python
