#include "hone/driver/compile.h"

#include "hone/core/output_file.h"
#include "hone/runtime/weights.h"
#include "manifest_builder.h"
#include "objects.h"
#include "selection.h"
#include "weight_preparation.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

std::string build_library(const Job& job, const std::vector<Selection>& selections,
                          const Manifest& manifest) {
  std::vector<NamedNest> functions;
  functions.reserve(selections.size());
  for (size_t i = 0; i < selections.size(); ++i) {
    functions.push_back({kernel_symbol(job.plan().tasks[i]), selections[i].kernel.run});
  }
  std::vector<std::string> objects = generate_objects(job, functions, job.target());
  objects.push_back(generate({.texts = {{manifest_symbol, to_json(manifest)}}}, job.target()));
  return link_library(objects);
}

}  // namespace

void check_destination(const fs::path& library) {
  if (library.extension() != ".so") {
    fail<UsageError>("the library's name must end in .so, but it is '{}'", library.string());
  }
  check_writable(fs::absolute(library).parent_path());
  for (const fs::path& file : {library, weights_path(library)}) {
    if (fs::exists(file) && !fs::is_regular_file(file)) {
      fail("cannot write {}: it is not an ordinary file", file.string());
    }
  }
}

Compilation compile(const Job& job, const CompileOptions& options) {
  check_destination(options.library);
  const std::vector<Selection> selections = select_schedules(job, options.strict);

  PendingFile weights(weights_path(options.library));
  PendingFile library(options.library);
  const Manifest manifest =
      make_manifest(job, write_weights(job, selections, options.get_weight, weights.path()));
  library.write(build_library(job, selections, manifest));
  // Neither replaces its predecessor until both are whole.
  library.sync();
  job.check_stop();
  weights.commit();
  library.commit();

  Compilation compilation{.files = {options.library, weights_path(options.library)}};
  for (const Selection& selection : selections) {
    compilation.kernels.push_back({selection.recorded_for.has_value(), selection.trials,
                                   selection.kernel.rewritten, selection.trace.backend()});
  }
  return compilation;
}

}  // namespace hone
