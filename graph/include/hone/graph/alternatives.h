#pragma once
// The ways in which a plan may depart from the default one. See docs/plans.md.
#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace hone {

/// The names of the alternatives that a plan takes. The default plan takes none.
using PlanDecisions = std::set<std::string>;

struct Alternative {
  /// In the order in which they are worth trying.
  enum class Kind : uint8_t {
    Chain,      // a kernel is computed within the one that reads it
    Join,       // products of one input become one
    Part,       // they stay apart, where by default they are joined
    Rows,       // threads share a kernel by rows, as they usually do its neighbours
    Serial,     // one thread runs a kernel
    Cut,        // a fusion becomes several kernels
    Block,      // a tensor is stored in blocks of channels
    Transpose,  // a tensor is stored with its channels first
  };

  Kind kind;
  /// Its kind and the shapes where it applies. So repeated layers share it, and retraining keeps
  /// it.
  std::string name;
  /// The ONNX nodes whose time it changes.
  std::set<std::string> nodes;

  /// Such a one changes no workload, and its name ends in the `short_key` of its task.
  [[nodiscard]] bool is_about_threads() const { return kind == Kind::Rows || kind == Kind::Serial; }
};

}  // namespace hone
