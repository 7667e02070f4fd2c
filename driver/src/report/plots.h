#pragma once
// The report's charts. Each is a paragraph that says so if there is nothing to draw.
#include "findings.h"

namespace hone {

/// The id of a task's own part of the page.
std::string element_id(const TargetFindings& findings, const TaskFindings& task);

/// The time of all the tasks, as tuning went on.
Html plot_total_progress(const TargetFindings& findings);
Html plot_progress(const TargetFindings& findings, const TaskFindings& task);
Html plot_roofline(const TargetFindings& findings);
Html plot_predictions(const TargetFindings& findings);

}  // namespace hone
