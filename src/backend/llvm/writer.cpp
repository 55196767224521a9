#include "backend/llvm/writer.h"

#include <cctype>

#include "support/error.h"

namespace swell::backend::llvm {
namespace {

constexpr int kFirstLineMetadata = 10;

std::string quoted(std::string_view text) {
  std::string safe;
  for (unsigned char letter : text) {
    // LLVM copies a file's name into comments of its assembly, which a line break would end.
    if (letter < ' ') letter = '?';
    const bool plain = letter < 127 && std::isprint(letter) != 0 && letter != '"' && letter != '\\';
    safe += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:02X}", letter);
  }
  return '"' + safe + '"';
}

}  // namespace

std::string type_name(const ir::Type& type) {
  std::string element = fmt::format("i{}", type.element == Scalar::boolean ? 1 : 8 * byte_size(type.element));
  if (type.element == Scalar::f16) element = "half";
  if (type.element == Scalar::bf16) element = "bfloat";
  if (type.element == Scalar::f32) element = "float";
  return type.width == 1 ? element : fmt::format("<{} x {}>", type.width, element);
}

void Writer::set_location(const Location& location) {
  const auto [entry, is_new] = locations_.try_emplace(
      {location.file, location.line}, kFirstLineMetadata + 3 * static_cast<int>(locations_.size()));
  location_ = entry->second;
  if (!is_new) return;
  lines_ += fmt::format(
      "!{0} = !DILocation(line: {3}, scope: !{1})\n!{1} = !DILexicalBlockFile(scope: !{5}, file: !{2}, "
      "discriminator: 0)\n"
      "!{2} = !DIFile(filename: {4}, directory: \"\")\n",
      location_, location_ + 1, location_ + 2, location.line,
      quoted(location.line == 0 ? "swell" : location.file), kKernelMetadata);
}

Typed Writer::call(const std::string& type, const std::string& name, const std::vector<Typed>& arguments,
                   std::string_view suffix) {
  std::string types, texts;
  for (const Typed& argument : arguments) {
    types += (types.empty() ? "" : ", ") + argument.type;
    texts += (texts.empty() ? "" : ", ") + argument.text();
  }
  intrinsics_.insert(fmt::format("declare {} @llvm.{}({})\n", type, name, types));
  if (type != "void") return compute(type, "call {} @llvm.{}({}){}", type, name, texts, suffix);
  line("call void @llvm.{}({}){}", name, texts, suffix);
  return {};
}

Typed Writer::convert(const char* instruction, const Typed& value, const std::string& type) {
  return value.type == type ? value : compute(type, "{} {} to {}", instruction, value.text(), type);
}

Typed Writer::opened(ir::ValueId vector) {
  const Typed& whole = value(vector);
  if (!accumulator_file_ || type(vector).element != Scalar::f32) return whole;
  const auto [entry, is_new] = opened_.try_emplace(vector);
  if (is_new)
    entry->second = compute(whole.type, R"(call {} asm sideeffect "", "=a,0"({}))", whole.type, whole.text());
  return entry->second;
}

Typed Writer::index(const Expr& expr, int bits) {
  const std::string type = fmt::format("i{}", bits);
  if (expr.is_constant()) return {type, std::to_string(expr.constant())};
  const std::optional<int> symbol = expr.variable_part().as_symbol();
  ensure(symbol.has_value(), "an index reached the printer unexpanded");
  return expr.constant() == 0 ? value(*symbol)
                              : compute(type, "add {}, {}", value(*symbol).text(), expr.constant());
}

void Writer::start_block(const std::string& label) {
  block_ = label;
  opened_.clear();
  text_ += label + ":\n";
}

std::string Writer::declarations(const std::string& kernel) const {
  std::string text;
  for (const std::string& intrinsic : intrinsics_) text += intrinsic;
  return text +
         fmt::format(
             "\n!llvm.dbg.cu = !{{!0}}\n!llvm.module.flags = !{{!2}}\n"
             "!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)\n"
             "!1 = !DIFile(filename: \"swell\", directory: \"\")\n"
             "!2 = !{{i32 2, !\"Debug Info Version\", i32 3}}\n"
             "!3 = distinct !DISubprogram(name: \"{}\", file: !1, type: !DISubroutineType(types: !{{}}), "
             "spFlags: DISPFlagDefinition, unit: !0)\n"
             "!4 = distinct !{{!4}}\n!5 = distinct !{{!5, !4}}\n!6 = !{{!5}}\n{}",
             kernel, lines_);
}

}  // namespace swell::backend::llvm
