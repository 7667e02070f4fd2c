#include "registers.h"

#include <algorithm>
#include <bit>

#include "hone/ir/simplify.h"

namespace hone {
namespace {

class AccessCollector {
 public:
  explicit AccessCollector(Tensor tensor) : tensor_(std::move(tensor)) {}

  void collect(const Stmt& stmt, std::optional<Var> lane) {
    const auto* loop = stmt.as<For>();
    if (loop != nullptr && loop->kind == LoopKind::Vectorized) lane = loop->var;
    for_each_access(stmt, [&](const Load& element, bool /*writes*/) {
      if (element.tensor == tensor_) add(element.indices[0], lane);
    });
    // Another thread cannot reach this one's registers.
    const bool was_shared = shared_;
    shared_ |= loop != nullptr && loop->kind == LoopKind::Parallel;
    for_each_child(stmt, [&](const Stmt& child) { collect(child, lane); });
    shared_ = was_shared;
  }

  [[nodiscard]] std::optional<RegisterFile> result() const {
    if (!regular_) return std::nullopt;
    RegisterFile registers;
    int64_t end = 0;
    for (const auto& [offset, extent] : extents_) {
      if (offset < end) return std::nullopt;
      end = offset + extent;
      registers[offset] = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(extent)));
    }
    return registers;
  }

 private:
  void add(const Expr& index, const std::optional<Var>& lane) {
    const bool is_vector = lane && uses(index, *lane);
    const auto offset = (is_vector ? simplify(index - *lane) : index).as_int();
    const int64_t extent = is_vector ? lane->extent().range().max : 1;
    // Dot products read their bytes from memory, four at a time.
    regular_ &= size_of(tensor_.type()) > 1 && offset && !shared_ &&
                extents_.emplace(*offset, extent).first->second == extent;
  }

  Tensor tensor_;
  std::map<int64_t, int64_t> extents_;
  bool regular_ = true;
  bool shared_ = false;
};

}  // namespace

int64_t vector_width(const Var& lane) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(lane.extent().range().max)));
}

std::optional<RegisterFile> divide_into_registers(const Allocate& scope) {
  const auto takes_address = [&](const Stmt& stmt) {
    const auto* call = stmt.as<Invoke>();
    return call != nullptr && std::ranges::count(call->addresses, scope.tensor, &Load::tensor) > 0;
  };
  if (contains(scope.body, takes_address)) return std::nullopt;
  AccessCollector collector(scope.tensor);
  collector.collect(scope.body, std::nullopt);
  return collector.result();
}

}  // namespace hone
