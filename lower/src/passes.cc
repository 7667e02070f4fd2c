#include "hone/lower/passes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "hone/core/fail.h"
#include "passes/barriers.h"
#include "passes/blocks.h"
#include "passes/flatten.h"
#include "passes/gpu_limits.h"
#include "passes/index_maps.h"
#include "passes/nibbles.h"
#include "passes/pipeline.h"
#include "passes/producer.h"
#include "passes/registers.h"
#include "passes/scopes.h"
#include "passes/split.h"
#include "passes/swizzles.h"
#include "passes/tensorize.h"
#include "passes/tuples.h"
#include "passes/unroll.h"
#include "passes/unswitch.h"

namespace hone {
namespace {

enum class Devices : uint8_t { All, Cpu, Gpu };
/// A `Late` pass is too slow for every candidate, and runs only when code is generated.
enum class Phase : uint8_t { Early, Late };

struct Pass {
  std::string_view name;
  Devices devices;
  LoopNest (*run)(const LoopNest&, const Target&);
  Phase phase = Phase::Early;

  [[nodiscard]] bool runs_for(const Target& target) const {
    return devices != (target.is_gpu() ? Devices::Cpu : Devices::Gpu);
  }
};

/// Makes a pass of a function that needs nothing but the statements.
template <Stmt (*Rewrite)(const Stmt&)>
LoopNest on_body(const LoopNest& nest, const Target& /*target*/) {
  LoopNest result = nest;
  result.body = Rewrite(nest.body);
  return result;
}

constexpr std::array passes{
    Pass{"tuples", Devices::All, on_body<split_tuples>},
    Pass{"nibbles", Devices::Gpu, lower_nibbles, Phase::Late},  // the cost model prices 4-bit types
    Pass{"blocks", Devices::Gpu, on_body<wrap_in_blocks>},
    Pass{"scopes", Devices::Gpu, on_body<assign_scopes>},
    Pass{"index-maps", Devices::Cpu, on_body<apply_index_maps>},
    Pass{"unswitch", Devices::Gpu, on_body<unswitch_lanes>},  // so that a guarded copy can match
    Pass{"tensorize", Devices::All, tensorize},
    Pass{"index-maps", Devices::Gpu, on_body<apply_index_maps>},  // the matcher reads the owners
    Pass{"producer", Devices::Gpu, on_body<add_producers>},
    Pass{"nibbles", Devices::Cpu, lower_nibbles,
         Phase::Late},  // some of its instructions take them
    Pass{"pipeline", Devices::All, on_body<expand_pipelines>},
    Pass{"barriers", Devices::Gpu, on_body<insert_barriers>},  // which must see the rings' slots
    Pass{"limits", Devices::Gpu, check_limits},
    Pass{"flatten", Devices::All, flatten, Phase::Late},
    Pass{"swizzles", Devices::Gpu, on_body<apply_swizzles>, Phase::Late},
    Pass{"unroll", Devices::Cpu, on_body<unroll_loops>, Phase::Late},  // a GPU's compiler does it
    Pass{"registers", Devices::Cpu, on_body<promote_to_registers>, Phase::Late},
    Pass{"split", Devices::Gpu, split_host_and_device, Phase::Late},
};

}  // namespace

std::vector<std::string_view> pass_names(const Target& target) {
  std::vector<std::string_view> names;
  for (const Pass& pass : passes) {
    if (pass.runs_for(target)) names.push_back(pass.name);
  }
  return names;
}

void require_pass(const Target& target, std::string_view name) {
  const std::vector<std::string_view> names = pass_names(target);
  if (std::ranges::count(names, name) > 0) return;
  fail<UsageError>("the target {} has no pass '{}'; its passes are {}", target.name, name,
                   fmt::format("{}", fmt::join(names, ", ")));
}

LoopNest run_passes(LoopNest nest, const Target& target, std::string_view last) {
  if (!last.empty()) require_pass(target, last);
  for (const Pass& pass : passes) {
    if (!pass.runs_for(target)) continue;
    nest = pass.run(nest, target);
    if (pass.name == last) break;
  }
  return nest;
}

LoopNest fit_to_target(LoopNest nest, const Target& target) {
  for (const Pass& pass : passes) {
    if (pass.phase == Phase::Early && pass.runs_for(target)) nest = pass.run(nest, target);
  }
  return nest;
}

}  // namespace hone
