// The whole table of operators: each has cases in operator_cases.txt, which cover what ONNX says of
// it in onnx_schemas.txt, and a place in the docs.
#include <fstream>
#include <map>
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

Texts lines_of(const std::string& file) {
  std::string text = read_source("tests/graph/" + file);
  for (size_t at = 0; (at = text.find("\n ", at)) != std::string::npos;) text[at] = ' ';
  Texts lines = split(text, "\n");
  std::erase_if(lines, [](const std::string& line) { return line.empty() || line[0] == '#'; });
  return lines;
}

Texts words_of(const std::string& text) {
  Texts words = split(text, " ");
  std::erase(words, "");
  return words;
}

/// The cases that are not refused.
Texts valid_cases() {
  Texts lines = lines_of("operator_cases.txt");
  std::erase_if(lines, [](const std::string& line) { return line.find("refused:") != line.npos; });
  return lines;
}

/// One version of an operator.
struct Schema {
  Texts inputs, outputs;
  Texts attributes;  // each NAME or NAME=DEFAULT
};

/// By operator, and then by the opset of each version.
using Schemas = std::map<std::string, std::map<int64_t, Schema>, std::less<>>;

const Schemas& onnx_schemas() {
  static const Schemas schemas = [] {
    Schemas all;
    for (const std::string& line : lines_of("onnx_schemas.txt")) {
      const Texts columns = split(line, "|");
      if (columns.size() == 1) continue;
      const Texts version = words_of(columns[0]);
      all[version[0]][std::stol(version[1])] = {words_of(columns[1]), words_of(columns[2]),
                                                words_of(columns[3])};
    }
    return all;
  }();
  return schemas;
}

const Schema& schema_for(const std::string& line) {
  const Texts words = words_of(line);
  const auto& versions = onnx_schemas().at(words[0]);
  const auto later = versions.upper_bound(std::stol(words[1]));
  ensure(later != versions.begin(), "{} is not in opset {}", words[0], words[1]);
  return std::prev(later)->second;
}

std::string attribute_name(const std::string& setting) { return split(setting, "=")[0]; }

/// The case with `settings` as its first attributes. Of two with one name, the later counts.
std::string with_attributes(std::string line, const Texts& settings) {
  const size_t after_opset = line.find(' ', line.find(' ') + 1);
  for (const std::string& setting : settings) line.insert(after_opset, " " + setting);
  return line;
}

std::string with_defaults(const std::string& line) {
  Texts defaults = schema_for(line).attributes;
  std::erase_if(defaults, [](const std::string& text) { return text == attribute_name(text); });
  return with_attributes(line, defaults);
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
  const Texts words = words_of(text);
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
  if (text[0] == '[') {
    Texts items = split(text.substr(1, text.size() - 2), ",");
    if (std::isalpha(text[1]) != 0) return items;
    if (text.find('.') == std::string::npos) return parse_list(text);
    std::vector<float> numbers;
    for (const std::string& item : items) numbers.push_back(std::stof(item));
    return numbers;
  }
  if (text.find_first_not_of("-0123456789") == std::string::npos) return std::stol(text);
  if (text.find_first_not_of("-+0123456789.e") == std::string::npos) return std::stof(text);
  return text;
}

class OperatorTable : public GraphTest {
 protected:
  /// Begins a model of the one node that `text` describes.
  void add_node(const std::string& text, size_t output_count) {
    const Texts parts = split(text, "|");
    const Texts words = words_of(parts[0]);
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
    if (expected[0].starts_with("refused:")) {
      EXPECT_THAT(error_of([&] { return run_plan(plan(), inputs); }),
                  HasSubstr(split(expected[0], "refused:")[1]));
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
  for (const std::string& line : lines_of("operator_cases.txt")) {
    SCOPED_TRACE(line);
    EXPECT_NO_THROW(check(line));
  }
}

TEST_F(OperatorTable, SpellingOutTheDefaultsOfOnnxChangesNothing) {
  for (const std::string& line : valid_cases()) {
    SCOPED_TRACE(line);
    EXPECT_NO_THROW(check(with_defaults(line)));
  }
}

TEST_F(OperatorTable, EachOperatorRefusesWhatItDoesNotRead) {
  const std::set<std::string> variadic{"Concat", "Einsum", "Max", "Mean", "Min", "Sum"};
  for (const std::string& line : valid_cases()) {
    SCOPED_TRACE(line);
    const std::string node = split(line, " -> ")[0];
    const size_t outputs = split(split(line, " -> ")[1], "|").size();
    add_node(with_attributes(node + " ", {"novel=1"}), outputs);
    EXPECT_THAT(error(), HasSubstr("its attribute 'novel' is not supported"));
    if (variadic.contains(words_of(line)[0])) continue;
    add_node(node + std::string(9, '|') + " [] 1", outputs);
    EXPECT_THAT(error(), testing::ContainsRegex("its input [0-9]+, 'x[0-9]+', is not supported"));
  }
}

TEST_F(OperatorTable, TheCasesCoverWhatOnnxDefines) {
  EXPECT_EQ(lines_of("onnx_schemas.txt").front(),
            fmt::format("opsets {} {}", oldest_opset, newest_opset));
  // The first of these are refused, and the others cannot be written in a case.
  std::set<std::string> covered{"BatchNormalization output 3",
                                "BatchNormalization output 4",
                                "Constant sparse_value",
                                "Constant value_string",
                                "Constant value_strings",
                                "Constant value",
                                "Upsample scales",
                                "Constant value_floats",
                                "ConstantOfShape value"};
  for (const std::string& line : valid_cases()) {
    const Texts sides = split(with_defaults(line), " -> ");
    const Texts parts = split(sides[0], "|");
    const Texts words = words_of(parts[0]);
    for (size_t i = 2; i < words.size(); ++i)
      covered.insert(words[0] + " " + attribute_name(words[i]));
    for (size_t i = 1; i < parts.size(); ++i) {
      if (!parts[i].empty()) covered.insert(fmt::format("{} input {}", words[0], i - 1));
    }
    for (size_t i = split(sides[1], "|").size(); i-- > 0;) {
      covered.insert(fmt::format("{} output {}", words[0], i));
    }
  }
  std::set<std::string> uncovered;
  for (const OperatorFamily& family : operator_families()) {
    for (const Operator& op : family.operators) {
      const auto need = [&](const std::string& part) {
        const std::string name = fmt::format("{} {}", op.name, part);
        if (!covered.contains(name)) uncovered.insert(name);
      };
      ASSERT_TRUE(onnx_schemas().contains(op.name)) << op.name;
      for (const auto& [opset, schema] : onnx_schemas().find(op.name)->second) {
        for (const std::string& attribute : schema.attributes) need(attribute_name(attribute));
        for (size_t i = 0; i < schema.inputs.size(); ++i) need(fmt::format("input {}", i));
        for (size_t i = 0; i < schema.outputs.size(); ++i) need(fmt::format("output {}", i));
      }
    }
  }
  EXPECT_THAT(uncovered, testing::IsEmpty());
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
