#include "sample_runs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <sstream>

#include "hone/core/wording.h"
#include "hone/graph/call_sizes.h"
#include "hone/ir/printer.h"
#include "hone/ir/traverse.h"

namespace hone {
namespace {

/// How large a run is. A batch counts whole samples, and any other symbol is a length.
struct Scale {
  int64_t batch;
  int64_t length;
};

constexpr Scale large{1, 512};
constexpr Scale small{1, 1};
constexpr Scale moderate{1, 32};
constexpr Scale batched{8, 128};
constexpr Scale longest{1, 4096};

/// Whether `symbol` leads the shapes of inputs that hold more than a row for each of its values,
/// and stands nowhere else.
bool is_batch(const Var& symbol, const Plan& plan) {
  bool leads = false;
  for (const TensorInfo& input : plan.inputs) {
    const Shape& shape = input.shape;
    if (shape.empty()) continue;
    const auto uses_it = [&](const Expr& extent) { return uses(extent, symbol); };
    if (std::any_of(shape.begin() + 1, shape.end(), uses_it)) return false;
    leads |= shape[0] == symbol && (shape.size() > 2 || (shape.size() == 2 && !shape[1].as_int()));
  }
  return leads;
}

std::optional<size_t> find_symbol(const Plan& plan, const Expr& extent) {
  const auto found = std::ranges::find_if(
      plan.symbols, [&](const ModelSymbol& symbol) { return symbol.var == extent; });
  if (found == plan.symbols.end()) return std::nullopt;
  return found - plan.symbols.begin();
}

int64_t within_limits(const ModelSymbol& symbol, int64_t size) {
  return std::clamp(size, symbol.limits.min, symbol.limits.max);
}

/// A range that the user gave takes the place of the usual one, from 1 to `usual_most`.
int64_t rescaled(const ModelSymbol& symbol, int64_t size, int64_t usual_most) {
  if (!symbol.range || size > usual_most) return within_limits(symbol, size);
  const int64_t least = std::max<int64_t>(1, symbol.limits.min);
  const int64_t most = std::min(symbol.limits.max, least * longest.length);
  const double position = std::log(size) / std::log(usual_most);
  const double ratio = static_cast<double>(most) / static_cast<double>(least);
  return within_limits(symbol,
                       std::llround(static_cast<double>(least) * std::pow(ratio, position)));
}

/// Halves the largest sizes. Returns false if they are all 1 or less.
bool shrink(Run& run) {
  const int64_t largest = run.empty() ? 0 : std::ranges::max(run);
  if (largest <= 1) return false;
  for (int64_t& size : run) {
    if (2 * size > largest) size = std::max<int64_t>(1, size / 2);
  }
  return true;
}

/// An input with many symbolic extents could have more elements than an integer counts.
Run with_inputs_in_reason(const Plan& plan, Run run) {
  constexpr double most_combinations = 1 << 26;
  const auto is_vast = [&](const TensorInfo& input) {
    double combinations = 1;
    for (const Expr& extent : input.shape) {
      if (const auto symbol = find_symbol(plan, extent))
        combinations *= static_cast<double>(run[*symbol]);
    }
    return combinations > most_combinations;
  };
  while (std::ranges::any_of(plan.inputs, is_vast) && shrink(run)) {
  }
  return run;
}

/// Exporters name a mask's length "past + new". Other lengths may be allowed, but never come.
int64_t as_its_name_says(const Plan& plan, const Run& run, size_t position) {
  std::istringstream words(plan.symbols[position].var.name());
  int64_t sum = 0;
  for (std::string word; words >> word;) {
    const auto part = std::ranges::find(
        plan.symbols, word, [](const ModelSymbol& symbol) { return symbol.var.name(); });
    if (part == plan.symbols.end() && word != "+") return run[position];
    if (part != plan.symbols.end()) sum += run[part - plan.symbols.begin()];
  }
  return within_limits(plan.symbols[position], sum);
}

Run run_at(const Plan& plan, const Scale& scale) {
  Run run;
  for (const ModelSymbol& symbol : plan.symbols) {
    run.push_back(is_batch(symbol.var, plan) ? rescaled(symbol, scale.batch, batched.batch)
                                             : rescaled(symbol, scale.length, large.length));
  }
  for (size_t i = 0; i < run.size(); ++i) run[i] = as_its_name_says(plan, run, i);
  return with_inputs_in_reason(plan, std::move(run));
}

/// The sizes that are asked for, by the position of their symbol.
using NamedSizes = std::map<size_t, std::vector<int64_t>>;

template <class Named>
std::string hint(const std::string& name, const std::vector<Named>& known,
                 const std::function<std::string(const Named&)>& name_of) {
  std::vector<std::string> names;
  std::ranges::transform(known, std::back_inserter(names), name_of);
  return fmt::format("{}; it has {}", did_you_mean(name, names),
                     names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
}

void add_sample(NamedSizes& named, const Plan& plan, const std::string& name, const Sizes& shape) {
  const auto input = std::ranges::find(plan.inputs, name, &TensorInfo::name);
  if (input == plan.inputs.end()) {
    fail<UsageError>("--input {}: the model has no such input{}", name,
                     hint<TensorInfo>(name, plan.inputs, &TensorInfo::name));
  }
  const auto matches = [](const Expr& extent, int64_t size) {
    return extent.as_int().value_or(size) == size;
  };
  if (!std::ranges::equal(input->shape, shape, matches)) {
    fail<UsageError>("--input {}: the sample has the shape [{}], but the model takes {}", name,
                     fmt::to_string(fmt::join(shape, ", ")), input->shape);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::optional<size_t> symbol = find_symbol(plan, input->shape[axis]);
    if (!symbol) continue;
    const int64_t known = named.try_emplace(*symbol, 1, shape[axis]).first->second.front();
    if (known == shape[axis]) continue;
    fail<UsageError>("--input {0}: the sample has {1} = {2}, but elsewhere {1} = {3}", name,
                     input->shape[axis], shape[axis], known);
  }
}

NamedSizes named_sizes(const Plan& plan, const JobOptions& options) {
  const auto name_of = [](const ModelSymbol& symbol) { return symbol.var.name(); };
  NamedSizes named;
  for (const auto& [name, array] : options.sample) add_sample(named, plan, name, array.shape);
  for (const auto& [name, sizes] : options.tuned_sizes) {
    const auto symbol = std::ranges::find(plan.symbols, name, name_of);
    if (symbol == plan.symbols.end()) {
      fail<UsageError>("--dim {}: the model has no such symbolic extent{}", name,
                       hint<ModelSymbol>(name, plan.symbols, name_of));
    }
    std::ranges::copy(sizes, std::back_inserter(named[symbol - plan.symbols.begin()]));
  }
  for (const auto& [position, sizes] : named) {
    const ModelSymbol& symbol = plan.symbols[position];
    for (const int64_t size : sizes) {
      const int64_t nearest = within_limits(symbol, size);
      if (nearest == size) continue;
      fail<UsageError>("cannot tune for {} = {}: the model takes at {} {}", name_of(symbol), size,
                       nearest > size ? "least" : "most", nearest);
    }
  }
  return named;
}

template <class Value>
void add_if_new(std::vector<Value>& values, Value value) {
  if (std::ranges::count(values, value) == 0) values.push_back(std::move(value));
}

}  // namespace

std::vector<Run> spread_of_runs(const Plan& plan) {
  std::vector<Run> runs;
  for (const Scale& scale : {large, small, moderate, batched})
    add_if_new(runs, run_at(plan, scale));
  return runs;
}

std::vector<Run> named_runs(const Plan& plan, const JobOptions& options) {
  constexpr size_t most_runs = 256;
  const NamedSizes named = named_sizes(plan, options);
  if (named.empty()) return {};
  std::vector<Run> runs = spread_of_runs(plan);
  for (const auto& [symbol, sizes] : named) {
    for (Run run : std::exchange(runs, {})) {
      for (const int64_t size : sizes) {
        run[symbol] = size;
        for (size_t i = 0; i < run.size(); ++i) {
          if (!named.contains(i)) run[i] = as_its_name_says(plan, run, i);
        }
        add_if_new(runs, run);
        if (runs.size() > most_runs)
          fail<UsageError>("the sizes that --dim lists have too many combinations; list fewer");
      }
    }
  }
  return runs;
}

Run longest_run(const Plan& plan) { return run_at(plan, longest); }

std::vector<Run> awkward_runs(const Plan& plan) {
  constexpr size_t most_emptied = 8;
  // They differ, so that a swap of two symbols shows.
  constexpr std::array<int64_t, 6> beyond_common_tiles{67, 71, 73, 79, 83, 89};
  constexpr std::array<int64_t, 6> within_them{7, 5, 11, 13, 17, 19};
  constexpr int64_t odd_batch = 3;
  std::vector<Run> runs{run_at(plan, small)};
  for (const auto& primes : {beyond_common_tiles, within_them}) {
    Run run;
    for (const ModelSymbol& symbol : plan.symbols) {
      const int64_t prime = primes.at(run.size() % primes.size());
      run.push_back(within_limits(symbol, is_batch(symbol.var, plan) ? odd_batch : prime));
    }
    runs.push_back(with_inputs_in_reason(plan, std::move(run)));
  }
  const Run uneven = runs.back();
  for (size_t i = 0; i < std::min(plan.symbols.size(), most_emptied); ++i) {
    if (plan.symbols[i].limits.min == 0) runs.emplace_back(uneven)[i] = 0;
  }
  return runs;
}

std::vector<std::vector<Sizes>> sizes_of_tasks(const Plan& plan, const std::vector<Run>& runs,
                                               const SizeTest& reasonable) {
  std::vector<std::vector<Sizes>> found(plan.tasks.size());
  for (Run run : runs) {
    std::vector<bool> is_settled(plan.calls.size());
    while (std::ranges::count(is_settled, false) > 0) {
      const std::vector<std::optional<Sizes>> sizes = sizes_of_calls(plan, run);
      const bool is_smallest = !shrink(run);
      for (size_t call = 0; call < sizes.size(); ++call) {
        if (is_settled[call]) continue;
        const size_t task = plan.calls[call].task;
        const std::optional<Sizes>& own = sizes[call];
        is_settled[call] = !own || std::ranges::count(found[task], *own) > 0;
        if (is_settled[call] || !(is_smallest || reasonable(plan.tasks[task].workload, *own)))
          continue;
        found[task].push_back(*own);
        is_settled[call] = true;
      }
    }
  }
  return found;
}

Run within_reason(const Plan& plan, Run run, const SizeTest& reasonable) {
  const auto is_too_large = [&] {
    const std::vector<std::optional<Sizes>> sizes = sizes_of_calls(plan, run);
    for (size_t call = 0; call < sizes.size(); ++call) {
      if (sizes[call] && !reasonable(plan.tasks[plan.calls[call].task].workload, *sizes[call]))
        return true;
    }
    return false;
  };
  while (is_too_large() && shrink(run)) {
  }
  return run;
}

std::vector<std::string> describe_unnamed_extents(const Plan& plan, const JobOptions& options) {
  constexpr size_t most_named = 4;
  const NamedSizes named = named_sizes(plan, options);
  const std::vector<Run> runs = spread_of_runs(plan);
  std::vector<std::string> notices;
  for (size_t i = 0; i < plan.symbols.size(); ++i) {
    const ModelSymbol& symbol = plan.symbols[i];
    const auto has_it = [&](const TensorInfo& input) {
      return std::ranges::count(input.shape, symbol.var) > 0;
    };
    if (symbol.range || named.contains(i) || std::ranges::none_of(plan.inputs, has_it)) continue;
    const auto [least, most] =
        std::ranges::minmax(runs, {}, [&](const Run& run) { return run[i]; });
    notices.push_back(fmt::format(
        "the extent '{}' stays symbolic, and is tuned across {}..{}; --dim changes that",
        symbol.var.name(), least[i], most[i]));
  }
  if (const size_t all = notices.size(); all > most_named + 1) {
    notices.resize(most_named);
    notices.push_back(fmt::format("{} more extents stay symbolic", all - most_named));
  }
  return notices;
}

std::vector<Run> tuned_runs(const Plan& plan, const JobOptions& options) {
  std::vector<Run> named = named_runs(plan, options);
  return named.empty() ? spread_of_runs(plan) : named;
}

}  // namespace hone
