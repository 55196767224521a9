#include "runtime/c_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "support/text.h"

namespace swell::runtime {
namespace {

using Kind = ir::Parameter::Kind;

std::string identifier(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
  return name;
}

std::string atom_text(const ir::Function& function, const index::Atom& atom) {
  if (atom.kind == index::Atom::Kind::symbol) {
    return parameter_text(function,
                          *std::ranges::find(function.parameters, atom.number, &ir::Parameter::value));
  }
  if (atom.kind == index::Atom::Kind::minimum) {
    return fmt::format("swellc_min({}, {})", to_c(function, atom.left), to_c(function, atom.right));
  }
  return fmt::format("swellc_{}({}, {})", atom.kind == index::Atom::Kind::quotient ? "div" : "mod",
                     to_c(function, atom.left), atom.number);
}

}  // namespace

std::string joined(const Texts& texts, std::string_view separator, std::string_view if_none) {
  return texts.empty() ? std::string(if_none) : fmt::to_string(fmt::join(texts, separator));
}

ir::Function with_c_names(ir::Function function) {
  const auto rename = [](auto& all) {
    std::set<std::string> taken;
    for (auto& each : all) {
      each.name = identifier(each.name);
      while (!taken.insert(each.name).second) each.name += '2';
    }
  };
  function.name = identifier(function.name);
  rename(function.buffers);
  rename(function.dimensions);
  return function;
}

std::string comment_text(std::string text) {
  std::ranges::replace_if(
      text,
      [](unsigned char letter) { return letter < ' ' || letter > '~' || letter == '/' || letter == '\\'; },
      '_');
  return text;
}

std::string string_literal(const std::string& text) {
  Texts lines;
  for (const std::string& line : split(text, '\n')) {
    std::string escaped;
    for (const char letter : line) {
      if (letter == '"' || letter == '\\' || letter == '?') escaped += '\\';
      escaped += letter;
    }
    lines.push_back(fmt::format(R"(  "{}\n")", escaped));
  }
  return joined(lines, "\n");
}

std::string argument_name(const ir::Function& function, const ir::Parameter& parameter) {
  if (parameter.kind == Kind::size) return "size_" + function.dimensions[parameter.subject].name;
  const std::string& buffer = function.buffers[parameter.subject].name;
  return parameter.kind == Kind::address ? "array_" + buffer
                                         : fmt::format("stride_{}_{}", buffer, parameter.axis);
}

std::string parameter_text(const ir::Function& function, const ir::Parameter& parameter) {
  if (parameter.kind == Kind::workgroups)
    return fmt::format("swellc_min({}, kernel->resident_workgroups)",
                       to_c(function, function.grid.workgroups));
  if (parameter.kind == Kind::quotient) return fmt::format("quotient{}", parameter.value);
  const std::string name = argument_name(function, parameter);
  if (parameter.kind == Kind::address) return "(int64_t)" + name;
  return parameter.divisor == 1 ? name : fmt::format("({} / {})", name, parameter.divisor);
}

std::string to_c(const ir::Function& function, const Expr& expr) {
  Texts terms;
  for (const index::Term& term : expr.terms()) {
    Texts factors;
    if (term.coefficient != 1) factors.push_back(std::to_string(term.coefficient));
    for (const index::AtomRef& atom : term.factors) factors.push_back(atom_text(function, *atom));
    terms.push_back(joined(factors, " * "));
  }
  if (expr.constant() != 0) terms.push_back(std::to_string(expr.constant()));
  return joined(terms, " + ", "0");
}

}  // namespace swell::runtime
