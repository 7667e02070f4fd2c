#pragma once
#include <gmock/gmock.h>

#include <array>

#include "hone/core/host.h"
#include "hone/runtime/manifest.h"
#include "hone/runtime/weights.h"
#include "support/fixture_library.h"

namespace hone {

/// Writes compiled models into a folder of its own. The manifest starts as that of
///   y[n, 2] = a[n, 2] + b[n, 2] + bias[2]   (through the arena)
///   e[]     = exp(bias[index[]])
class ModelFixture : public testing::Test {
 protected:
  using Op = SizeFormula::Op;
  using Space = Manifest::Space;

  ModelFixture() {
    const SizeFormula n = SizeFormula::symbol(0);
    const SizeFormula count = SizeFormula::binary(Op::Mul, n, 2);
    manifest.target = {"this-one", host_architecture(), host_features(), 2};
    manifest.symbols = {{"n", 0, 100000}};
    manifest.inputs = {{"a", DType::F32, {n, 2}}, {"b", DType::F32, {n, 2}}, {"index", DType::I64}};
    manifest.outputs = {{"y", DType::F32, {n, 2}}, {"e", DType::F32}};
    manifest.program = {.arenas = 1, .slots = 2, .variants = {{}}};
    steps() = {program::Agree{{0, 1, 2}},
               program::Deliver{0, {n, 2}},
               program::Deliver{1},
               program::LayOut{.bytes = {3, SizeFormula::binary(Op::Mul, count, 4)}},
               program::Call{0},
               program::Call{1},
               program::Call{2}};
    const Manifest::Argument bias = {Space::Weights, 0, 64};
    manifest.calls = {
        {"add", "Add_0", {{Space::Input, 0}, {Space::Input, 1}, {Space::Arena, 1}}, {count, count}},
        {"add", "Add_1", {{Space::Arena, 1}, bias, {Space::Output, 0}}, {count, 2}},
        {"exp_at", "Gather_2, Exp_3", {bias, {Space::Input, 2}, {Space::Output, 1}, {}}, {2}}};
  }

  program::Steps& steps() { return manifest.program.variants.front(); }

  static void write_file(const std::filesystem::path& path, const std::string& bytes) {
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << bytes;
  }

  std::filesystem::path write_model(std::array<float, 2> bias = {0, 1}) {
    std::filesystem::remove(weights_path(library));
    WeightsWriter weights(weights_path(library));
    weights.append(std::as_bytes(std::span("odd")));
    weights.append(std::as_bytes(std::span(bias)));
    manifest.weights_hash = fmt::format("hash of {} {}", bias[0], bias[1]);
    manifest.weights_bytes = weights.size();
    weights.finish(manifest.weights_hash);
    write_file(library, patched_library(MODEL_FIXTURE, "@manifest", to_json(manifest)));
    return library;
  }

  ScratchFolder folder;
  std::filesystem::path library = folder / "model.so";
  Manifest manifest;
};

}  // namespace hone
