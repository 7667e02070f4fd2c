#include "kernels/patterns.h"

#include <algorithm>

#include "formula.h"

namespace hone {
namespace {

/// How many times the formula of `stage` is evaluated.
Expr domain_of(const Stage& stage) { return element_count(extents_of(all_axes(stage))); }
Expr count_of(const Stage& stage) { return element_count(stage.tensor.shape()); }

class PatternFinder {
 public:
  PatternFinder(const Graph& graph, const std::vector<Flow>& flows)
      : graph_(graph),
        flows_(flows),
        statistics_(flows.size()),
        links_(flows.size()),
        leaders_(flows.size()),
        parents_(flows.size()) {}

  std::vector<std::optional<size_t>> run() && {
    for (size_t position = 0; position < flows_.size(); ++position) follow_statistics(position);
    for (size_t position = flows_.size(); position-- > 0;) {
      if (!parents_[position]) continue;
      for (const size_t link : links_[position]) unite(position, link);
    }
    for (size_t position = 0; position < flows_.size(); ++position) follow_products(position);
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
    if (flows_[position].is_constant || (own.is_reduction() && !is_statistic(own))) return;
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

  /// Tracks what each definition follows elementwise, and closes attention at its second product.
  void follow_products(size_t position) {
    std::optional<size_t>& leader = leaders_[position];
    const bool is_leader = parents_[position] || stage(position).is_reduction();
    for (const Read& read : flows_[position].inputs) {
      const std::optional<size_t> before = leaders_[read.producer];
      if (!before) continue;
      if (!is_leader && read.is_once && (!leader || depth(*before) > depth(*leader))) {
        leader = before;
      }
      if (parents_[position] && stage(position).is_reduction() && read.is_once &&
          is_free_product(*before)) {
        scores_.emplace(root(position), *before);
      }
      if (is_free_product(position) && parents_[*before]) close_attention(*before, position);
    }
    if (is_leader) leader = position;
  }

  void close_attention(size_t normalised, size_t product) {
    const auto scores = scores_.extract(root(normalised));
    if (!scores || !is_free_product(scores.mapped())) return;
    unite(normalised, scores.mapped());
    unite(normalised, product);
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
  std::vector<std::optional<size_t>> statistics_;  // the last that each definition follows, or is
  std::vector<std::vector<size_t>> links_;         // the inputs through which it does so
  std::vector<std::optional<size_t>> leaders_;     // a reduction, or a part of a pattern
  std::unordered_map<size_t, size_t> scores_;      // the product that a normalisation reads
  std::vector<std::optional<size_t>> parents_;     // disjoint sets of the patterns' parts
};

}  // namespace

std::vector<std::optional<size_t>> find_patterns(const Graph& graph,
                                                 const std::vector<Flow>& flows) {
  return PatternFinder(graph, flows).run();
}

}  // namespace hone
