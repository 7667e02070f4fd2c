#include "run_tensors.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/cli/flag_values.h"
#include "hone/cli/npy.h"
#include "hone/core/fail.h"
#include "hone/core/wording.h"
#include "hone/driver/closeness.h"
#include "hone/driver/made_up_inputs.h"
#include "hone/graph/rehearsal.h"
#include "hone/ir/sizes.h"

namespace hone {
namespace {

/// The position of the item called `name`. Throws `UsageError` with the names that there are.
template <class Named>
size_t position_of(const std::string& name, const std::vector<Named>& items,
                   const std::string& kind) {
  std::vector<std::string> names;
  for (const Named& item : items) {
    if (item.name == name) return names.size();
    names.push_back(item.name);
  }
  fail<UsageError>("the model has no {} '{}'{}; it has {}", kind, name, did_you_mean(name, names),
                   names.empty() ? "none" : fmt::format("'{}'", fmt::join(names, "', '")));
}

std::vector<int64_t> default_sizes(const Manifest& manifest, MadeUpSizes sizes) {
  std::vector<int64_t> values;
  values.reserve(manifest.symbols.size());
  for (const Manifest::Symbol& symbol : manifest.symbols) {
    const int64_t wanted = sizes == MadeUpSizes::Least ? 1 : 3 + 14 * std::ssize(values);
    values.push_back(std::clamp(wanted, symbol.min, symbol.max));
  }
  return values;
}

std::vector<int64_t> symbol_values(const Manifest& manifest, const std::vector<std::string>& dims,
                                   MadeUpSizes sizes) {
  std::vector<int64_t> values = default_sizes(manifest, sizes);

  std::vector<Interval> ranges;
  ranges.reserve(manifest.symbols.size());
  for (const Manifest::Symbol& symbol : manifest.symbols) {
    ranges.push_back({symbol.min, std::min(symbol.max, Interval::infinity)});
  }
  for (const auto& [name, range] : parse_dims(dims)) {
    if (!range.is_point()) fail<UsageError>("--dim {} needs one size here, not a range", name);
    // Checked here too, since inputs of an absurd size could not even be made.
    const auto compiled = std::ranges::find(manifest.dims, name, &Manifest::Symbol::name);
    if (compiled != manifest.dims.end()) {
      const bool fixed = compiled->min == compiled->max;
      if (range.min < compiled->min || range.min > compiled->max) {
        fail("--dim {0}={1}: the model was compiled for {0}={2}{3}", name, range.min, compiled->min,
             fixed ? "" : fmt::format("..{}", compiled->max));
      }
      if (fixed) continue;
    }
    const size_t position = position_of(name, manifest.symbols, "symbolic extent");

    values[position] = range.min;
    ranges[position] = range;
  }
  return nearest_allowed(manifest.program, ranges, values).value_or(values);
}

}  // namespace

std::map<size_t, std::filesystem::path> named_files(const std::vector<std::string>& flags,
                                                    const std::vector<Manifest::Port>& ports,
                                                    const std::string& kind) {
  std::map<size_t, std::filesystem::path> files;
  for (const std::string& flag : flags) {
    size_t equals = flag.find('=');
    if (equals == std::string::npos) fail<UsageError>("expected NAME=FILE.npy, not '{}'", flag);
    for (const Manifest::Port& port : ports) {  // a name may hold '=' too
      if (flag.starts_with(port.name + "=")) equals = std::max(equals, port.name.size());
    }
    const size_t position = position_of(flag.substr(0, equals), ports, kind);
    if (!files.emplace(position, flag.substr(equals + 1)).second) {
      fail<UsageError>("the {} '{}' is given twice", kind, ports[position].name);
    }
  }
  return files;
}

std::map<size_t, Array> read_named_arrays(const std::vector<std::string>& flags,
                                          const std::vector<Manifest::Port>& ports,
                                          const std::string& kind) {
  std::map<size_t, Array> arrays;
  for (const auto& [position, file] : named_files(flags, ports, kind)) {
    arrays.emplace(position, read_npy(file, ports[position].type));
  }
  return arrays;
}

std::vector<Manifest::Port> all_inputs(const Manifest& manifest) {
  std::vector<Manifest::Port> ports = manifest.inputs;
  std::ranges::transform(manifest.defaults, std::back_inserter(ports), &Manifest::Default::port);
  return ports;
}

Feed read_inputs(const Manifest& manifest, const std::vector<std::string>& flags) {
  std::map<size_t, Array> given = read_named_arrays(flags, all_inputs(manifest), "input");
  Feed feed;
  for (size_t i = 0; i < manifest.inputs.size(); ++i) {
    if (!given.contains(i)) {
      fail<UsageError>("the input '{}' is missing; give every input or none",
                       manifest.inputs[i].name);
    }
    feed.inputs.push_back(std::move(given.extract(i).mapped()));
  }
  for (auto& [i, value] : given)
    feed.replaced.emplace(i - manifest.inputs.size(), std::move(value));
  return feed;
}

std::vector<Array> make_up_inputs(const Manifest& manifest, const std::vector<std::string>& dims,
                                  MadeUpSizes sizes) {
  return made_up_inputs(manifest, symbol_values(manifest, dims, sizes));
}

void check_output(const std::string& name, const Array& actual, const Array& expected) {
  if (actual.type != expected.type || actual.shape != expected.shape) {
    fail("the output '{}' is {}, but {} was expected", name, type_and_shape(actual),
         type_and_shape(expected));
  }
  const std::vector<int64_t> wrong = differing_elements(actual, expected, actual.type);
  if (wrong.empty()) return;
  fail("element {} of the output '{}' is {:.7g}, but {:.7g} was expected", wrong[0], name,
       to_double(actual.get(wrong[0])), to_double(expected.get(wrong[0])));
}

std::string type_and_shape(const Array& array) {
  return fmt::format("{}[{}]", array.type, fmt::join(array.shape, ", "));
}

}  // namespace hone
