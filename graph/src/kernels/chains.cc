#include "kernels/chains.h"

#include <algorithm>
#include <set>

#include "formula.h"
#include "hone/ir/product.h"

namespace hone {
namespace {

/// Enough for a depthwise convolution between two pointwise ones.
constexpr int most_links = 3;

class Chainer {
 public:
  Chainer(std::vector<FusionGroup> groups, const Graph& graph, const std::vector<Flow>& flows,
          const std::vector<std::optional<size_t>>& patterns)
      : groups_(std::move(groups)), graph_(graph), flows_(flows), groups_of_(flows.size()) {
    for (const FusionGroup& group : groups_) {
      for (const size_t member : group.members) groups_of_[member].push_back(cores_.size());
      const auto is_plain = [&](size_t member) {
        return !patterns[member] && !flows[member].is_constant && !has_fixed_axes(stage(member)) &&
               !graph.definitions[member].recurrence && !is_gather(stage(member)) &&
               stage(member).tensor.fields().empty();
      };
      cores_.push_back(std::ranges::all_of(group.members, is_plain) ? core_of(group)
                                                                    : std::nullopt);
    }
  }

  std::vector<FusionGroup> run(PlanSampler& sampler) && {
    std::vector<int> links(groups_.size(), 1);
    for (size_t from = 0; from < groups_.size(); ++from) {
      const std::optional<size_t> to = successor(from);
      if (!to || links[from] + links[*to] > most_links) continue;
      std::vector<size_t> members;
      std::ranges::set_union(groups_[from].members, groups_[*to].members,
                             std::back_inserter(members));
      if (!sampler.takes(Alternative::Kind::Chain, graph_,
                         {cores_[from].value(), cores_[*to].value()}, members))
        continue;
      groups_[*to].members = std::move(members);
      groups_[from].members.clear();
      links[*to] += links[from];
    }
    std::erase_if(groups_, [](const FusionGroup& group) { return group.members.empty(); });
    return std::move(groups_);
  }

 private:
  [[nodiscard]] const Stage& stage(size_t position) const {
    return graph_.definitions[position].stage;
  }

  /// Its product, or else its pool.
  [[nodiscard]] std::optional<size_t> core_of(const FusionGroup& group) const {
    std::optional<size_t> core;
    for (const size_t member : group.members) {
      if (is_product(stage(member))) return member;
      if (stage(member).is_reduction()) core = member;
    }
    return core;
  }

  /// The group that could compute the group `from` a part at a time.
  [[nodiscard]] std::optional<size_t> successor(size_t from) const {
    const std::optional<size_t> core = cores_[from];
    const size_t last = groups_[from].members.back();
    if (!core || !is_product(stage(*core)) || !flows_[*core].reads_constant ||
        groups_[from].results != std::vector{stage(last).tensor} ||
        graph_.definitions[last].is_output)
      return std::nullopt;
    std::set<size_t> readers;
    for (const Read& read : flows_[last].uses) {
      if (read.divides) return std::nullopt;
      readers.insert(groups_of_[read.reader].begin(), groups_of_[read.reader].end());
    }
    const std::optional<size_t> next =
        readers.size() == 1 ? cores_[*readers.begin()] : std::nullopt;
    if (!next) return std::nullopt;
    // A full convolution would have much computed twice, and is better left to Winograd.
    const std::optional<Product> product = as_product(stage(*next));
    const bool is_full = product && product->has_3x3_window &&
                         std::ranges::none_of(extents_of(stage(*next).reduced), is_unit);
    return is_full ? std::nullopt : std::optional(*readers.begin());
  }

  std::vector<FusionGroup> groups_;
  const Graph& graph_;
  const std::vector<Flow>& flows_;
  std::vector<std::vector<size_t>> groups_of_;
  /// None for a group that cannot be part of a chain.
  std::vector<std::optional<size_t>> cores_;
};

}  // namespace

std::vector<FusionGroup> chain_groups(std::vector<FusionGroup> groups, const Graph& graph,
                                      const std::vector<Flow>& flows,
                                      const std::vector<std::optional<size_t>>& patterns,
                                      PlanSampler& sampler) {
  return Chainer(std::move(groups), graph, flows, patterns).run(sampler);
}

}  // namespace hone
