#include "hone/driver/show.h"

#include "hone/codegen/codegen.h"
#include "hone/ir/printer.h"
#include "hone/lower/passes.h"
#include "objects.h"
#include "selection.h"

namespace hone {
namespace {

/// Weights are prepared on the host, so only what runs goes through the target's passes.
std::string show_loops(LoweredKernel kernel, const Target& target,
                       const std::optional<std::string>& after) {
  if (after) kernel.run = run_passes(kernel.run, target, *after);
  return to_string(kernel);
}

/// The sizes that one of several schedules serves.
std::string heading(const Selection& selection, size_t schedule) {
  if (selection.schedules.size() == 1) return "";
  std::vector<std::string> bands;
  for (const Band& band : selection.bands) {
    if (band.schedule == schedule) bands.push_back(to_string(band));
  }
  return fmt::format("# schedule {}, for sizes {}\n", schedule, fmt::join(bands, "; "));
}

std::string show_schedule(const Task& task, const Selection& selection, const Job& job, View view,
                          const std::optional<std::string>& after) {
  if (view == View::Source || view == View::Assembly) {
    Unit unit = unit_of(task, selection);
    unit.backends = job.options().backends;
    return generate(unit, job.target(),
                    view == View::Source ? CodeForm::Source : CodeForm::Assembly);
  }
  std::string text;
  for (size_t i = 0; i < selection.schedules.size(); ++i) {
    const Choice& choice = selection.schedules[i];
    text += heading(selection, i) + (view == View::Trace
                                         ? to_string(choice.trace)
                                         : show_loops(choice.kernel, job.target(), after));
  }
  return text;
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
    const Task& task = job.plan().tasks[job.position_in_plan(position)];
    texts.push_back(
        view == View::Workload
            ? task.workload.text()
            : show_schedule(task, selections[job.position_in_plan(position)], job, view, after));
  }
  return texts;
}

}  // namespace hone
