#include "kernels/fusion.h"

#include <algorithm>
#include <set>

#include "formula.h"

namespace hone {
namespace {

/// This bounds the size of a kernel's formulas, however long a chain of elementwise work is.
constexpr size_t max_members = 32;

/// One load, by a definition, of another's tensor.
struct Read {
  size_t reader;
  size_t producer;
  bool is_elementwise;  // each element once, for one element of the reader
  bool divides;
};

/// Whether `stage` could be computed again at each use without much loss.
bool is_cheap(const Stage& stage) {
  bool cheap = count_divisions(stage.value) == 0;
  visit(stage.value, [&](const Expr& part) {
    const auto* unary = part.as<Unary>();
    const auto* binary = part.as<Binary>();
    if (unary != nullptr && unary->op >= UnaryOp::Sqrt && unary->op < UnaryOp::Floor) cheap = false;
    if (binary != nullptr && binary->op == BinaryOp::Pow) cheap = false;
  });
  return cheap;
}

class Grouper {
 public:
  explicit Grouper(const Graph& graph)
      : graph_(graph), reads_by_(count()), reads_of_(count()), must_store_(count()) {
    const std::unordered_map<Tensor, size_t> positions = graph.positions();
    const std::unordered_set<Tensor> constants = graph.constants();
    const std::unordered_map<Tensor, size_t> depths = graph.depths();
    for (size_t reader = 0; reader < count(); ++reader) {
      const Stage& reading = stage(reader);
      depths_.push_back(depths.at(reading.tensor));
      must_store_[reader] = graph.definitions[reader].is_output;
      for (const Load& load : loads_in(reading.value)) {
        if (!positions.contains(load.tensor)) continue;
        const Read read{reader, positions.at(load.tensor),
                        !reading.is_reduction() && as_permutation(load, reading.axes),
                        count_divisions(load.tensor(load.indices)) > 0};
        reads_by_[reader].push_back(read);
        reads_of_[read.producer].push_back(read);
        if (constants.contains(load.tensor) != constants.contains(reading.tensor)) {
          must_store_[read.producer] = true;
        }
      }
    }
  }

  /// The first round shows which tensors several kernels read. Knowing that, the second does not
  /// choose a reduction that it cannot join over one that it can.
  std::vector<FusionGroup> run() {
    find_anchors();
    find_groups();
    find_anchors();
    return find_groups();
  }

 private:
  [[nodiscard]] size_t count() const { return graph_.definitions.size(); }
  [[nodiscard]] const Stage& stage(size_t position) const {
    return graph_.definitions[position].stage;
  }

  void find_anchors() {
    anchors_.assign(count(), std::nullopt);
    for (size_t position = 0; position < count(); ++position) {
      std::optional<size_t>& anchor = anchors_[position];
      if (stage(position).is_reduction()) anchor = position;
      for (const Read& read : reads_by_[position]) {
        const std::optional<size_t> candidate = anchors_[read.producer];
        if (!candidate || !read.is_elementwise || must_store_[read.producer]) continue;
        if (!anchor || depths_[*candidate] > depths_[*anchor]) anchor = candidate;
      }
    }
  }

  /// From the outputs backwards, each definition joins its readers' kernel or starts a new one.
  std::vector<FusionGroup> find_groups() {
    std::vector<FusionGroup> groups;
    std::vector<std::set<size_t>> groups_of(count());
    for (size_t position = count(); position-- > 0;) {
      std::set<size_t>& own = groups_of[position];
      for (const Read& read : reads_of_[position]) {
        own.insert(groups_of[read.reader].begin(), groups_of[read.reader].end());
      }
      const bool is_copied = is_padding_of_reductions(position);
      if (own.size() > 1 && !is_copied) must_store_[position] = true;
      if (must_store_[position] || (!is_copied && !can_join(position, groups[*own.begin()]))) {
        own = {groups.size()};
        groups.push_back({{}, {stage(position).tensor}});
      }
      for (const size_t group : own) groups[group].members.push_back(position);
    }
    for (FusionGroup& group : groups) std::ranges::reverse(group.members);
    std::ranges::reverse(groups);
    return groups;
  }

  [[nodiscard]] bool is_padding_of_reductions(size_t position) const {
    return is_padding(stage(position)) &&
           std::ranges::all_of(reads_of_[position],
                               [&](const Read& read) { return stage(read.reader).is_reduction(); });
  }

  [[nodiscard]] bool can_join(size_t position, const FusionGroup& group) const {
    const std::vector<Read>& reads = reads_of_[position];
    // A stored tensor can be read under another shape, which often removes a division.
    if (group.members.size() >= max_members || std::ranges::any_of(reads, &Read::divides)) {
      return false;
    }
    if (anchors_[position]) return anchors_[position] == anchors_[group.members.front()];
    return std::ranges::all_of(reads, &Read::is_elementwise) || is_cheap(stage(position));
  }

  const Graph& graph_;
  std::vector<std::vector<Read>> reads_by_;
  std::vector<std::vector<Read>> reads_of_;
  std::vector<size_t> depths_;
  std::vector<bool> must_store_;
  /// The reduction that each definition follows elementwise, or is.
  std::vector<std::optional<size_t>> anchors_;
};

}  // namespace

std::vector<FusionGroup> group_into_kernels(const Graph& graph) { return Grouper(graph).run(); }

}  // namespace hone
