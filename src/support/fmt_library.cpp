// The compiled part of fmt. Debian ships it only as a shared library, which the machines that run
// our programs need not have, and compiling it into every file would double the time of a build.
#ifndef FMT_HEADER_ONLY

#include <fmt/format-inl.h>

// The templates that fmt's headers declare and leave to its library.
namespace fmt::detail {

template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template locale_ref::locale_ref(const std::locale&);
template std::locale locale_ref::get<std::locale>() const;
template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);
template void buffer<char>::append(const char*, const char*);
template void vformat_to(buffer<char>&, string_view, format_args, locale_ref);

}  // namespace fmt::detail

#endif
