#pragma once
#include <filesystem>
#include <string_view>

#include "hone/core/temporaries.h"

namespace hone {

/// A library and its weights that replace X.so and X.weights together, by `commit`, or else leave
/// no trace. Wherever any number of these are stopped or killed, the old model or a new one loads.
/// Every failure throws `Error`.
class PendingModel {
 public:
  explicit PendingModel(const std::filesystem::path& library);
  ~PendingModel();

  /// Where to write the weights, and sync them.
  [[nodiscard]] std::filesystem::path weights_file() const;
  void write_library(std::string_view image) const;

  void commit();

 private:
  void take_the_stage() const;
  void finish_predecessor() const;

  std::filesystem::path library_;
  std::filesystem::path stage_;
  Temporary folder_;
};

}  // namespace hone
