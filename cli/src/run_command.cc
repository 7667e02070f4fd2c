#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "hone/core/arithmetic.h"
#include "hone/core/clock.h"
#include "hone/core/median.h"
#include "hone/core/wording.h"
#include "hone/runtime/model.h"
#include "hone/runtime/weights.h"
#include "json_report.h"
#include "output_arrays.h"
#include "run_tensors.h"
#include "table.h"

namespace hone {
namespace {

/// An inference that can be repeated without allocating.
struct Inference {
  Context& context;
  std::vector<TensorView> inputs;
  std::vector<Array>& outputs;

  void run(std::span<double> call_seconds = {}) { context.run_into(inputs, outputs, call_seconds); }
};

/// Until the weights are paged in, the threads spin and the processor's clock has risen.
void warm_up(Inference& inference) {
  const Clock::time_point until = Clock::now() + std::chrono::milliseconds(100);
  do inference.run();
  while (Clock::now() < until);
}

std::string time_runs(Inference& inference, int runs, Json& json) {
  std::vector<double> seconds(runs);
  for (double& taken : seconds) {
    const Clock::time_point start = Clock::now();
    inference.run();
    taken = std::chrono::duration<double>(Clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  const double middle = median(seconds);
  const double p99 = seconds[ceil_div(int64_t{99} * runs, 100) - 1];
  json.update({{"runs", runs},
               {"min_ms", seconds.front() * 1e3},
               {"median_ms", middle * 1e3},
               {"p99_ms", p99 * 1e3}});
  return fmt::format("{} on {}: min {}, median {}, p99 {}\n", counted(runs, "run"),
                     counted(inference.context.threads(), "thread"),
                     format_seconds(seconds.front()), format_seconds(middle), format_seconds(p99));
}

std::vector<double> median_call_seconds(Inference& inference, size_t calls, int runs) {
  std::vector<std::vector<double>> samples(calls);
  std::vector<double> seconds(calls);
  for (int run = 0; run < runs; ++run) {
    inference.run(seconds);
    for (size_t i = 0; i < calls; ++i) samples[i].push_back(seconds[i]);
  }
  std::ranges::transform(samples, seconds.begin(), median);
  return seconds;
}

std::string profile(Inference& inference, const Manifest& manifest, int runs, Json& json) {
  const std::vector<double> seconds = median_call_seconds(inference, manifest.calls.size(), runs);
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  Table table({"kernel", ">time", ">share", "ONNX nodes"});
  json["profile"] = Json::array();
  for (size_t i = 0; i < seconds.size(); ++i) {
    if (seconds[i] == 0) continue;  // these inputs take another way
    const Manifest::Call& call = manifest.calls[i];
    table.add(
        {call.kernel, format_seconds(seconds[i]), format_share(seconds[i], total), call.label});
    json["profile"].push_back(
        {{"kernel", call.kernel}, {"nodes", call.label}, {"ms", seconds[i] * 1e3}});
  }
  return table.text();
}

std::vector<std::filesystem::path> input_files(const Manifest& manifest, const RunFlags& flags) {
  std::vector<std::filesystem::path> files = {flags.library, weights_path(flags.library)};
  for (const auto& named : {named_files(flags.inputs, all_inputs(manifest), "input"),
                            named_files(flags.expected, manifest.outputs, "output")}) {
    for (const auto& [position, file] : named) files.push_back(file);
  }
  return files;
}

/// Checks and saves the outputs, as the flags ask.
std::string deliver(const std::vector<Array>& outputs, const Manifest& manifest,
                    const RunFlags& flags, Json& json) {
  const auto expected = read_named_arrays(flags.expected, manifest.outputs, "output");
  for (const auto& [i, array] : expected) check_output(manifest.outputs[i].name, outputs[i], array);
  // The outputs for made-up inputs are of no use, unless asked for.
  const bool wanted = flags.output_folder || !flags.inputs.empty() || manifest.inputs.empty();
  std::vector<std::string> files;
  if (wanted)
    files = write_outputs(flags.output_folder.value_or("."), outputs, input_files(manifest, flags));

  std::string text;
  json["files"] = files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = manifest.outputs[i].name;
    text += fmt::format("{}: {}{}{}\n", name, type_and_shape(outputs[i]),
                        expected.contains(i) ? ", as expected" : "",
                        wanted ? ", written to " + files[i] : "");
    json["outputs"].push_back(
        {{"name", name}, {"type", to_string(outputs[i].type)}, {"shape", outputs[i].shape}});
  }
  return text;
}

}  // namespace

Report run_command(const RunFlags& flags) {
  constexpr int default_profile_runs = 10;
  const Model model(flags.library, flags.device);
  const Manifest& manifest = model.manifest();
  Context context(model, flags.threads.value_or(0));
  const auto [inputs, replaced] = flags.inputs.empty() ? Feed{make_up_inputs(manifest, flags.dims)}
                                                       : read_inputs(manifest, flags.inputs);
  for (const auto& [index, value] : replaced) context.replace_default(index, view_of(value));
  std::vector<Array> outputs = context.run(inputs);

  Json json = {{"target", manifest.target.name}, {"threads", context.threads()}};
  std::string text = deliver(outputs, manifest, flags, json);
  Inference inference{context, views_of(inputs), outputs};
  if (flags.repeat || flags.profile) warm_up(inference);
  if (flags.profile) {
    text += profile(inference, manifest, flags.repeat.value_or(default_profile_runs), json);
  }
  if (flags.repeat) text += time_runs(inference, *flags.repeat, json);
  return make_report(text, json);
}

}  // namespace hone
