#pragma once
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph.h"
#include "kernels/kernel.h"

namespace hone {

/// The lists of a plan that all its variants and regions share. Each item is added once.
class PlanBuilder {
 public:
  Plan plan;

  /// The symbol's position in the program.
  int64_t add_symbol(const Var& computed);
  Storage add_source(const SourceConstant& source);
  /// Returns where its results, which have these types and stored shapes, lie.
  std::vector<Storage> add_preparation(const Workload& workload,
                                       const std::vector<Argument>& operands,
                                       const std::vector<TensorInfo>& results);
  /// `call` lacks its task and its nodes. Returns its position.
  int64_t add_call(Call call, const Workload& workload, const std::vector<Origin>& origins,
                   Task::Use use);

  /// The plan, with the usual tasks before the others.
  Plan finish() &&;

 private:
  std::unordered_map<uint64_t, Storage> sources_;  // by identity
  std::map<std::pair<std::string, std::vector<Storage>>, std::vector<Storage>> prepared_;
  std::unordered_map<std::string, size_t> tasks_;  // by key
};

}  // namespace hone
