// `tune run LIBRARY [--input NAME=FILE]... --output-dir FOLDER`, with nothing but the runtime.
#include <cstdio>
#include <fstream>
#include <map>

#include "hone/cli/npy.h"
#include "hone/runtime/model.h"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  std::map<std::string, std::string> files;
  std::filesystem::path folder;
  for (size_t i = 3; i + 1 < words.size(); i += 2) {
    const std::string& value = words[i + 1];
    if (words[i] == "--output-dir") folder = value;
    if (words[i] == "--input")
      files[value.substr(0, value.find('='))] = value.substr(value.find('=') + 1);
  }

  const hone::Model model(words.at(2));
  std::vector<hone::Array> inputs;
  inputs.reserve(model.manifest().inputs.size());
  for (const auto& input : model.manifest().inputs)
    inputs.push_back(hone::read_npy(files.at(input.name)));
  int position = 0;
  for (const hone::Array& output : hone::Context(model).run(inputs)) {
    std::ofstream(folder / ("output_" + std::to_string(position++) + ".npy"), std::ios::binary)
        << hone::npy_header(output)
        << std::string_view(reinterpret_cast<const char*>(output.bytes.data()),
                            output.bytes.size());
  }
  std::puts("{}");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
