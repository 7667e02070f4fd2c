#pragma once
// The tensors that `tune run` feeds to a model, and what it does with those that come back.
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "hone/array.h"
#include "hone/runtime/manifest.h"

namespace hone {

/// The files that "NAME=FILE.npy" flags give, by the position of NAME among `ports`.
/// `kind` is "input" or "output".
std::map<size_t, std::filesystem::path> named_files(const std::vector<std::string>& flags,
                                                    const std::vector<Manifest::Port>& ports,
                                                    const std::string& kind);
/// The arrays in those files.
std::map<size_t, Array> read_named_arrays(const std::vector<std::string>& flags,
                                          const std::vector<Manifest::Port>& ports,
                                          const std::string& kind);

/// The inputs, and then those that have defaults.
std::vector<Manifest::Port> all_inputs(const Manifest& manifest);

struct Feed {
  std::vector<Array> inputs;
  /// By their positions among the manifest's defaults.
  std::map<size_t, Array> replaced;
};

/// Every input, and any defaults, from `--input` flags.
Feed read_inputs(const Manifest& manifest, const std::vector<std::string>& flags);

/// The sizes of the symbolic extents that no `--dim` flag gives.
enum class MadeUpSizes : uint8_t {
  Least,   // that the model takes
  Uneven,  // 3, 17, 31, ...: small, but they tell the axes apart and fill no tile exactly
};

/// `made_up_inputs`, of the sizes that `--dim` flags give.
std::vector<Array> make_up_inputs(const Manifest& manifest, const std::vector<std::string>& dims,
                                  MadeUpSizes sizes = MadeUpSizes::Least);

/// Throws `Error` unless the output `name` is `expected`, up to rounding.
void check_output(const std::string& name, const Array& actual, const Array& expected);

/// "f32[1, 1000]"
std::string type_and_shape(const Array& array);

}  // namespace hone
