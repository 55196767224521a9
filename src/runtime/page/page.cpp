// The frame of `explain --html`. The page has no script, and refers to nothing outside itself.

#include "runtime/executor.h"
#include "runtime/page/sections.h"
#include "support/error.h"
#include "swell/explain_html.h"

namespace swell {
namespace runtime::page {
namespace {

constexpr std::string_view kStyle = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 1240px;
       margin: 0 auto; padding: 8px 24px 48px }
h2 { border-bottom: 1px solid #ccd; margin-top: 36px }
h3 { margin: 20px 0 6px; font-size: 16px }
nav a { margin-right: 18px }
p { max-width: 900px; margin: 8px 0 }
pre, code, .code td { font: 12px/1.4 ui-monospace, "DejaVu Sans Mono", monospace }
pre { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere }
details { margin: 8px 0; overflow-x: auto }
summary { cursor: pointer; padding: 4px 8px; background: #f1f3f7; border-radius: 4px; margin-bottom: 6px }
table { border-collapse: collapse; font-size: 13px }
th { font-weight: 600; text-align: left }
th, td { padding: 2px 8px; vertical-align: top }
small, .faint { color: #59626e }
svg text { font-size: 12px; dominant-baseline: central }
.ruled td, .ruled th { border: 1px solid #e2e5ea }
.grid { table-layout: fixed; font-size: 10px }
.grid td, .grid th { padding: 0; text-align: center; border: 1px solid #fff; white-space: nowrap; overflow: hidden }
.grid th { font-weight: 400; color: #59626e }
.side { display: flex; gap: 24px; align-items: flex-start }
.side > * { flex: none }
.scroll { max-height: 560px; overflow: auto }
.code { width: 100%; table-layout: fixed }
.code td { border-top: 1px solid #e2e5ea }
.bad { background: #f6a5a0; font-weight: 600 }
.copy { background: #ffdca8 } .wait { background: #e0e2e7 } .read { background: #bfe0fa }
.matrix { background: #b9e8bd } .vector { background: #e6d8f8 } .write { background: #fbd0dd }
.flight { background: #fff4e0 }
)";

std::string section(std::string_view id, std::string_view title, const std::string& body) {
  return fmt::format("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", id, title, body);
}

std::string overview(const Explanation& explanation) {
  const std::string text = escaped(to_string(explanation));
  const std::size_t counts = text.find("\n\n");
  if (counts == std::string::npos) return "<pre>" + text + "</pre>\n";
  return "<pre>" + text.substr(0, counts) + "</pre>\n" +
         details("Counts of operations", "<pre>" + text.substr(counts + 2) + "</pre>", false);
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    if (std::string_view("<>&\"'").find(letter) == std::string_view::npos) {
      safe += letter;
    } else {
      safe += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return safe;
}

std::string colour(std::int64_t number) {
  constexpr int kGoldenAngle = 137;
  return fmt::format("hsl({},65%,{}%)", (210 + number * kGoldenAngle) % 360, number % 2 == 0 ? 80 : 87);
}

std::string details(const std::string& summary, const std::string& body, bool is_open) {
  return fmt::format("<details{}><summary>{}</summary>\n{}</details>\n", is_open ? " open" : "", summary,
                     body);
}

}  // namespace runtime::page

std::string explain_html(const CompiledKernel& kernel) {
  using namespace runtime::page;
  const runtime::Program& program = runtime::Access::program_of(kernel);
  if (program.target == runtime::kCpuTarget)
    fail("a kernel for cpu has no lanes, pipeline or code to draw; compile it for a chip");
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><title>{0}</title><style>{1}</style>"
      "</head>\n<body><h1>{0}</h1>\n<nav><a href=\"#pipeline\">Pipeline</a><a href=\"#layouts\">Layouts</a>"
      "<a href=\"#shared\">Shared memory</a><a href=\"#code\">Code</a></nav>\n{2}</body></html>\n",
      escaped(program.tile.name + " for " + program.target), kStyle,
      section("overview", "Overview", overview(kernel.explain())) +
          section("pipeline", "Pipeline", pipeline(program)) +
          section("layouts", "Layouts", layouts(program)) +
          section("shared", "Shared memory", shared_memory(program)) +
          section("code", "Code", loop_code(program)));
}

}  // namespace swell
