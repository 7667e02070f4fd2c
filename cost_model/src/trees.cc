#include "trees.h"

#include <xgboost/c_api.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "hone/core/fail.h"

namespace hone {
namespace {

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
  return describe(table.data(), fmt::format("{},{}", table.rows(), FeatureRows::columns));
}

std::string describe(std::span<const float> column) {
  return describe(column.data(), std::to_string(column.size()));
}

void set(BoosterHandle booster, const char* parameter, const auto& value) {
  check(XGBoosterSetParam(booster, parameter, fmt::to_string(value).c_str()));
}

/// With the `matrices` that it will be trained on.
BoosterHandle make_booster(std::span<const DMatrixHandle> matrices) {
  BoosterHandle booster = nullptr;
  check(XGBoosterCreate(matrices.data(), matrices.size(), &booster));
  set(booster, "nthread", 1);  // OpenMP's idle threads would spin on the cores that time candidates
  set(booster, "verbosity", 0);
  return booster;
}

}  // namespace

// Events are given per cycle of the estimate, so that they mean the same in tasks of any size.
void FeatureRows::append(const Features& features, const Prices& prices) {
  const auto cycles = static_cast<float>(estimate(features, prices));
  for (const float count : features.events.values) cells_.push_back(count / cycles);
  std::ranges::copy(features.traits.values, std::back_inserter(cells_));
  cells_.push_back(features.traits[Trait::ElementOperations] / cycles);
}

Trees::Trees(const FeatureRows& inputs, std::span<const float> labels,
             std::span<const float> weights, const TreeSettings& settings)
    : booster_(nullptr, XGBoosterFree) {
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromDense(describe(inputs).c_str(), R"({"missing":NaN,"nthread":1})",
                                 &matrix));
  const std::unique_ptr<void, int (*)(void*)> matrix_owner(matrix, XGDMatrixFree);
  check(XGDMatrixSetInfoFromInterface(matrix, "label", describe(labels).c_str()));
  check(XGDMatrixSetInfoFromInterface(matrix, "weight", describe(weights).c_str()));

  booster_.reset(make_booster({&matrix, 1}));
  BoosterHandle booster = booster_.get();
  set(booster, "objective", "reg:squarederror");
  set(booster, "base_score", 0);
  set(booster, "tree_method", "hist");
  set(booster, "colsample_bytree", 0.7);
  set(booster, "max_bin", settings.bins);
  set(booster, "max_depth", settings.depth);
  set(booster, "eta", settings.learning_rate);
  set(booster, "min_child_weight", settings.least_weight);
  for (int tree = 0; tree < settings.count; ++tree)
    check(XGBoosterUpdateOneIter(booster, tree, matrix));
}

Trees::Trees(std::string_view saved) : booster_(make_booster({}), XGBoosterFree) {
  check(XGBoosterLoadModelFromBuffer(booster_.get(), saved.data(), saved.size()));
}

std::string Trees::save() const {
  bst_ulong size = 0;
  const char* bytes = nullptr;
  check(XGBoosterSaveModelToBuffer(booster_.get(), R"({"format":"ubj"})", &size, &bytes));
  return {bytes, size};
}

std::vector<float> Trees::predict(const FeatureRows& inputs) const {
  if (inputs.rows() == 0) return {};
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
