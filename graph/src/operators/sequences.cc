#include "operators/sequences.h"

#include <map>

#include "operators/views.h"

namespace hone {
namespace {

Value sequence_of(Tensors items) {
  require(items.size() <= max_parts, "a sequence may hold at most {} tensors", max_parts);
  for (const Tensor& item : items) {
    require(item.type() == items.front().type(), "a sequence cannot hold both {} and {}",
            items.front().type(), item.type());
  }
  return std::make_shared<const Tensors>(std::move(items));
}

const Tensors& items_of(const Sequence& sequence) {
  require(sequence != nullptr, "its first input is not a sequence");
  return *sequence;
}

int64_t fixed_number(const Tensor& tensor, GraphBuilder& graph) {
  const Ints numbers = integers_in(tensor, graph);
  require(numbers.size() == 1, "expected one number in '{}'", tensor.name());
  return numbers.front();
}

/// The position in input `input`, or else `last`, which is the greatest allowed.
int64_t position_in(const Node& node, size_t input, const Tensors& items, int64_t last,
                    GraphBuilder& graph) {
  const int64_t size = std::ssize(items);
  const int64_t given = node.has_input(input) ? fixed_number(node.input(input), graph) : last;
  require(-size <= given && given <= last, "position {} is outside a sequence of {}", given, size);
  return given < 0 ? given + size : given;
}

Value define_construct(const Node& node, const Sequence& sequence, GraphBuilder& /*graph*/) {
  require(sequence == nullptr, "a sequence cannot hold a sequence");
  Tensors items;
  while (items.size() < node.input_count()) items.push_back(node.input(items.size()));
  return sequence_of(std::move(items));
}

Value define_empty(const Node& node, const Sequence& sequence, GraphBuilder& /*graph*/) {
  require(sequence == nullptr, "it takes no input");
  node.ignore("dtype");  // a sequence has the type of what is put into it
  return sequence_of({});
}

Value define_same_sequence(const Node& /*node*/, const Sequence& sequence,
                           GraphBuilder& /*graph*/) {
  return sequence;
}

Value define_insert(const Node& node, const Sequence& sequence, GraphBuilder& graph) {
  Tensors items = items_of(sequence);
  items.insert(items.begin() + position_in(node, 2, items, std::ssize(items), graph),
               node.input(1));
  return sequence_of(std::move(items));
}

Value define_erase(const Node& node, const Sequence& sequence, GraphBuilder& graph) {
  Tensors items = items_of(sequence);
  items.erase(items.begin() + position_in(node, 1, items, std::ssize(items) - 1, graph));
  return sequence_of(std::move(items));
}

Value define_at(const Node& node, const Sequence& sequence, GraphBuilder& graph) {
  const Tensors& items = items_of(sequence);
  require(node.has_input(1), "its position is missing");
  return *(items.begin() + position_in(node, 1, items, std::ssize(items) - 1, graph));
}

Value define_length(const Node& /*node*/, const Sequence& sequence, GraphBuilder& graph) {
  Expr length = cast(DType::I64, items_of(sequence).size());
  return graph.compute({}, [&](const Indices& /*i*/) { return length; });
}

/// Parts of `length`, but for a shorter last one.
Shape even_lengths(const Expr& extent, int64_t length) {
  const std::optional<int64_t> total = extent.as_int();
  if (!total) fail<Refusal>("the number of parts depends on {}; fix it with --dim", extent);
  require(length > 0 && *total / length <= static_cast<int64_t>(max_parts),
          "cannot split {} into at most {} parts of {}", *total, max_parts, length);
  Shape lengths(static_cast<size_t>(*total / length), length);
  if (*total % length != 0) lengths.emplace_back(*total % length);
  return lengths;
}

Value define_split_to_sequence(const Node& node, const Sequence& /*sequence*/,
                               GraphBuilder& graph) {
  const Tensor& x = node.input(0);
  const size_t axis = node.axis(0, x.rank());
  if (node.has_input(1)) {
    node.ignore("keepdims");
    const Tensor& split = node.input(1);
    const Shape lengths = split.rank() == 0 ? even_lengths(x.dim(axis), fixed_number(split, graph))
                                            : extents_in(split, graph);
    return sequence_of(split_into(graph, x, axis, lengths));
  }
  Tensors parts = split_into(graph, x, axis, even_lengths(x.dim(axis), 1));
  if (!node.flag("keepdims", true)) {
    for (Tensor& part : parts) part = squeezed(graph, part, axis);
  }
  return sequence_of(std::move(parts));
}

Value define_concat_from_sequence(const Node& node, const Sequence& sequence, GraphBuilder& graph) {
  const Tensors& items = items_of(sequence);
  require(!items.empty(), "its sequence is empty");
  const auto axis = node.get<int64_t>("axis", 0);
  if (node.flag("new_axis")) return stacked(graph, items, axis);
  return concatenated(graph, items, checked_axis(axis, items.front().rank()));
}

}  // namespace

const Tensor& tensor_in(const Value& value, std::string_view role) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) fail<Refusal>("{} is not a tensor", role);
  return *tensor;
}

SequenceOperator find_sequence_operator(std::string_view name) {
  static const std::map<std::string_view, SequenceOperator> table = {
      {"ConcatFromSequence", define_concat_from_sequence},
      {"Identity", define_same_sequence},
      {"SequenceAt", define_at},
      {"SequenceConstruct", define_construct},
      {"SequenceEmpty", define_empty},
      {"SequenceErase", define_erase},
      {"SequenceInsert", define_insert},
      {"SequenceLength", define_length},
      {"SplitToSequence", define_split_to_sequence},
  };
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

Tensor stacked(GraphBuilder& graph, Tensors parts, int64_t axis) {
  for (Tensor& part : parts) part = unsqueezed(graph, part, checked_axis(axis, part.rank() + 1));
  return concatenated(graph, parts, checked_axis(axis, parts.front().rank()));
}

}  // namespace hone
