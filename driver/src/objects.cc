#include "objects.h"

#include "hone/core/parallel.h"

namespace hone {

std::vector<std::string> generate_objects(const Job& job, const std::vector<NamedNest>& functions,
                                          const Target& target) {
  std::vector<std::string> objects(functions.size());
  parallel_for(functions.size(), [&](size_t i) {
    job.check_stop();
    objects[i] =
        generate({.functions = {functions[i]}, .backends = job.options().backends}, target);
  });
  return objects;
}

}  // namespace hone
