#include "kernels/fusion.h"

#include <algorithm>
#include <set>

#include "formula.h"
#include "kernels/chains.h"
#include "kernels/patterns.h"

namespace hone {
namespace {

/// These bound the size of a kernel's formulas, however long a chain of elementwise work is and
/// however often each step reads the one before.
constexpr size_t max_members = 32;
constexpr int max_copies = 64;

/// Whether `stage` could be computed again at each use without much loss.
bool is_cheap(const Stage& stage) {
  bool cheap = count_divisions(stage.value) == 0 && !is_gather(stage);
  visit(stage.value, [&](const Expr& part) {
    const auto* unary = part.as<Unary>();
    if (unary != nullptr && is_slow(unary->op)) cheap = false;
    if (as_binary(part, BinaryOp::Pow) != nullptr) cheap = false;
  });
  return cheap;
}

/// Whether `stage` makes floats of bytes, with nothing else as large among its inputs.
bool is_dequantising(const Stage& stage) {
  std::vector<Load> loads = loads_in(stage.value);
  std::erase_if(loads, [&](const Load& load) { return !as_bijection(load, stage.axes); });
  return is_elementwise(stage) && is_float(stage.tensor.type()) && loads.size() == 1 &&
         is_byte(loads.front().tensor.type()) && is_cheap(stage);
}

/// Whether `stage` is a further sum over an operand of the integer `product`: for a zero point, or
/// of the terms that 32 bits cannot hold.
bool is_correction(const Stage& stage, const Stage& product) {
  const std::vector<Tensor> inputs = stage.inputs();
  return stage.is_reduction() && !is_update(stage) && product.is_reduction() &&
         !is_update(product) && !inputs.empty() && is_byte(inputs.front().type()) &&
         std::ranges::count(product.inputs(), inputs.front()) > 0;
}

class Grouper {
 public:
  Grouper(const Graph& graph, PlanSampler& sampler)
      : graph_(graph),
        sampler_(sampler),
        flows_(trace_dataflow(graph)),
        patterns_(find_patterns(graph, flows_, sampler)) {
    const std::unordered_map<Tensor, size_t> positions = graph.positions();
    for (const auto& [parts, total] : block_products(graph)) {
      for (const Read& read : flows_[positions.at(parts)].inputs) {
        if (!flows_[read.producer].is_constant) rounded_inputs_.emplace(total, read.producer);
      }
    }
    for (const GraphOutput& output : graph.outputs) {
      if (output.is_operand) operands_.insert(output.tensor);
    }
    for (size_t position = 0; position < count(); ++position) {
      const Flow& flow = flows_[position];
      must_store_.push_back(graph.definitions[position].is_output || recurrence(position) ||
                            std::ranges::any_of(flow.uses, [&](const Read& read) {
                              return flows_[read.reader].is_constant != flow.is_constant;
                            }));
    }
  }

  /// The first round shows which tensors several kernels read. Knowing that, the second does not
  /// choose a reduction that it cannot join over one that it can.
  std::vector<FusionGroup> run() && {
    place_all();
    place_all();
    if (cut_epilogues()) place_all();
    for (FusionGroup& group : groups_) std::ranges::reverse(group.members);
    std::ranges::reverse(groups_);
    return chain_groups(std::move(groups_), graph_, flows_, patterns_, sampler_);
  }

 private:
  [[nodiscard]] size_t count() const { return graph_.definitions.size(); }
  [[nodiscard]] const Stage& stage(size_t position) const {
    return graph_.definitions[position].stage;
  }

  [[nodiscard]] const std::optional<Tensor>& recurrence(size_t position) const {
    return graph_.definitions[position].recurrence;
  }

  void place_all() {
    find_followed_reductions();
    groups_.clear();
    groups_of_.assign(count(), {});
    copies_.assign(count(), 1);
    for (size_t position = count(); position-- > 0;) place(position);
  }

  /// Slow work on a product's sums may run better in loops of its own. Says whether any was cut.
  bool cut_epilogues() {
    bool any = false;
    for (const FusionGroup& group : groups_) {
      const std::optional<size_t> product = followed_[group.members.front()];
      if (!product || patterns_[*product] || recurrence(*product) || flows_[*product].is_constant ||
          !is_product(stage(*product)))
        continue;
      const auto is_slow_epilogue = [&](size_t member) {
        return member > *product && !is_cheap(stage(member));
      };
      if (std::ranges::any_of(group.members, is_slow_epilogue) &&
          sampler_.takes(Alternative::Kind::Cut, graph_, {*product}, group.members))
        any = must_store_[*product] = true;
    }
    return any;
  }

  void find_followed_reductions() {
    followed_ = patterns_;
    for (size_t position = 0; position < count(); ++position) {
      if (patterns_[position]) continue;
      std::optional<size_t>& reduction = followed_[position];
      if (!is_elementwise(stage(position))) {
        reduction = position;
        continue;
      }
      for (const Read& read : flows_[position].inputs) {
        const std::optional<size_t> candidate = followed_[read.producer];
        if (!candidate || !read.is_elementwise || must_store_[read.producer]) continue;
        if (!reduction || flows_[*candidate].depth > flows_[*reduction].depth)
          reduction = candidate;
      }
    }
  }

