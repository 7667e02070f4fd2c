#pragma once
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace hone {

/// Indented source text.
class Lines {
 public:
  void add(std::string_view line) { text_.append(2 * depth_, ' ').append(line) += '\n'; }
  /// Adds what `set_aside` returned.
  void restore(const std::string& lines) { text_ += lines; }

  /// `header { ... }`
  void braces(const std::string& header, const std::function<void()>& body) {
    add(header.empty() ? "{" : header + " {");
    restore(set_aside(body));
    add("}");
  }

  /// What `body` adds, one level further in, kept out of the text.
  std::string set_aside(const std::function<void()>& body) {
    std::string before = std::exchange(text_, {});
    ++depth_;
    body();
    --depth_;
    return std::exchange(text_, std::move(before));
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace hone
