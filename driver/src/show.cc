#include "hone/driver/show.h"

#include "hone/codegen/codegen.h"
#include "hone/ir/printer.h"
#include "hone/lower/passes.h"
#include "manifest_builder.h"
#include "selection.h"

namespace hone {
namespace {

/// Weights are prepared on the host, so only what runs goes through the target's passes.
std::string show_loops(LoweredKernel kernel, const Target& target,
                       const std::optional<std::string>& after) {
  if (after) kernel.run = run_passes(kernel.run, target, *after);
  return to_string(kernel);
}

std::string show_schedule(const Task& task, const Selection& selection, const Job& job, View view,
                          const std::optional<std::string>& after) {
  if (view == View::Trace) return to_string(selection.trace);
  if (view == View::Loops) return show_loops(selection.kernel, job.target(), after);
  return generate({.functions = {{kernel_symbol(task), selection.kernel.run}},
                   .backends = job.options().backends},
                  job.target(), view == View::Source ? CodeForm::Source : CodeForm::Assembly);
}

}  // namespace

size_t find_task(const Job& job, const std::string& prefix) {
  std::vector<size_t> matches;
  for (size_t i = 0; i < job.tasks().size(); ++i) {
    if (job.tasks()[i].workload.key().starts_with(prefix)) matches.push_back(i);
  }
  if (matches.size() != 1) {
    fail<UsageError>(
        "{} of the model's tasks have a key that starts with '{}'; `tune tasks` lists them",
        matches.empty() ? "none" : "several", prefix);
  }
  return matches.front();
}

std::vector<std::string> show(const Job& job, const std::vector<size_t>& positions, View view,
                              const std::optional<std::string>& after) {
  if (after) require_pass(job.target(), *after);
  std::vector<Selection> selections;
  if (view != View::Workload) selections = select_schedules(job, /*strict=*/false);
  std::vector<std::string> texts;
  for (const size_t position : positions) {
    const Task& task = job.plan().tasks.at(position);
    texts.push_back(view == View::Workload
                        ? task.workload.text()
                        : show_schedule(task, selections[position], job, view, after));
  }
  return texts;
}

}  // namespace hone
