#include "constants.h"

#include <algorithm>
#include <set>

#include "hone/ir/sha256.h"
#include "hone/runtime/model.h"

namespace hone {

Constants::Constants(const Plan& plan, Read read, Compute compute)
    : read_(std::move(read)), compute_(std::move(compute)) {
  for (const Preparation& preparation : plan.preparations) {
    for (const Argument& operand : preparation.operands) ++uses_left_[operand.storage];
    for (const Argument& result : preparation.results) producers_[result.storage] = &preparation;
  }
  for (const Call& call : plan.calls) {
    for (const Argument& operand : call.operands) ++uses_left_[operand.storage];
  }
}

const Array& Constants::fetch(const Storage& storage) {
  // A chain of preparations may be as long as the model, which is too deep for recursion.
  for (std::vector<Storage> wanted{storage}; !wanted.empty();) {
    const Storage next = wanted.back();
    if (held_.contains(next)) {
      wanted.pop_back();
    } else if (next.kind == Storage::Kind::Source) {
      held_.emplace(next, read_(next.index));
    } else {
      const Preparation& producer = *producers_.at(next);
      const auto missing = std::ranges::find_if(producer.operands, [&](const Argument& operand) {
        return !held_.contains(operand.storage);
      });
      if (missing == producer.operands.end()) {
        run(producer);
      } else {
        wanted.push_back(missing->storage);
      }
    }
  }
  return held_.at(storage);
}

void Constants::release(const Storage& storage) {
  if (--uses_left_[storage] == 0) held_.erase(storage);
}

std::vector<size_t> Constants::sources_of(std::vector<Storage> storages) const {
  std::set<Storage> seen;
  std::vector<size_t> sources;
  while (!storages.empty()) {
    const Storage next = storages.back();
    storages.pop_back();
    if (!seen.insert(next).second) continue;
    if (next.kind == Storage::Kind::Source) sources.push_back(next.index);
    if (next.kind != Storage::Kind::Prepared) continue;
    for (const Argument& operand : producers_.at(next)->operands) {
      storages.push_back(operand.storage);
    }
  }
  std::ranges::sort(sources);
  return sources;
}

void Constants::run(const Preparation& preparation) {
  std::vector<const Array*> operands;
  operands.reserve(preparation.operands.size());
  for (const Argument& operand : preparation.operands) {
    operands.push_back(&held_.at(operand.storage));
  }
  std::vector<Array> results = compute_(preparation.workload, operands);
  for (const Argument& operand : preparation.operands) release(operand.storage);
  for (size_t i = 0; i < results.size(); ++i) {
    const Storage& storage = preparation.results[i].storage;
    if (uses_left_[storage] > 0) held_.emplace(storage, std::move(results[i]));
  }
}

std::vector<void*> addresses_of(std::span<const Array* const> operands) {
  std::vector<void*> addresses;
  for (const Array* operand : operands) addresses.push_back(view_of(*operand).data);
  return addresses;
}

std::string digest_of(const Array& array) {
  Sha256 hasher;
  hasher.update(array.bytes);
  return std::move(hasher).finish();
}

}  // namespace hone
