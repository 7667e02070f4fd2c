#include <algorithm>

#include "hone/core/utc.h"
#include "hone/core/wording.h"
#include "hone/driver/report.h"
#include "plots.h"
#include "style.h"

namespace hone {
namespace {

/// The sums over a target's tasks.
struct Totals {
  explicit Totals(const TargetFindings& findings) {
    for (const TaskFindings& task : findings.tasks) {
      seconds += task.total_seconds();
      baseline_seconds += task.total_seconds() * task.gain;
      longest_baseline_seconds =
          std::max(longest_baseline_seconds, task.total_seconds() * task.gain);
      trials += task.trials;
      if (task.seconds == 0) ++untimed;
      for (const auto& [status, failures] : task.failures) failed += failures.count;
    }
  }

  double seconds = 0;
  double baseline_seconds = 0;
  double longest_baseline_seconds = 0;
  int64_t trials = 0;
  int64_t failed = 0;
  int64_t untimed = 0;
};

Html card(std::string_view title, const Html& contents) {
  return Html(R"(<div class="card"><h3>{}</h3>{}</div>)", title, contents);
}

Html headline_figures(const TargetFindings& findings, const Totals& totals) {
  Html figures;
  const auto add = [&](const std::string& value, std::string_view meaning) {
    figures += Html(R"(<div class="card"><b>{}</b><span>{}</span></div>)", value, meaning);
  };
  if (totals.seconds > 0) {
    add(format_seconds(totals.seconds),
        totals.untimed > 0 ? "in the kernels that were timed" : "in kernels, each timed alone");
  }
  if (const std::optional<Speedup>& speedup = findings.speedup) {
    add(fmt::format("{:.2f}×", speedup->median),
        fmt::format("as fast as the untuned model ({:.2f} to {:.2f})", speedup->low,
                    speedup->high));
  } else if (totals.seconds > 0) {
    add(fmt::format("{:.2f}×", totals.baseline_seconds / totals.seconds),
        "for kernels alone; no whole model was raced");
  }
  add(std::to_string(findings.tasks.size()),
      totals.untimed > 0 ? fmt::format("tasks, {} not timed", totals.untimed) : "tasks");
  add(std::to_string(totals.trials),
      fmt::format("candidates, in {:.0f} s", findings.tuning_seconds));
  add(std::to_string(totals.failed), "failures");
  return Html(R"(<div class="row figures">{}</div>)", figures);
}

Html time_table(const TargetFindings& findings, const Totals& totals) {
  Html rows;
  for (const TaskFindings& task : findings.tasks) {
    Html times(R"(<td class="words note" colspan="5">not timed</td>)");
    if (task.seconds > 0) {
      times = Html(
          R"(<td class="bars"><div class="bar" style="width:{:.1f}%"><div style="width:{:.1f}%"></div></div></td>)"
          "<td>{:.1f}%</td><td>{}</td><td>{:.1f}</td><td>{:.2f}×</td>",
          100 * task.total_seconds() * task.gain / totals.longest_baseline_seconds, 100 / task.gain,
          100 * task.total_seconds() / totals.seconds, format_seconds(task.seconds),
          task.flops / task.seconds / 1e9, task.gain);
    }
    rows += Html(
        R"(<tr><td class="words"><a href="#{}">{}</a> <code class="note">{}</code></td><td>{}</td>{}<td>{}</td></tr>)"
        "\n",
        element_id(findings, task), task.name, short_key(task.key), task.uses, times, task.trials);
  }
  return Html(
      R"(<table><tr><th class="words">task</th><th>uses</th><th class="words">time; pale is what tuning saved</th>)"
      "<th>share</th><th>one "
      "call</th><th>GFLOP/s</th><th>gain</th><th>trials</th></tr>\n{}</table>",
      rows);
}

Html failure_table(const TargetFindings& findings) {
  constexpr size_t longest_detail = 300;
  static const std::map<RecordStatus, std::string_view> kinds{
      {RecordStatus::Wrong, "gave a wrong result"},
      {RecordStatus::Crashed, "crashed"},
      {RecordStatus::TimedOut, "timed out"},
      {RecordStatus::DidNotBuild, "did not build"}};
  Html rows;
  for (const auto& [status, kind] : kinds) {
    int64_t count = 0;
    Html details;
    for (const TaskFindings& task : findings.tasks) {
      const auto found = task.failures.find(status);
      if (found == task.failures.end()) continue;
      count += found->second.count;
      details +=
          Html(R"(<div><a href="#{}">{}</a> ({}): {}</div>)", element_id(findings, task), task.name,
               found->second.count, found->second.latest.substr(0, longest_detail));
    }
    rows += Html(
        R"(<tr><td class="words">{}</td><td class="{}">{}</td><td class="words long" style="width:80%">{}</td></tr>)"
        "\n",
        kind, count > 0 ? "alarm" : "", count, details);
  }
  return Html(
      R"(<table><tr><th class="words">kind</th><th>schedules</th><th class="words">tasks, with the latest message of each</th></tr>{}</table>)",
      rows);
}

Html task_card(const TargetFindings& findings, const TaskFindings& task) {
  Html listings;
  if (!task.remark.empty()) listings += Html(R"(<p class="note">{}</p>)", task.remark);
  const auto add = [&](std::string_view title, const std::string& text, bool open = false) {
    if (text.empty()) return;
    listings += Html("<details{}><summary>{}</summary><pre>{}</pre></details>", open ? " open" : "",
                     title, text);
  };
  add("Loops", task.loops, /*open=*/&task == &findings.tasks.front());
  add("Trace", task.trace);
  add("Formulas", task.formulas);
  add("ONNX nodes", fmt::to_string(fmt::join(task.nodes, "\n")));
  return Html(R"(<div class="card task" id="{}"><h3>{} <code>{}</code></h3>{}<div>{}</div></div>)"
              "\n",
              element_id(findings, task), task.name, short_key(task.key),
              plot_progress(findings, task), listings);
}

Html target_section(const TargetFindings& findings) {
  const Totals totals(findings);
  Html body = headline_figures(findings, totals);
  body += Html(
      R"(<div class="row plots">{}{}{}</div>)", card("Progress", plot_total_progress(findings)),
      card("Roofline", plot_roofline(findings)), card("Cost model", plot_predictions(findings)));
  body += card("Where the time goes", time_table(findings, totals));
  body += card("Failures", failure_table(findings));
  for (const TaskFindings& task : findings.tasks) body += task_card(findings, task);
  return Html("<section><h2>{}, {}</h2>\n{}</section>\n", findings.target,
              counted(findings.threads, "thread"), body);
}

std::string page(const std::string& title, const std::vector<TargetFindings>& targets) {
  Html sections;
  for (const TargetFindings& findings : targets) sections += target_section(findings);
  if (targets.empty()) sections = Html("<p>There are no records yet.</p>");
  return Html(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}: Hone report</title><style>{1}</style></head>
<body><h1>{0}</h1>
{2}<p class="note">Written by Hone {3} at {4}.</p></body></html>
)",
              title, report_style, sections, HONE_VERSION, utc_now())
      .markup();
}

}  // namespace

std::string report_page(const Job& job, const std::string& model_name) {
  return page(model_name, {findings_of(job)});
}

std::string report_page(const std::filesystem::path& database) {
  return page(database.filename(), findings_of(database));
}

}  // namespace hone