  /// From the outputs backwards, each definition joins its readers' kernel or starts a new one.
  /// So the later a group is started, the earlier it runs.
  void place(size_t position) {
    if (recurrence(position)) return place_in_recurrence(position);
    std::set<size_t>& own = groups_of_[position];
    int copies = 0;
    for (const Read& read : flows_[position].uses) {
      own.insert(groups_of_[read.reader].begin(), groups_of_[read.reader].end());
      copies += read.occurrences * copies_[read.reader];
    }
    if (!is_elementwise(stage(position))) copies = 1;
    const bool is_copied = is_computed_by_each_reader(position);
    if (own.size() > 1 && !is_copied) must_store_[position] = true;

    // Tuples cannot pass between kernels.
    const bool must_join = !stage(position).tensor.fields().empty();
    if (must_join || (!must_store_[position] && copies <= max_copies &&
                      (is_copied || can_join(position, groups_[*own.begin()])))) {
      copies_[position] = copies;
    } else {
      if (own.empty() || !continues_pattern(position, *own.rbegin())) {
        own.insert(groups_.size());
        groups_.emplace_back();
      }
      own = {*own.rbegin()};
      groups_[*own.begin()].results.push_back(stage(position).tensor);
    }
    for (const size_t group : own) groups_[group].members.push_back(position);
  }

  /// The parts of a recurrence lie side by side, and the last starts their group.
  void place_in_recurrence(size_t position) {
    const auto is_outside = [&](size_t other) {
      return other == count() || recurrence(other) != recurrence(position);
    };
    if (is_outside(position + 1)) groups_.emplace_back();
    groups_of_[position] = {groups_.size() - 1};
    groups_.back().members.push_back(position);
    if (graph_.definitions[position].is_output ||
        std::ranges::any_of(flows_[position].uses, is_outside, &Read::reader))
      groups_.back().results.push_back(stage(position).tensor);
  }

  /// Padding is best done a tile at a time, and bytes are cheaper to pass on than floats.
  [[nodiscard]] bool is_computed_by_each_reader(size_t position) const {
    const std::vector<Read>& reads = flows_[position].uses;
    if (patterns_[position] || std::ranges::any_of(reads, &Read::divides)) return false;
    const auto reduces = [&](const Read& read) { return stage(read.reader).is_reduction(); };
    return (is_padding(stage(position)) && std::ranges::all_of(reads, reduces)) ||
           is_dequantising(stage(position));
  }

  /// Whether a part of a pattern can be a further result of `group`, the first that reads it.
  [[nodiscard]] bool continues_pattern(size_t position, size_t group) const {
    return patterns_[position] && !operands_.contains(stage(position).tensor) &&
           groups_[group].members.size() < max_members &&
           std::ranges::any_of(
               flows_[position].uses,
               [&](const Read& read) {
                 return patterns_[read.reader] == patterns_[position] && !read.divides &&
                        groups_of_[read.reader].contains(group);
               });
  }

  /// Whether both sum blocks of the same activations, as the two products of a gated layer do.
  [[nodiscard]] bool are_twins(size_t a, size_t b) const {
    return rounded_inputs_.contains(a) && rounded_inputs_.contains(b) &&
           rounded_inputs_.at(a) == rounded_inputs_.at(b) &&
           stage(a).tensor.shape() == stage(b).tensor.shape();
  }

  [[nodiscard]] bool can_join(size_t position, const FusionGroup& group) const {
    const std::vector<Read>& reads = flows_[position].uses;
    // A stored tensor can be read under another shape, which often removes a division.
    if (group.members.size() >= max_members || std::ranges::any_of(reads, &Read::divides)) {
      return false;
    }
    const std::optional<size_t> reduction = followed_[group.members.front()];
    if (followed_[position]) {
      return followed_[position] == reduction ||
             (reduction && (is_correction(stage(position), stage(*reduction)) ||
                            are_twins(*followed_[position], *reduction)));
    }
    const auto is_single_pass = [&](const Read& read) {
      return read.is_elementwise || (read.is_once && patterns_[read.reader]);
    };
    return std::ranges::all_of(reads, is_single_pass) || is_cheap(stage(position));
  }

  const Graph& graph_;
  PlanSampler& sampler_;
  std::vector<Flow> flows_;
  std::vector<std::optional<size_t>> patterns_;
  /// For each sum of blocks, the bytes that it multiplies by weights.
  std::unordered_map<size_t, size_t> rounded_inputs_;
  std::vector<bool> must_store_;
  /// Those of controls, which must not wait for a kernel that comes after the control.
  std::unordered_set<Tensor> operands_;
  /// The reduction or pattern that each definition follows elementwise, or is part of.
  std::vector<std::optional<size_t>> followed_;
  std::vector<FusionGroup> groups_;
  std::vector<std::set<size_t>> groups_of_;
  /// How often each formula would appear in its kernel, were all that can be inlined.
  std::vector<int> copies_;
};

}  // namespace

std::vector<FusionGroup> group_into_kernels(const Graph& graph, PlanSampler& sampler) {
  return Grouper(graph, sampler).run();
}

}  // namespace hone
