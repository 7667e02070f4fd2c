#include "weight_preparation.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "constants.h"
#include "hone/ir/interpreter.h"
#include "hone/ir/printer.h"
#include "hone/ir/sha256.h"
#include "hone/runtime/model.h"
#include "hone/runtime/weights.h"
#include "host_kernels.h"
#include "subnormals.h"

namespace hone {
namespace {

/// A `SetWeight` that says where it put the result.
using StoreWeight = std::function<int64_t(const Array&, const std::vector<std::string>& sources)>;
/// The operands of a call that a tensor was made from.
using Origins = std::set<Storage>;

int64_t bytes_of(const TensorInfo& info) {
  return size_of(info.type, evaluate(element_count(info.shape)));
}

/// Tells prepared weights apart. SHA-256 would take seconds more for a large model.
std::string fingerprint_of(const Array& array) {
  const XXH128_hash_t hash = XXH3_128bits(array.bytes.data(), array.bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

void check_replacement(const TensorInfo& info, const Array& given) {
  const Shape shape(given.shape.begin(), given.shape.end());
  if (given.type != info.type || shape != info.shape) {
    fail("the weight '{}' must be {}{}, not {}{}", info.name, info.type, info.shape, given.type,
         shape);
  }
  if (std::ssize(given.bytes) != bytes_of(info)) {
    fail("the weight '{}' must have {} bytes, not {}", info.name, bytes_of(info),
         given.bytes.size());
  }
}

void check_magnitudes(const SourceConstant& source, const Array& given) {
  const int64_t limit = source.greatest_magnitude.value();
  for (int64_t i = 0; i < given.size(); ++i) {
    if (std::abs(std::get<int64_t>(given.get(i))) <= limit) continue;
    fail("the weight '{0}' must stay from -{1} to {1}, as it does in the model", source.info.name,
         limit);
  }
}

/// For each buffer, the last of `steps` that touches it.
std::map<size_t, size_t> last_steps(const std::vector<LoopNest>& steps) {
  std::map<size_t, size_t> last;
  for (size_t step = 0; step < steps.size(); ++step) {
    const std::vector<bool> used = used_buffers(steps[step]);
    for (size_t buffer = 0; buffer < used.size(); ++buffer) {
      if (used[buffer]) last[buffer] = step;
    }
  }
  return last;
}

class WeightPreparer {
 public:
  WeightPreparer(const Job& job, const std::vector<Selection>& selections, GetWeight get,
                 StoreWeight store)
      : job_(job),
        selections_(selections),
        get_(std::move(get)),
        store_(std::move(store)),
        kernels_(job, selections),
        constants_(job.plan(), std::bind_front(&WeightPreparer::read, this),
                   std::bind_front(&HostKernels::compute, &kernels_)) {
    weights_.calls.resize(job.plan().calls.size());
    weights_.source_digests.resize(job.plan().sources.size());
  }

  PreparedWeights run() && {
    check_built_in();
    for (const size_t position : order_of_calls()) {
      job_.check_stop();
      weights_.calls[position] = prepare_once(job_.plan().calls[position]);
    }
    for (const DefaultInput& input : job_.plan().defaults) {
      const Storage source{Storage::Kind::Source, input.source};
      weights_.defaults.push_back(store(read(input.source), {source}));
    }
    weights_.hash = sha256(digests_);
    return std::move(weights_);
  }

 private:
  /// The running order, but a call whose largest source an earlier one needs follows that one, so
  /// that tied weights are not held while the rest of the model goes by.
  [[nodiscard]] std::vector<size_t> order_of_calls() const {
    const Plan& plan = job_.plan();
    const auto bytes = [&](size_t source) { return bytes_of(plan.sources[source].info); };
    std::vector<size_t> order(plan.calls.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<size_t> turns = order;
    std::map<size_t, size_t> first_turns;  // by source
    for (const size_t position : order) {
      std::vector<Storage> operands;
      for (const Argument& operand : plan.calls[position].operands) {
        operands.push_back(operand.storage);
      }
      const std::vector<size_t> sources = constants_.sources_of(operands);
      if (sources.empty()) continue;
      const auto earlier = first_turns.find(std::ranges::max(sources, {}, bytes));
      if (earlier != first_turns.end()) turns[position] = earlier->second;
      for (const size_t source : sources) first_turns.emplace(source, turns[position]);
    }
    std::ranges::stable_sort(order, {}, [&](size_t position) { return turns[position]; });
    return order;
  }

  /// Kernels were made for the values of some constants, so those cannot be replaced.
  void check_built_in() {
    if (!get_) return;
    for (const SourceConstant& source : job_.plan().built_in) {
      if (!built_in_.insert(source.info.name).second) continue;
      const std::optional<Array> given = replacement_for(source);
      if (given && given->bytes != source.read().bytes) {
        fail(
            "the value of '{}' is built into the model's kernels; to change it, export the model "
            "again",
            source.info.name);
      }
    }
  }

  [[nodiscard]] std::optional<Array> replacement_for(const SourceConstant& source) const {
    std::optional<Array> given = get_ ? get_(source.info) : std::nullopt;
    if (given) check_replacement(source.info, *given);
    if (given && source.greatest_magnitude) check_magnitudes(source, *given);
    return given;
  }

  Array read(size_t position) {
    const SourceConstant& source = job_.plan().sources[position];
    std::optional<Array> given =
        built_in_.contains(source.info.name) ? std::nullopt : replacement_for(source);
    Array contents = given ? std::move(*given) : source.read();
    weights_.source_digests[position] = digest_of(contents);
    return contents;
  }

  /// Calls of one task with the same constants, as in the variants of a model, share their weights.
  WeightOffsets prepare_once(const Call& call) {
    std::vector<Storage> constants;
    for (const Argument& operand : call.operands) {
      if (operand.storage.is_constant()) constants.push_back(operand.storage);
    }
    const auto [entry, is_new] = prepared_.try_emplace({call.task, constants});
    if (is_new) return entry->second = prepare(call);
    for (const Storage& storage : constants) constants_.release(storage);
    return entry->second;
  }

  /// Stores the constant buffers that the call's kernel reads.
  WeightOffsets prepare(const Call& call) {
    const BandedKernel& kernel = selections_[call.task].kernel;
    const std::vector<bool> needed = kernel.used_buffers();
    const Workload& workload = job_.plan().tasks[call.task].workload;
    Origins other_than_factors;
    for (size_t i = 0; i < call.operands.size(); ++i) {
      if (!is_only_a_factor(workload, workload.operands()[i].tensor))
        other_than_factors.insert(call.operands[i].storage);
    }
    WeightOffsets offsets(needed.size());
    const auto finish = [&](size_t buffer, const Array& array, const Origins& origins) {
      if (!needed[buffer]) return;
      const bool is_factor = std::ranges::none_of(
          origins, [&](const Storage& origin) { return other_than_factors.contains(origin); });
      const std::optional<Array> flushed = is_factor ? without_subnormals(array) : std::nullopt;
      offsets[buffer] = store(flushed ? *flushed : array, origins);
    };
    for (int i = 0; i < std::ssize(call.operands); ++i) {
      const Storage& storage = call.operands[i].storage;
      if (!storage.is_constant() || std::ranges::count(kernel.rewritten, i) > 0) continue;
      if (needed[i]) finish(i, constants_.fetch(storage), {storage});
      constants_.release(storage);
    }
    rewrite_layouts(call, kernel, finish);
    return offsets;
  }

  /// Runs the kernel's preparation step by step, so that it holds one weight at a time however
  /// many it reads. Each buffer goes to `finish` after the last step that touches it.
  void rewrite_layouts(const Call& call, const BandedKernel& kernel,
                       const std::function<void(size_t, const Array&, const Origins&)>& finish) {
    const std::vector<LoopNest> steps = preparation_steps(kernel);
    const std::map<size_t, size_t> last = last_steps(steps);
    std::map<size_t, Array> made;
    std::map<size_t, Origins> origins;
    const auto array_of = [&](size_t buffer) -> const Array& {
      if (buffer < call.operands.size()) return constants_.fetch(call.operands[buffer].storage);
      if (!made.contains(buffer)) made.emplace(buffer, allocate(kernel.buffers()[buffer]));
      return made.at(buffer);
    };
    for (size_t i = 0; i < call.operands.size(); ++i) origins[i] = {call.operands[i].storage};

    for (size_t step = 0; step < steps.size(); ++step) {
      const std::vector<bool> used = used_buffers(steps[step]);
      std::vector<void*> buffers(used.size());
      Origins read;
      for (size_t buffer = 0; buffer < used.size(); ++buffer) {
        if (!used[buffer]) continue;
        buffers[buffer] = view_of(array_of(buffer)).data;
        read.insert(origins[buffer].begin(), origins[buffer].end());
      }
      kernels_.prepare(job_.plan().tasks[call.task].workload, step, buffers);
      for (size_t buffer = 0; buffer < used.size(); ++buffer) {
        if (!used[buffer]) continue;
        if (origins[buffer].empty()) origins[buffer] = read;
        if (last.at(buffer) != step) continue;
        finish(buffer, array_of(buffer), origins[buffer]);
        made.erase(buffer);
        if (buffer < call.operands.size()) constants_.release(call.operands[buffer].storage);
      }
    }
  }

  /// Each layout of a constant is stored once. Constants that merely have equal values are not
  /// merged, so that the file's layout does not depend on how the model was trained.
  int64_t store(const Array& array, const Origins& origins) {
    const std::string digest = fingerprint_of(array);
    const std::vector<size_t> sources = constants_.sources_of({origins.begin(), origins.end()});
    const auto [entry, is_new] = offsets_.try_emplace({sources, digest});
    if (is_new) {
      std::vector<std::string> names;
      names.reserve(sources.size());
      for (const size_t source : sources) names.push_back(job_.plan().sources[source].info.name);
      entry->second = store_(array, names);
      digests_ += digest;
    }
    return entry->second;
  }

  const Job& job_;
  const std::vector<Selection>& selections_;
  GetWeight get_;
  StoreWeight store_;
  HostKernels kernels_;
  Constants constants_;
  std::set<std::string> built_in_;
  std::map<std::pair<std::vector<size_t>, std::string>, int64_t> offsets_;  // by sources and digest
  std::map<std::pair<size_t, std::vector<Storage>>, WeightOffsets> prepared_;  // by task too
  std::string digests_;
  PreparedWeights weights_;
};

}  // namespace

void prepare_weights(const Job& job, const GetWeight& get, const SetWeight& set) {
  const auto store = [&](const Array& result, const std::vector<std::string>& sources) {
    set(result, sources);
    return int64_t{0};
  };
  WeightPreparer(job, select_schedules(job, /*strict=*/false), get, store).run();
}

PreparedWeights write_weights(const Job& job, const std::vector<Selection>& selections,
                              const GetWeight& get, const std::filesystem::path& file) {
  WeightsWriter writer(file);
  const auto store = [&](const Array& result, const std::vector<std::string>& /*sources*/) {
    return writer.append(result.bytes);
  };
  PreparedWeights weights = WeightPreparer(job, selections, get, store).run();
  writer.finish(weights.hash);
  weights.bytes = writer.size();
  return weights;
}

}  // namespace hone
