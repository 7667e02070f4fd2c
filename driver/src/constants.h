#pragma once
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "hone/graph/plan.h"

namespace hone {

/// A plan's constants, each read or computed at its first use and held only until its last.
class Constants {
 public:
  /// Gives the source at a position in the plan.
  using Read = std::function<Array(size_t source)>;
  /// Gives the results of one of the plan's preparations.
  using Compute =
      std::function<std::vector<Array>(const Workload&, std::span<const Array* const> operands)>;

  Constants(const Plan& plan, Read read, Compute compute);

  const Array& fetch(const Storage& storage);
  /// Ends one call's use of an operand, whether or not it was fetched.
  void release(const Storage& storage);

  /// The positions of the sources that `storages` are made from, in ascending order.
  [[nodiscard]] std::vector<size_t> sources_of(std::vector<Storage> storages) const;

 private:
  void run(const Preparation& preparation);

  Read read_;
  Compute compute_;
  std::map<Storage, const Preparation*> producers_;
  std::map<Storage, int> uses_left_;
  std::map<Storage, Array> held_;
};

std::vector<void*> addresses_of(std::span<const Array* const> operands);

/// The SHA-256 of an array's bytes.
std::string digest_of(const Array& array);

}  // namespace hone
