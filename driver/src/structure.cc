#include "structure.h"

#include <algorithm>

#include "hone/core/wording.h"
#include "manifest_builder.h"

namespace hone {
namespace {

constexpr const char* other_model = "the library was compiled from another model";

/// The job's manifest, with no place for its constants.
Manifest outline_of(const Job& job) {
  PreparedWeights none;
  for (const Call& call : job.plan().calls) {
    none.calls.emplace_back(call.operands.size() + call.results.size());
  }
  return make_manifest(job, none);
}

void check_count(std::string_view noun, size_t compiled, size_t wanted) {
  if (compiled == wanted) return;
  fail("{}: it has {}, but this model has {}", other_model,
       counted(static_cast<int64_t>(compiled), noun), wanted);
}

void check_ports(std::string_view role, std::vector<Manifest::Port> Manifest::* ports,
                 const Manifest& library, const Manifest& model) {
  check_count(role, (library.*ports).size(), (model.*ports).size());
  for (size_t i = 0; i < (model.*ports).size(); ++i) {
    const Manifest::Port& compiled = (library.*ports)[i];
    const Manifest::Port& wanted = (model.*ports)[i];
    if (compiled.type == wanted.type && compiled.shape == wanted.shape) continue;
    fail("{}: its {} '{}' is {}{}, but this model's '{}' is {}{}", other_model, role, compiled.name,
         compiled.type, shape_text(library, compiled), wanted.name, wanted.type,
         shape_text(model, wanted));
  }
}

/// The first of a call's nodes that is not in its place in `label`, or else its first.
const std::string& first_unlisted(const std::vector<std::string>& nodes, const std::string& label) {
  std::string listed;
  for (const std::string& node : nodes) {
    listed += node + ", ";
    if (!(label + ", ").starts_with(listed)) return node;
  }
  return nodes.front();
}

/// Whether the programs differ in what they do to values, which no kernel would show.
bool computes_otherwise(const program::Program& a, const program::Program& b) {
  const auto deeds = [](const program::Program& program) {
    program::Steps found;
    for (const program::Steps& variant : program.variants) {
      program::for_each_step(variant, [&](const program::Step& step) {
        if (const auto* branch = std::get_if<program::If>(&step))
          found.emplace_back(program::If{branch->condition});
        if (const auto* loop = std::get_if<program::While>(&step))
          found.emplace_back(program::While{loop->condition});
        if (std::holds_alternative<program::Host>(step) ||
            std::holds_alternative<program::Let>(step))
          found.push_back(step);
      });
    }
    return found;
  };
  return deeds(a) != deeds(b);
}

bool has_same_tensors(const Manifest::Call& compiled, const Manifest::Call& wanted) {
  const auto same = [](const Manifest::Argument& a, const Manifest::Argument& b) {
    return a == b || (a.space == Manifest::Space::None && b.space == Manifest::Space::Weights);
  };
  const auto mismatch = std::ranges::mismatch(wanted.arguments, compiled.arguments, same);
  return mismatch.in1 == wanted.arguments.end() && compiled.symbols == wanted.symbols;
}

}  // namespace

std::optional<Difference> structural_difference(const Manifest& library, const Job& job) {
  const Manifest model = outline_of(job);
  const std::vector<Call>& calls = job.plan().calls;
  const auto difference = [](const std::string& node, const std::string& reason) {
    return Difference{node, fmt::format("{}, or by another release: {}", other_model, reason)};
  };

  check_ports("input", &Manifest::inputs, library, model);
  for (size_t i = 0; i < calls.size(); ++i) {
    if (i == library.calls.size()) return difference(calls[i].nodes.front(), "it ends before that");
    const Manifest::Call& compiled = library.calls[i];
    if (compiled.kernel.ends_with(short_key(job.plan().tasks[calls[i].task].workload.key())))
      continue;
    const std::string& label = model.calls[i].label;
    return difference(
        first_unlisted(calls[i].nodes, compiled.label),
        fmt::format("its kernel for {} has other formulas or shapes than this model's{}",
                    compiled.label, label == compiled.label ? "" : " for " + label));
  }
  check_count("kernel call", library.calls.size(), calls.size());
  check_ports("output", &Manifest::outputs, library, model);
  check_count("constant", library.source_digests.size(), job.plan().sources.size());
  // These come last, since any later difference may move a tensor within the arena.
  for (size_t i = 0; i < calls.size(); ++i) {
    if (has_same_tensors(library.calls[i], model.calls[i])) continue;
    return difference(calls[i].nodes.front(),
                      fmt::format("its kernel for {} takes other tensors", library.calls[i].label));
  }
  if (computes_otherwise(library.program, model.program)) {
    fail("{}: it branches, loops or selects in another way", other_model);
  }
  return std::nullopt;
}

}  // namespace hone
