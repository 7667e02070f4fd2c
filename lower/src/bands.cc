#include "hone/lower/bands.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "hone/ir/printer.h"

namespace hone {

std::string to_string(const Band& band) {
  std::string text = fmt::format("near {}", fmt::join(band.centre, ", "));
  for (size_t i = 0; i < band.limits.size(); ++i)
    text +=
        fmt::format(", {}{}..{}", i == 0 ? "within " : "", band.limits[i].min, band.limits[i].max);
  return text;
}

std::vector<bool> BandedKernel::used_buffers() const {
  std::vector<bool> used(buffers().size());
  for (const LoopNest& run : runs) {
    const std::vector<bool> own = hone::used_buffers(run);
    for (size_t i = 0; i < own.size(); ++i) used[i] = used[i] || own[i];
  }
  return used;
}

BandedKernel join_kernels(const std::vector<LoweredKernel>& kernels) {
  std::vector<Tensor> buffers = kernels.front().run.buffers;
  buffers.erase(buffers.end() - std::ssize(kernels.front().prepared), buffers.end());

  std::map<std::string, ptrdiff_t> start_by_preparation;
  std::vector<ptrdiff_t> starts;  // of each kernel's prepared buffers
  std::vector<Stmt> preparations;
  std::set<int> rewritten;
  for (const LoweredKernel& kernel : kernels) {
    const auto [entry, is_new] = start_by_preparation.emplace(
        kernel.prepare ? to_string(*kernel.prepare) : "", std::ssize(buffers));
    starts.push_back(entry->second);
    if (!is_new || !kernel.prepare) continue;
    std::ranges::copy(kernel.prepared, std::back_inserter(buffers));
    preparations.push_back(kernel.prepare->body);
    rewritten.insert(kernel.rewritten.begin(), kernel.rewritten.end());
  }

  BandedKernel joined{.rewritten = {rewritten.begin(), rewritten.end()}};
  if (!preparations.empty()) joined.prepare = {{}, buffers, sequence(preparations)};
  for (size_t i = 0; i < kernels.size(); ++i) {
    LoopNest& run = joined.runs.emplace_back(kernels[i].run);
    run.buffers = buffers;
    std::ranges::copy(kernels[i].prepared, run.buffers.begin() + starts[i]);
  }
  return joined;
}

}  // namespace hone
