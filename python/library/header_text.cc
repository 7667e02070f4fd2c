#include "library/header_text.h"

#include <boost/algorithm/string.hpp>
#include <deque>

#include "hone/core/fail.h"

namespace hone::python {
namespace {

constexpr std::string_view headers =
#include "headers.inc"
    ;

size_t position_of_type(std::string_view name) {
  for (const char* form : {"\nstruct {} ", "\nclass {} ", "\nenum class {} "}) {
    const size_t position = headers.find(fmt::format(fmt::runtime(form), name));
    if (position != std::string_view::npos) return position + 1;
  }
  fail<Bug>("no header defines {}", name);
}

const char* comment_above(size_t position) {
  static std::deque<std::string> comments;
  std::string& comment = comments.emplace_back();
  for (size_t end = headers.rfind('\n', position);;) {
    const size_t start = headers.rfind('\n', end - 1);
    const std::string line = boost::trim_copy(std::string(headers.substr(start, end - start)));
    if (!line.starts_with("///")) break;
    comment.insert(0,
                   line.substr(std::min<size_t>(4, line.size())) + (comment.empty() ? "" : "\n"));
    end = start;
  }
  return comment.c_str();
}

std::string in_capitals(const std::string& name) {
  std::string spelled;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && std::isupper(name[i]) != 0 && std::isupper(name[i - 1]) == 0) spelled += '_';
    spelled += static_cast<char>(std::toupper(name[i]));
  }
  return spelled;
}

}  // namespace

const char* comment_on(std::string_view declaration) {
  const size_t position = headers.find(declaration);
  ensure(position != std::string_view::npos, "no header declares {}", declaration);
  return comment_above(position);
}

const char* comment_on_type(std::string_view name) { return comment_above(position_of_type(name)); }

std::vector<Enumerator> enumerators_of(std::string_view name) {
  const size_t start = headers.find('{', position_of_type(name)) + 1;
  std::vector<std::string> lines;
  boost::split(lines, headers.substr(start, headers.find('}', start) - start),
               boost::is_any_of("\n"));
  std::vector<Enumerator> enumerators;
  for (const std::string& line : lines) {
    const size_t remark = line.find("// ");
    std::vector<std::string> words;
    boost::split(words, line.substr(0, remark), boost::is_any_of(", "));
    for (const std::string& word : words) {
      if (!word.empty() && word != "Count")
        enumerators.push_back(
            {in_capitals(word), remark == std::string::npos ? "" : line.substr(remark + 3)});
    }
  }
  return enumerators;
}

}  // namespace hone::python
