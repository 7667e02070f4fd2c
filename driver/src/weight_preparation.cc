#include "weight_preparation.h"

#include <map>

#include "hone/ir/sha256.h"
#include "hone/runtime/weights.h"
#include "host_kernels.h"

namespace hone {
namespace {

/// The plan's constants, each held only from its first use to its last.
class Constants {
 public:
  Constants(const Plan& plan, HostKernels& kernels) : plan_(plan), kernels_(kernels) {
    for (const Preparation& preparation : plan.preparations) count_uses(preparation.operands);
    for (const Call& call : plan.calls) count_uses(call.operands);
  }

  const Array& fetch(const Storage& storage) {
    if (storage.kind == Storage::Kind::Source && !held_.contains(storage)) {
      held_.emplace(storage, plan_.sources[storage.index].read());
    }
    while (!held_.contains(storage)) run(plan_.preparations.at(next_preparation_++));
    return held_.at(storage);
  }

  /// Ends one use of each operand, whether or not it was fetched.
  void release(const std::vector<Argument>& operands) {
    for (const Argument& operand : operands) {
      if (--uses_left_[operand.storage] == 0) held_.erase(operand.storage);
    }
  }

 private:
  void count_uses(const std::vector<Argument>& operands) {
    for (const Argument& operand : operands) ++uses_left_[operand.storage];
  }

  void run(const Preparation& preparation) {
    std::vector<const Array*> operands;
    operands.reserve(preparation.operands.size());
    for (const Argument& operand : preparation.operands)
      operands.push_back(&fetch(operand.storage));
    std::vector<Array> results = kernels_.compute(preparation.workload, operands);
    release(preparation.operands);
    for (size_t i = 0; i < results.size(); ++i) {
      const Storage& storage = preparation.results[i].storage;
      if (uses_left_[storage] > 0) held_.emplace(storage, std::move(results[i]));
    }
  }

  const Plan& plan_;
  HostKernels& kernels_;
  std::map<Storage, int> uses_left_;
  std::map<Storage, Array> held_;
  size_t next_preparation_ = 0;
};

/// The weights file, in which each layout of a constant appears once.
class WeightsFile {
 public:
  explicit WeightsFile(const std::filesystem::path& file) : writer_(file) {}

  /// The offset of `array`, which was made from `origins`. Constants that merely have equal values
  /// are not merged, so that the file's layout does not depend on how the model was trained.
  int64_t store(const Array& array, const std::vector<Storage>& origins) {
    Sha256 hasher;
    hasher.update(array.bytes);
    const std::string digest = std::move(hasher).finish();
    for (const Storage& origin : origins) {
      if (const auto found = offsets_.find({origin, digest}); found != offsets_.end()) {
        return found->second;
      }
    }
    const int64_t offset = writer_.append(array.bytes);
    for (const Storage& origin : origins) offsets_[{origin, digest}] = offset;
    digests_ += digest;
    return offset;
  }

  PreparedWeights finish(std::vector<WeightOffsets> calls) {
    const std::string hash = sha256(digests_);
    writer_.finish(hash);
    return {std::move(calls), hash, writer_.size()};
  }

 private:
  WeightsWriter writer_;
  std::map<std::pair<Storage, std::string>, int64_t> offsets_;
  std::string digests_;
};

class WeightPreparer {
 public:
  WeightPreparer(const Job& job, const std::vector<Selection>& selections, WeightsFile& file)
      : kernels_(job, selections), constants_(job.plan(), kernels_), file_(file) {}

  /// Stores the constant buffers that `kernel` reads when it runs as `call`.
  WeightOffsets store(const Call& call, const Workload& workload, const Kernel& kernel) {
    const std::vector<bool> used = used_buffers(kernel.run);
    WeightOffsets offsets(used.size());
    for (size_t i = 0; i < call.operands.size(); ++i) {
      const Storage& storage = call.operands[i].storage;
      if (used[i] && storage.is_constant()) {
        offsets[i] = file_.store(constants_.fetch(storage), {storage});
      }
    }

    std::vector<const Array*> operands(call.operands.size());
    std::vector<Storage> origins;
    for (const int position : kernel.rewritten) {
      origins.push_back(call.operands[position].storage);
      operands[position] = &constants_.fetch(origins.back());
    }
    size_t buffer = call.operands.size() + call.results.size();
    for (const Array& prepared : kernels_.prepare(workload, kernel, operands)) {
      if (used[buffer]) offsets[buffer] = file_.store(prepared, origins);
      ++buffer;
    }
    constants_.release(call.operands);
    return offsets;
  }

 private:
  HostKernels kernels_;
  Constants constants_;
  WeightsFile& file_;
};

}  // namespace

PreparedWeights write_weights(const Job& job, const std::vector<Selection>& selections,
                              const std::filesystem::path& file) {
  WeightsFile weights(file);
  WeightPreparer preparer(job, selections, weights);
  std::vector<WeightOffsets> calls;
  for (const Call& call : job.plan().calls) {
    job.check_stop();
    calls.push_back(
        preparer.store(call, job.tasks()[call.task].workload, selections[call.task].kernel));
  }
  return weights.finish(std::move(calls));
}

}  // namespace hone
