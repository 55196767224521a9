# Run as a script, with ROOT, TOOLS and OUTPUT set. Writes the definition of swell::runtime::build_id: a hash of
# the compiler's sources, which is therefore the same in the program, the library and the Python module.

file(GLOB_RECURSE sources RELATIVE ${ROOT} ${ROOT}/src/*.cpp ${ROOT}/src/*.h ${ROOT}/include/*.h)
set(all "${TOOLS}")
foreach(source IN LISTS sources)
  file(SHA256 ${ROOT}/${source} hash)
  string(APPEND all " ${source} ${hash}")
endforeach()
string(SHA256 id "${all}")
file(WRITE ${OUTPUT} "#include <string_view>
namespace swell::runtime {
std::string_view build_id() { return \"${id}\"; }
}
")
