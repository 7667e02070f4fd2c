// The whole table of operators: each has a case in operator_cases.txt and a place in the docs.
#include <fstream>
#include <set>
#include <sstream>

#include "graph/fixture.h"
#include "hone/core/scalar.h"
#include "operators/operator.h"
#include "support/error_of.h"

namespace hone {
namespace {

using Texts = std::vector<std::string>;
using testing::HasSubstr;

std::string read_source(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(HONE_SOURCE_DIR "/" + path).rdbuf();
  return text.str();
}

/// The parts of `text` between separators, without the spaces around them.
Texts split(const std::string& text, const std::string& separator) {
  Texts parts;
  for (size_t begin = 0, end = 0; end != std::string::npos; begin = end + separator.size()) {
    end = text.find(separator, begin);
    std::string& part = parts.emplace_back(text.substr(begin, end - begin));
    part.erase(part.find_last_not_of(' ') + 1).erase(0, part.find_first_not_of(' '));
  }
  return parts;
}

Texts case_lines() {
  std::string text = read_source("tests/graph/operator_cases.txt");
  for (size_t at = 0; (at = text.find("\n ", at)) != std::string::npos;) text[at] = ' ';
  Texts lines = split(text, "\n");
  std::erase_if(lines, [](const std::string& line) { return line.empty() || line[0] == '#'; });
  return lines;
}

/// The integers between the brackets of `text`.
Ints parse_list(const std::string& text) {
  const size_t begin = text.find('[') + 1;
  Ints list;
  for (const std::string& item : split(text.substr(begin, text.find(']') - begin), ",")) {
    if (!item.empty()) list.push_back(std::stoll(item));
  }
  return list;
}

Array parse_tensor(const std::string& text) {
  const Texts words = split(text, " ");
  const std::string type = text.substr(0, text.find('['));
  Array array =
      Array::zeros(type.empty() ? DType::F32 : parse_dtype(type).value(), parse_list(text));
  EXPECT_EQ(array.size() + 1, std::ssize(words)) << text;
  for (int64_t i = 0; i < array.size(); ++i) {
    const std::string& word = words.at(i + 1);
    array.set(i, is_float(array.type) ? Scalar(std::stod(word)) : Scalar(std::stol(word)));
  }
  return array;
}

OnnxBuilder::Attribute parse_attribute(const std::string& text) {
  if (text[0] == '[') return parse_list(text);
  if (text.find_first_not_of("-0123456789") == std::string::npos) return std::stol(text);
  if (text.find_first_not_of("-0123456789.") == std::string::npos) return std::stof(text);
  return text;
}

class OperatorTable : public GraphTest {
 protected:
  /// Begins a model of the one node that `text` describes.
  void add_node(const std::string& text, size_t output_count) {
    const Texts parts = split(text, "|");
    const Texts words = split(parts[0], " ");
    restart(std::stol(words.at(1)));
    OnnxBuilder::Attributes attributes;
    for (size_t i = 2; i < words.size(); ++i) {
      const Texts sides = split(words[i], "=");
      attributes.emplace_back(sides[0], parse_attribute(sides.at(1)));
    }
    Texts arguments;
    for (size_t i = 1; i < parts.size(); ++i) arguments.push_back(argument(parts[i]));
    Texts outputs;
    for (size_t i = 0; i < output_count; ++i) outputs.push_back("y" + std::to_string(i));
    model.named_node("node", words[0], arguments, outputs, attributes);
    for (const std::string& output : outputs) model.output(output);
  }

  std::string argument(const std::string& text) {
    if (text.empty()) return text;
    return text.starts_with("const ") ? constant(parse_tensor(split(text, "const ")[1]))
                                      : input(parse_tensor(text));
  }

  void check(const std::string& line) {
    const Texts sides = split(line, " -> ");
    const Texts expected = split(sides.at(1), "|");
    add_node(sides[0], expected.size());
    if (sides[1].starts_with("refused:")) {
      EXPECT_THAT(error_of([&] { return run_plan(plan(), inputs); }),
                  HasSubstr(split(sides[1], "refused:")[1]));
      return;
    }
    const Arrays results = run_plan(plan(), inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      const Array wanted = parse_tensor(expected[i]);
      expect_close(results[i], wanted);
      if (!is_float(wanted.type)) {
        EXPECT_EQ(results[i].bytes, wanted.bytes);
      }
    }
  }
};

TEST_F(OperatorTable, EachCaseGivesItsResult) {
  for (const std::string& line : case_lines()) {
    SCOPED_TRACE(line);
    EXPECT_NO_THROW(check(line));
  }
}

TEST_F(OperatorTable, EachOperatorHasACase) {
  std::set<std::string, std::less<>> tested;
  for (const std::string& line : case_lines()) {
    if (line.find("refused:") == std::string::npos) tested.insert(split(line, " ")[0]);
  }
  for (const OperatorFamily& family : operator_families()) {
    for (const Operator& op : family.operators) EXPECT_TRUE(tested.contains(op.name)) << op.name;
  }
}

TEST_F(OperatorTable, TheDocsListEachOperator) {
  std::string table = "| Family | Operators |\n| --- | --- |\n";
  for (const OperatorFamily& family : operator_families()) {
    table += fmt::format("| {} | ", family.name);
    for (const Operator& op : family.operators) {
      table += fmt::format("{}{}", op.name, &op == &family.operators.back() ? " |\n" : ", ");
    }
  }
  EXPECT_TRUE(read_source("docs/operators.md").find(table + "\n") != std::string::npos)
      << "docs/operators.md should hold:\n"
      << table;
}

}  // namespace
}  // namespace hone
