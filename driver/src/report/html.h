#pragma once
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace hone {

/// Markup. Any other string becomes part of it only as escaped text.
class Html {
 public:
  Html() = default;
  /// `pattern` is markup with a {} for each of `parts`: other markup, text or a number.
  template <size_t Size, class... Parts>
  explicit Html(const char (&pattern)[Size], const Parts&... parts)  // NOLINT(*-c-arrays)
      : markup_(fmt::format(fmt::runtime(pattern), embedded(parts)...)) {}

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  [[nodiscard]] const std::string& markup() const { return markup_; }

 private:
  static std::string embedded(std::string_view text);
  static const std::string& embedded(const Html& html) { return html.markup_; }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  static Number embedded(Number number) {
    return number;
  }

  std::string markup_;
};

}  // namespace hone
