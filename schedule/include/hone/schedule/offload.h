#pragma once
// The subgraphs that libraries can compute. docs/offload.md lists what each passes to a backend.
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hone/schedule/state.h"

namespace hone {

/// A tensor as a library sees it: where it starts, and how it moves along the pattern's axes.
struct LibraryOperand {
  Load element;
  std::vector<std::optional<Var>> axes;  // none for one that the pattern lacks here
};

struct LibraryCall {
  /// The stages that it computes, in order. Only the last is stored.
  std::vector<std::string> stages;
  Settings settings;
  std::vector<Expr> extents;
  std::vector<LibraryOperand> operands;
};

/// "attention", "product": larger patterns first.
std::vector<std::string> pattern_names();

/// The call that computes the `pattern` that ends in `stage`, if one does.
std::optional<LibraryCall> match_pattern(const ScheduleState& state, const std::string& stage,
                                         const std::string& pattern);

/// The statement that makes `call`. It passes the extents, then each operand's strides.
/// `locate` says where an element is kept.
Invoke describe_call(const LibraryCall& call, const std::string& backend, const Stmt& definition,
                     const std::function<Load(const Load&)>& locate);

}  // namespace hone
