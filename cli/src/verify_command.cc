#include <fmt/core.h>

#include "hone/core/wording.h"
#include "hone/driver/verify.h"
#include "hone/runtime/model.h"
#include "json_report.h"
#include "run_tensors.h"

namespace hone {

Report verify_command(const RunFlags& flags, const std::string& source) {
  const Model model(flags.library, flags.device);
  const Manifest& manifest = model.manifest();
  const auto [inputs, replaced] =
      flags.inputs.empty() ? Feed{make_up_inputs(manifest, flags.dims, MadeUpSizes::Uneven)}
                           : read_inputs(manifest, flags.inputs);
  const auto [difference, largest_error, calls] = verify(model, source, inputs, replaced);

  if (difference) {
    const std::string message = fmt::format("node '{}' is the first that differs: {}",
                                            difference->node, difference->reason);
    Report report = make_report("", {{"error", message}, {"node", difference->node}});
    report.failure = message;
    return report;
  }
  std::string text;
  Json json = {{"calls", calls}, {"largest_error", largest_error}, {"inputs", Json::array()}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = manifest.inputs[i].name;
    text += fmt::format("{}: {}\n", name, type_and_shape(inputs[i]));
    json["inputs"].push_back({{"name", name}, {"shape", inputs[i].shape}});
  }
  text += fmt::format("{} matches {} in {}; the largest relative error is {:.1e}\n", flags.library,
                      source, counted(calls, "kernel call"), largest_error);
  return make_report(text, json);
}

}  // namespace hone
