#include "kernels/patterns.h"

#include <algorithm>

#include "formula.h"
#include "hone/ir/attention.h"

namespace hone {
namespace {

/// How many times the formula of `stage` is evaluated.
Expr domain_of(const Stage& stage) { return element_count(extents_of(all_axes(stage))); }
Expr count_of(const Stage& stage) { return element_count(stage.tensor.shape()); }

class PatternFinder {
 public:
  PatternFinder(const Graph& graph, const std::vector<Flow>& flows, PlanSampler& sampler)
      : graph_(graph),
        flows_(flows),
        sampler_(sampler),
        positions_(graph.positions()),
        statistics_(flows.size()),
        links_(flows.size()),
        parents_(flows.size()) {}

  std::vector<std::optional<size_t>> run() && {
    for (size_t position = 0; position < flows_.size(); ++position) follow_statistics(position);
    for (size_t position = flows_.size(); position-- > 0;) {
      if (!parents_[position]) continue;
      for (const size_t link : links_[position]) unite(position, link);
    }
    for (size_t position = 0; position < flows_.size(); ++position) close_attention(position);
    for (const auto& [parts, total] : block_products(graph_)) {
      if (!flows_[total].is_constant) unite(positions_.at(parts), total);
    }
    for (size_t position = 0; position < flows_.size(); ++position) {
      if (parents_[position]) parents_[position] = root(position);
    }
    return std::move(parents_);
  }

 private:
  [[nodiscard]] const Stage& stage(size_t position) const {
    return graph_.definitions[position].stage;
  }
  [[nodiscard]] size_t depth(size_t position) const { return flows_[position].depth; }

  /// Whether `read` stays with the rows of `statistic`: it takes each element once, or repeats what
  /// was found for a row. A reduction must run along the same rows.
  [[nodiscard]] bool keeps_rows(const Read& read, const Stage& statistic) const {
    const Stage& reader = stage(read.reader);
    if (reader.is_reduction() &&
        (count_of(reader) != count_of(statistic) || domain_of(reader) != domain_of(statistic))) {
      return false;
    }
    return read.is_once || count_of(stage(read.producer)) != domain_of(statistic);
  }

  /// Links a definition to those of its inputs through which it follows statistics, unless it
  /// also waits for something that comes no earlier than they do.
  void follow_statistics(size_t position) {
    const Stage& own = stage(position);
    if (flows_[position].is_constant || (!is_elementwise(own) && !is_statistic(own))) return;
    std::optional<size_t> deepest;
    size_t other_depth = 0;
    bool closes = false;
    for (const Read& read : flows_[position].inputs) {
      const std::optional<size_t> source = statistics_[read.producer];
      if (!source || !keeps_rows(read, stage(*source))) {
        other_depth = std::max(other_depth, depth(read.producer));
        continue;
      }
      links_[position].push_back(read.producer);
      closes |= !read.is_once && domain_of(own) == domain_of(stage(*source));
      if (!deepest || depth(*source) > depth(*deepest)) deepest = source;
    }
    if (deepest && other_depth < depth(*deepest)) {
      statistics_[position] = deepest;
      if (closes) parents_[position] = position;
    } else {
      links_[position].clear();
    }
    if (own.is_reduction()) statistics_[position] = position;
  }

  /// Joins both products of an attention to the normalisation between them.
  void close_attention(size_t mix) {
    const StageOf stage_of = [&](const Tensor& tensor) {
      return positions_.contains(tensor) ? &stage(positions_.at(tensor)) : nullptr;
    };
    const std::optional<Attention> attention =
        is_free_product(mix) ? as_attention(stage(mix), stage_of) : std::nullopt;
    if (!attention) return;
    const size_t statistic = positions_.at(attention->statistic);
    const size_t scores = positions_.at(attention->scores);
    if (!parents_[statistic] || !is_free_product(scores)) return;
    if (count_of(stage(scores)).as_int() &&
        sampler_.takes(Alternative::Kind::Cut, graph_, {scores, mix}, {scores, statistic, mix}))
      return;
    unite(statistic, scores);
    unite(statistic, mix);
  }

  /// Whether it is a product of varying tensors, and not yet in any pattern.
  [[nodiscard]] bool is_free_product(size_t position) const {
    const Stage& own = stage(position);
    return !parents_[position] && !flows_[position].reads_constant && is_product(own) &&
           is_float(own.tensor.type());
  }

  size_t root(size_t position) {
    size_t top = position;
    while (parents_[top].value_or(top) != top) top = parents_[top].value_or(top);
    parents_[position] = top;
    return top;
  }

  void unite(size_t a, size_t b) {
    a = root(a);
    b = root(b);
    parents_[a] = parents_[b] = depth(b) > depth(a) ? b : a;
  }

  const Graph& graph_;
  const std::vector<Flow>& flows_;
  PlanSampler& sampler_;
  std::unordered_map<Tensor, size_t> positions_;
  std::vector<std::optional<size_t>> statistics_;  // the last that each definition follows, or is
  std::vector<std::vector<size_t>> links_;         // the inputs through which it does so
  std::vector<std::optional<size_t>> parents_;     // disjoint sets of the patterns' parts
};

}  // namespace

std::vector<std::optional<size_t>> find_patterns(const Graph& graph, const std::vector<Flow>& flows,
                                                 PlanSampler& sampler) {
  return PatternFinder(graph, flows, sampler).run();
}

}  // namespace hone
