#include <map>

#include "formula.h"
#include "hone/ir/simplify.h"
#include "kernels/raw_workload.h"

namespace hone {
namespace {

struct AxisPair {
  Var outer;
  Var inner;
};

/// Where `pair` stands side by side in `items`.
template <class Item>
std::optional<size_t> find_pair(const std::vector<Item>& items, const AxisPair& pair) {
  for (size_t i = 0; i + 1 < items.size(); ++i) {
    if (items[i] == pair.outer && items[i + 1] == pair.inner) return i;
  }
  return std::nullopt;
}

template <class Item>
std::vector<Item> joined_at(std::vector<Item> items, size_t position, const Item& joined) {
  items[position] = joined;
  items.erase(items.begin() + static_cast<ptrdiff_t>(position) + 1);
  return items;
}

/// The boundary between two axes of one stage, followed through every load to the other axes and
/// dimensions that would have to be joined with them.
class Seam {
 public:
  Seam(const RawWorkload& raw, size_t stage, const AxisPair& pair) : raw_(raw) {
    add_axes(stage, pair.outer, pair.inner);
  }

  /// The workload with the seam closed, unless something tells its two sides apart.
  [[nodiscard]] std::optional<RawWorkload> close() const {
    if (!closable_) return std::nullopt;
    RawWorkload raw = raw_;
    for (const auto& [tensor, dim] : dims_) {
      const Expr extent = tensor.dim(dim) * tensor.dim(dim + 1);
      const Tensor joined =
          tensor.alike(tensor.name(), joined_at(tensor.shape(), dim, extent),
                       joined_at(tensor.strides(), dim, tensor.strides()[dim + 1]));
      raw.replace(tensor, joined, [&, outer = dim](const Indices& indices) {
        return joined_at<Expr>(indices, outer, marker_);
      });
    }
    for (const auto& [position, pair] : axes_) {
      Stage& stage = raw.stages[position];
      if (uses(stage.value, pair.outer) || uses(stage.value, pair.inner)) return std::nullopt;
      const Var joined(pair.outer.name(), simplify(pair.outer.extent() * pair.inner.extent()));
      stage.value = substitute(stage.value, {{marker_, joined}});
      for (std::vector<Var>* axes : {&stage.axes, &stage.reduced}) {
        if (const auto found = find_pair(*axes, pair)) *axes = joined_at(*axes, *found, joined);
      }
    }
    return raw;
  }

 private:
  void add_axes(size_t position, const Expr& outer_index, const Expr& inner_index) {
    const Stage& stage = raw_.stages[position];
    const std::optional<Var> outer = Var::from(outer_index);
    const std::optional<Var> inner = Var::from(inner_index);
    if (!outer || !inner) closable_ = false;
    if (!outer || !inner || !closable_) return;
    const AxisPair pair{*outer, *inner};
    const auto [known, is_new] = axes_.emplace(position, pair);
    const std::optional<size_t> dim = find_pair(stage.axes, pair);
    closable_ = known->second.outer == pair.outer && (dim || find_pair(stage.reduced, pair));
    if (!is_new) return;
    if (dim) add_dims(stage.tensor, *dim);
    for (const Load& load : loads_in(stage.value)) {
      if (const auto read = find_pair(load.indices, pair)) {
        if (!provably_equal(inner->extent(), load.tensor.dim(*read + 1))) closable_ = false;
        add_dims(load.tensor, *read);
      }
    }
  }

  void add_dims(const Tensor& tensor, size_t dim) {
    if (!closable_) return;
    const auto [known, is_new] = dims_.emplace(tensor, dim);
    closable_ =
        known->second == dim &&
        provably_equal(tensor.strides()[dim], tensor.strides()[dim + 1] * tensor.dim(dim + 1));
    if (!is_new) return;
    for (size_t position = 0; position < raw_.stages.size() && closable_; ++position) {
      const Stage& stage = raw_.stages[position];
      if (stage.tensor == tensor) add_axes(position, stage.axes[dim], stage.axes[dim + 1]);
      for (const Load& load : loads_in(stage.value)) {
        if (load.tensor == tensor) add_axes(position, load.indices[dim], load.indices[dim + 1]);
      }
    }
  }

  const RawWorkload& raw_;
  Var marker_{"joined", Interval::infinity};  // stands for each stage's joined axis
  std::map<size_t, AxisPair> axes_;           // by stage
  std::unordered_map<Tensor, size_t> dims_;   // the outer of the two
  bool closable_ = true;
};

void coalesce(RawWorkload& raw, size_t position, std::vector<Var> Stage::* kind) {
  for (size_t inner = (raw.stages[position].*kind).size(); inner-- > 1;) {
    const std::vector<Var>& axes = raw.stages[position].*kind;
    if (auto closed = Seam(raw, position, {axes[inner - 1], axes[inner]}).close()) {
      raw = std::move(*closed);
    }
  }
}

}  // namespace

void coalesce_axes(RawWorkload& raw) {
  for (size_t position = 0; position < raw.stages.size(); ++position) {
    coalesce(raw, position, &Stage::axes);
    coalesce(raw, position, &Stage::reduced);
  }
}

}  // namespace hone
