#include <algorithm>

#include "formula.h"
#include "kernels/dataflow.h"
#include "passes/axis_split.h"
#include "passes/passes.h"

namespace hone {
namespace {

/// The widest block of whole vectors that cuts `channels` into several.
std::optional<int64_t> channel_block(int64_t channels) {
  for (const int64_t block : {64, 32, 16}) {
    if (channels > block && channels % block == 0) return block;
  }
  return std::nullopt;
}

class LayoutVarier {
 public:
  LayoutVarier(Graph& graph, PlanSampler& sampler)
      : graph_(graph), sampler_(sampler), flows_(trace_dataflow(graph)), products_(flows_.size()) {
    for (const GraphOutput& output : graph.outputs) fixed_.insert(output.tensor);
    for (const auto& [parts, total] : block_products(graph))
      fixed_.insert({parts, stage(total).tensor});
    for (size_t position = 0; position < flows_.size(); ++position) follow_product(position);
  }

  void run() && {
    std::vector<Definition> definitions;
    for (size_t position = 0; position < flows_.size(); ++position)
      std::ranges::move(laid_out(position), std::back_inserter(definitions));
    graph_.definitions = std::move(definitions);
  }

 private:
  [[nodiscard]] const Stage& stage(size_t position) const {
    return graph_.definitions[position].stage;
  }

  [[nodiscard]] bool is_free(size_t position) const {
    return !flows_[position].is_constant && !graph_.definitions[position].recurrence &&
           !has_fixed_axes(stage(position)) && !fixed_.contains(stage(position).tensor);
  }

  void follow_product(size_t position) {
    const Stage& own = stage(position);
    if (!is_free(position) || is_view(own)) return;
    if (is_product(own) && flows_[position].reads_constant) products_[position] = position;
    for (const Read& read : flows_[position].inputs) {
      if (read.is_elementwise && products_[read.producer] &&
          stage(read.producer).tensor.shape() == own.tensor.shape())
        products_[position] = products_[read.producer];
    }
  }

  /// The reductions that read it, perhaps through padding. None if anything else does.
  [[nodiscard]] std::vector<size_t> reducing_readers(size_t position) const {
    std::vector<size_t> readers;
    for (const Read& read : flows_[position].uses) {
      const Stage& reader = stage(read.reader);
      const bool reduces = reader.is_reduction() && !is_statistic(reader) && !is_gather(reader);
      if (has_fixed_axes(reader) || graph_.definitions[read.reader].recurrence || read.divides)
        return {};
      const std::vector<size_t> found = reduces              ? std::vector{read.reader}
                                        : is_padding(reader) ? reducing_readers(read.reader)
                                                             : std::vector<size_t>{};
      if (found.empty()) return {};
      readers.insert(readers.end(), found.begin(), found.end());
    }
    return readers;
  }

  /// What takes the place of a definition.
  std::vector<Definition> laid_out(size_t position) {
    Definition own = graph_.definitions[position];
    const std::optional<size_t> product = products_[position];
    std::vector<size_t> concerned = product ? reducing_readers(position) : std::vector<size_t>{};
    if (!product || concerned.empty()) return {own};
    DimOrder order = graph_.definitions[*product].order.value_or(onnx_order(own.stage.axes.size()));
    const Var channel = own.stage.axes[order.back()];
    const int64_t channels = channel.extent().as_int().value_or(1);
    if (channels == 1 || element_count(own.stage.tensor.shape()) == channels) return {own};

    const std::vector<size_t> named{*product, concerned.front()};
    concerned.push_back(*product);
    const bool transposes = sampler_.takes(Alternative::Kind::Transpose, graph_, named, concerned);
    const std::optional<int64_t> block = channel_block(channels);
    if (block && sampler_.takes(Alternative::Kind::Block, graph_, named, concerned)) {
      own.order = order;
      AxisSplit split(own);
      split.cut(channel, {channels / *block, *block});
      std::vector<Definition> parts = split.definitions();
      order = parts.front().order.value();
      std::rotate(order.begin(), order.end() - 2, order.end() - 1);
      graph_.stored_orders.emplace(parts.front().stage.tensor, order);
      return parts;
    }
    if (transposes) {
      std::rotate(order.begin(), order.end() - 1, order.end());
      graph_.stored_orders.emplace(own.stage.tensor, order);
    }
    return {own};
  }

  Graph& graph_;
  PlanSampler& sampler_;
  std::vector<Flow> flows_;
  /// The product with weights that each definition is, or follows element by element.
  std::vector<std::optional<size_t>> products_;
  /// Outputs, and the sums that are recognised by their axes.
  std::unordered_set<Tensor> fixed_;
};

}  // namespace

void vary_layouts(Graph& graph, PlanSampler& sampler) { LayoutVarier(graph, sampler).run(); }

}  // namespace hone
