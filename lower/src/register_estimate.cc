// A compiler reorders straight code at will, so only what must outlast a loop, a barrier or an
// instruction counts.
#include "register_estimate.h"

#include <algorithm>

#include "hone/core/arithmetic.h"
#include "hone/ir/accesses.h"
#include "hone/target/gpu_facts.h"

namespace hone {
namespace {

bool is_obstacle(const Stmt& stmt) {
  return as_loop(stmt, LoopKind::Serial) != nullptr || stmt.as<Barrier>() != nullptr ||
         stmt.as<Intrinsic>() != nullptr;
}

/// The words of `tensor` that are kept while `stmt` runs: those that it reads, if it reads any.
int64_t words_kept(const Tensor& tensor, const Stmt& stmt) {
  std::unordered_set<Expr> reads;
  visit(stmt, [&](const Stmt& inner) {
    for_each_access(inner, [&](const Load& element, bool writes) {
      if (!writes && element.tensor == tensor) reads.insert(tensor(element.indices));
    });
  });
  const int64_t all = tensor.span().range().max;
  int64_t elements = reads.empty() ? all : 0;
  for (const Expr& read : reads) {
    int64_t reached = 1;
    for (const Var& var : variables_in(read))
      reached = std::min(all, reached * std::min(all, var.range().max + 1));
    elements += reached;
  }
  return ceil_div(std::min(elements, all) * size_of(tensor.type()), word_bytes);
}

class WordCounter {
 public:
  explicit WordCounter(const Stmt& body) {
    visit(body, [&](const Stmt& stmt) {
      const auto* call = stmt.as<Intrinsic>();
      for (size_t i = 1; call != nullptr && i < call->operands.size(); ++i)
        fragments_.insert(call->operands[i].element.tensor);
    });
  }

  /// The most at any time. `open` have been allocated directly around `stmt`.
  [[nodiscard]] int64_t count(const Stmt& stmt, std::vector<Tensor> open) const {
    if (const auto* allocation = stmt.as<Allocate>()) {
      if (allocation->scope == MemoryScope::Registers && !fragments_.contains(allocation->tensor))
        open.push_back(allocation->tensor);
      return count(allocation->body, open);
    }
    if (const auto* turn = stmt.as<Turn>()) return count(turn->body, open);
    if (const auto* block = stmt.as<Block>()) return count_in_order(block->statements, open);
    if (!contains(stmt, is_obstacle)) return 0;
    int64_t words = 0;
    for_each_child(stmt, [&](const Stmt& child) { words = std::max(words, count(child, {})); });
    for (const Tensor& tensor : open) words += words_kept(tensor, stmt);
    return words;
  }

 private:
  /// Each tensor is open from its first use to its last.
  [[nodiscard]] int64_t count_in_order(const std::vector<Stmt>& statements,
                                       const std::vector<Tensor>& open) const {
    std::vector<std::vector<Tensor>> live(statements.size());
    std::vector<Accesses> accesses(open.empty() ? 0 : statements.size());
    for (size_t i = 0; i < accesses.size(); ++i) accesses[i] = accesses_of(statements[i]);
    for (const Tensor& tensor : open) {
      const auto touches = [&](const Accesses& own) {
        return own.read.contains(tensor) || own.written.contains(tensor);
      };
      const auto first = std::ranges::find_if(accesses, touches) - accesses.begin();
      const auto end = accesses.rend() - std::find_if(accesses.rbegin(), accesses.rend(), touches);
      for (auto i = first; i < end; ++i) live[i].push_back(tensor);
    }
    int64_t words = 0;
    for (size_t i = 0; i < statements.size(); ++i) {
      // What is kept across a barrier is what the loop after it needs.
      const bool leads_to_loop = statements[i].as<Barrier>() != nullptr &&
                                 i + 1 < statements.size() &&
                                 as_loop(statements[i + 1], LoopKind::Serial) != nullptr;
      if (!leads_to_loop) words = std::max(words, count(statements[i], live[i]));
    }
    return words;
  }

  std::unordered_set<Tensor> fragments_;
};

}  // namespace

int64_t estimate_registers(const Stmt& body) {
  constexpr int64_t for_addresses = 24;
  // Operands on their way to the sums, in fragments or not, take about a quarter as many again.
  return for_addresses + WordCounter(body).count(body, {}) * 5 / 4;
}

}  // namespace hone
