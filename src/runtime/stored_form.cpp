#include "runtime/stored_form.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <ranges>
#include <variant>

#include "lang/directives.h"
#include "lang/kernel.h"
#include "support/error.h"
#include "support/fields.h"
#include "support/file_names.h"

namespace swell::runtime {
namespace {

template <class T>
concept Integer = std::is_integral_v<T> || std::is_enum_v<T>;

/// A number takes 7 bits of each of its bytes; the eighth says that more follow.
constexpr int kDigitBits = 7, kMoreDigits = 1 << kDigitBits;

class Writer {
 public:
  std::string take() { return std::move(bytes_); }

  template <class T>
  void operator()(const T& value) {
    if constexpr (Integer<T>) {
      number(static_cast<std::int64_t>(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      number(std::bit_cast<std::int64_t>(static_cast<double>(value)));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      number(std::ssize(value));
      bytes_ += value;
    } else if constexpr (std::ranges::range<T>) {
      number(std::ssize(value));
      for (const typename T::value_type& each : value) (*this)(each);
    } else {
      for_each_field(value, *this);
    }
  }
  template <class First, class Second>
  void operator()(const std::pair<First, Second>& pair) {
    all(pair.first, pair.second);
  }
  template <class T>
  void operator()(const std::optional<T>& value) {
    (*this)(value.has_value());
    if (value) (*this)(*value);
  }
  template <class... Choices>
  void operator()(const std::variant<Choices...>& value) {
    (*this)(value.index());
    std::visit(*this, value);
  }
  void operator()(const Dim& dim) { (*this)(dim.name()); }
  void operator()(const Location& location) { all(location.file, location.line); }
  void operator()(const Expr& expr) { all(expr.terms(), expr.constant()); }
  void operator()(const index::AtomRef& atom) { (*this)(*atom); }
  void operator()(const std::shared_ptr<const amdgpu::CodeObject>& object) {
    (*this)(object ? object->bytes() : std::string());
  }

  template <class... Values>
  void all(const Values&... values) {
    ((*this)(values), ...);
  }

 private:
  void number(std::int64_t value) {
    // The sign goes into the lowest bit, so that -1 is short.
    std::uint64_t rest = static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
    for (; rest >= kMoreDigits; rest >>= kDigitBits) bytes_ += static_cast<char>(rest | kMoreDigits);
    bytes_ += static_cast<char>(rest);
  }

  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  template <class T>
  T read() {
    T value{};
    (*this)(value);
    return value;
  }

  template <class T>
  void operator()(T& value) {
    if constexpr (Integer<T>) {
      value = static_cast<T>(number());
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(std::bit_cast<double>(number()));
    } else if constexpr (requires { typename T::mapped_type; }) {
      value.clear();
      for (std::int64_t left = number(); left > 0; --left) (*this)(value[read<typename T::key_type>()]);
    } else if constexpr (requires { value.clear(); }) {
      value.clear();
      for (std::int64_t left = number(); left > 0; --left)
        value.insert(value.end(), read<typename T::value_type>());
    } else if constexpr (std::ranges::range<T>) {
      number();
      for (auto& each : value) (*this)(each);
    } else {
      for_each_field(value, *this);
    }
  }
  template <class First, class Second>
  void operator()(std::pair<First, Second>& pair) {
    (*this)(pair.first);
    (*this)(pair.second);
  }
  template <class T>
  void operator()(std::optional<T>& value) {
    value = read<bool>() ? std::optional(read<T>()) : std::nullopt;
  }
  template <class... Choices>
  void operator()(std::variant<Choices...>& value) {
    std::int64_t skipped = number();
    ((skipped-- == 0 ? void(value = read<Choices>()) : void()), ...);
  }
  void operator()(std::string& value) { value = text(); }
  void operator()(Location& location) {
    location.file = lasting_file_name(text());
    (*this)(location.line);
  }
  void operator()(Expr& expr) {
    auto terms = read<std::vector<index::Term>>();
    expr = Expr(std::move(terms), number());
  }
  void operator()(index::AtomRef& atom) { atom = std::make_shared<const index::Atom>(read<index::Atom>()); }
  void operator()(std::shared_ptr<const amdgpu::CodeObject>& object) {
    const std::string_view bytes = text();
    object = bytes.empty() ? nullptr : std::make_shared<const amdgpu::CodeObject>(std::string(bytes));
  }

 private:
  std::string_view next(std::size_t count) {
    ensure(count <= rest_.size(), "a cached kernel ends early");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  std::string_view text() { return next(number()); }

  std::int64_t number() {
    std::uint64_t bits = 0;
    for (int shift = 0; shift < 64; shift += kDigitBits) {
      const std::uint64_t digit = static_cast<unsigned char>(next(1)[0]);
      bits |= digit % kMoreDigits << shift;
      if (digit < kMoreDigits) break;
    }
    return static_cast<std::int64_t>(bits >> 1 ^ -(bits & 1));
  }

  std::string_view rest_;
};

}  // namespace

std::string describe_inputs(const Kernel& kernel, const Schedule& schedule, const CompileOptions& options) {
  Writer writer;
  writer.all(lang::function_of(kernel), lang::directives_of(schedule), options);
  return writer.take();
}

std::string to_bytes(const Code& code) {
  Writer writer;
  writer(code);
  return writer.take();
}

Code code_from(std::string_view bytes) {
  Reader reader(bytes);
  Code code = reader.read<Code>();
  ensure(reader.at_end(), "a cached kernel has bytes to spare");
  return code;
}

}  // namespace swell::runtime
