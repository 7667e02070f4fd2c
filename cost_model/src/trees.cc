#include "trees.h"

#include <xgboost/c_api.h>

#include <array>
#include <cstdint>
#include <string>

#include "hone/core/fail.h"

namespace hone {
namespace {

constexpr int tree_count = 48;
constexpr auto parameters = std::to_array<std::pair<const char*, const char*>>({
    {"nthread", "1"},  // OpenMP's idle threads would spin on the cores that time candidates
    {"verbosity", "0"},
    {"objective", "reg:squarederror"},
    {"base_score", "0"},
    {"tree_method", "hist"},
    {"max_bin", "32"},
    {"max_depth", "5"},
    {"eta", "0.15"},
    {"min_child_weight", "1.5"},
    {"colsample_bytree", "0.7"},
});

void check(int status) {
  if (status == 0) return;
  const std::string_view message = XGBGetLastError();
  fail("XGBoost: {}", message.substr(0, message.find('\n')));
}

/// NumPy's array interface, through which XGBoost reads memory in place.
std::string describe(const float* data, const std::string& shape) {
  return fmt::format(R"({{"data":[{},true],"shape":[{}],"typestr":"<f4","version":3}})",
                     reinterpret_cast<uintptr_t>(data), shape);
}

std::string describe(const FeatureRows& table) {
  return describe(table.cells.data(), fmt::format("{},{}", table.rows(), table.columns));
}

std::string describe(std::span<const float> column) {
  return describe(column.data(), std::to_string(column.size()));
}

}  // namespace

Trees::Trees(const FeatureRows& inputs, std::span<const float> labels,
             std::span<const float> weights)
    : booster_(nullptr, XGBoosterFree) {
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromDense(describe(inputs).c_str(), R"({"missing":NaN,"nthread":1})",
                                 &matrix));
  const std::unique_ptr<void, int (*)(void*)> matrix_owner(matrix, XGDMatrixFree);
  check(XGDMatrixSetInfoFromInterface(matrix, "label", describe(labels).c_str()));
  check(XGDMatrixSetInfoFromInterface(matrix, "weight", describe(weights).c_str()));

  BoosterHandle booster = nullptr;
  check(XGBoosterCreate(&matrix, 1, &booster));
  booster_.reset(booster);
  for (const auto& [name, value] : parameters) check(XGBoosterSetParam(booster, name, value));
  for (int tree = 0; tree < tree_count; ++tree)
    check(XGBoosterUpdateOneIter(booster, tree, matrix));
}

std::vector<float> Trees::predict(const FeatureRows& inputs) const {
  if (inputs.cells.empty()) return {};
  constexpr const char* settings = R"({"type":1,"training":false,"iteration_begin":0,)"
                                   R"("iteration_end":0,"strict_shape":false,"missing":NaN,)"
                                   R"("cache_id":0})";
  const bst_ulong* shape = nullptr;
  bst_ulong rank = 0;
  const float* results = nullptr;
  check(XGBoosterPredictFromDense(booster_.get(), describe(inputs).c_str(), settings, nullptr,
                                  &shape, &rank, &results));
  return {results, results + inputs.rows()};
}

}  // namespace hone
