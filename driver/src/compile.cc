#include "hone/driver/compile.h"

#include <algorithm>

#include "hone/core/output_file.h"
#include "hone/core/overwrite_guard.h"
#include "hone/runtime/weights.h"
#include "manifest_builder.h"
#include "objects.h"
#include "pending_model.h"
#include "selection.h"
#include "weight_preparation.h"
#include "write_model.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

std::string build_library(const Job& job, const std::vector<Selection>& selections,
                          const Manifest& manifest) {
  std::vector<NamedNest> functions;
  Unit rest{.texts = {{manifest_symbol, to_json(manifest)}}};
  for (size_t i = 0; i < selections.size(); ++i) {
    const Unit own = unit_of(job.plan().tasks[i], selections[i]);
    std::ranges::copy(own.functions, std::back_inserter(functions));
    std::ranges::copy(own.dispatchers, std::back_inserter(rest.dispatchers));
  }
  std::vector<std::string> objects = generate_objects(job, functions, job.target());
  objects.push_back(generate(rest, job.target()));
  return link_library(objects);
}

CompiledKernel describe(const Selection& selection) {
  return {selection.main().source.has_value(), selection.trials, selection.kernel.rewritten,
          selection.main().trace.backend()};
}

}  // namespace

void check_destination(const Job& job, const fs::path& library) {
  if (library.extension() != ".so") {
    fail<UsageError>("the library's name must end in .so, but it is '{}'", library.string());
  }
  prepare_folder(fs::absolute(library).parent_path());
  const OverwriteGuard guard(job.input_files(), "give the library another name or folder");
  guard.check_named(library);
  guard.check_implied(weights_path(library),
                      [](const fs::path& file) { return hash_in_weights_file(file).has_value(); });
}

void write_model(const Job& job, const std::vector<Selection>& selections,
                 const CompileOptions& options) {
  PendingModel model(options.library);
  const Manifest manifest =
      make_manifest(job, write_weights(job, selections, options.get_weight, model.weights_file()));
  model.write_library(build_library(job, selections, manifest));
  job.check_stop();
  // A large model takes minutes, in which a file may have appeared.
  check_destination(job, options.library);
  model.commit();
}

Compilation compile(const Job& job, const CompileOptions& options) {
  check_destination(job, options.library);
  const std::vector<Selection> selections = select_schedules(job, options.strict);
  write_model(job, selections, options);

  Compilation compilation{.files = {options.library, weights_path(options.library)}};
  for (size_t task = 0; task < job.tasks().size(); ++task)
    compilation.kernels.push_back(describe(selections[job.position_in_plan(task)]));
  return compilation;
}

}  // namespace hone
