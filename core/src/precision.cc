#include "hone/core/precision.h"

#include "hone/core/fail.h"

namespace hone {
namespace {

constexpr std::array precisions{DType::F16, DType::BF16, DType::TF32};

}  // namespace

std::vector<std::string> precision_names() {
  std::vector<std::string> names;
  names.reserve(precisions.size());
  for (const DType type : precisions) names.push_back(precision_name(type));
  return names;
}

std::optional<DType> parse_precision(const std::string& name) {
  if (name.empty()) return std::nullopt;
  for (const DType type : precisions) {
    if (name == precision_name(type)) return type;
  }
  fail<UsageError>("the precision must be fp16, bf16 or tf32, not {}", name);
}

std::string precision_name(std::optional<DType> type) {
  return !type ? "" : type == DType::F16 ? "fp16" : std::string(to_string(*type));
}

}  // namespace hone
