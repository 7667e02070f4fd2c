#include "hone/target/names.h"

#include <fmt/ranges.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "gpu_targets.h"
#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/host.h"
#include "hone/core/wording.h"
#include "hone/target/llvm_targets.h"
#include "processor_names.h"

namespace hone {
namespace {

struct Caches {
  std::string_view processor_prefix;
  int64_t l1, l2, l3;  // KiB
};

// The first match counts; other processors get the defaults of `Target`.
constexpr std::array<Caches, 12> typical_caches{{
    {"znver4", 32, 1024, 32768},
    {"znver5", 48, 1024, 32768},
    {"haswell", 32, 256, 32768},
    {"broadwell", 32, 256, 32768},
    {"skylake-avx512", 32, 1024, 32768},
    {"skylake", 32, 256, 8192},
    {"cascadelake", 32, 1024, 32768},
    {"icelake-server", 48, 1280, 49152},
    {"alderlake", 48, 1280, 24576},
    {"sapphirerapids", 48, 2048, 65536},
    {"emeraldrapids", 48, 2048, 65536},
    {"neoverse", 64, 1024, 32768},
}};

struct CloudProcessor {
  std::string_view processor;
  std::string_view tags;  // a tag without a size stands for every size
};

// The first match counts. Where an instance may be one of two processors, it is the older.
constexpr std::array<CloudProcessor, 12> cloud_processors{{
    {"cascadelake", "aws/cpu/c5.12xlarge aws/cpu/c5.24xlarge aws/cpu/c5.metal aws/cpu/m5zn"},
    {"skylake-avx512", "aws/cpu/c5 aws/cpu/c5n aws/cpu/m5 aws/cpu/r5"},
    {"haswell", "aws/cpu/c4 aws/cpu/m4"},
    {"icelake-server", "aws/cpu/c6i aws/cpu/m6i aws/cpu/r6i"},
    {"sapphirerapids", "aws/cpu/c7i aws/cpu/m7i aws/cpu/r7i"},
    {"znver2", "aws/cpu/c5a"},
    {"znver3", "aws/cpu/c6a aws/cpu/m6a aws/cpu/r6a"},
    {"znver4", "aws/cpu/c7a aws/cpu/m7a aws/cpu/r7a"},
    {"cortex-a72", "aws/cpu/a1"},
    {"neoverse-n1", "aws/cpu/c6g aws/cpu/m6g aws/cpu/r6g aws/cpu/t4g"},
    {"neoverse-v1", "aws/cpu/c7g aws/cpu/m7g aws/cpu/r7g"},
    {"neoverse-v2", "aws/cpu/c8g aws/cpu/m8g aws/cpu/r8g"},
}};

constexpr std::array<std::pair<std::string_view, int64_t Target::*>, 3> cache_fields{
    {{"l1", &Target::l1_bytes}, {"l2", &Target::l2_bytes}, {"l3", &Target::l3_bytes}}};

llvm::SmallVector<llvm::StringRef> words(llvm::StringRef text, char separator) {
  llvm::SmallVector<llvm::StringRef> parts;
  text.split(parts, separator);
  return parts;
}

std::string processor_of_tag(const std::string& tag) {
  for (const auto& [processor, tags] : cloud_processors) {
    for (const llvm::StringRef known : words(tags, ' ')) {
      if (tag == known || tag.starts_with(known.str() + ".")) return std::string(processor);
    }
  }
  return tag;
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(Architecture architecture,
                                                 const std::string& processor,
                                                 const std::string& changes = "") {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      back_end(architecture).createMCSubtargetInfo(triple_of(architecture), processor, changes));
}

/// LLVM knows which features imply which, so switching one off switches off those that need it.
std::vector<std::string> features_of(Architecture architecture, const std::string& processor,
                                     const std::string& changes) {
  const auto info = subtarget(architecture, processor, changes);
  std::vector<std::string> features;
  for (const std::string_view feature : known_features(architecture)) {
    if (info->checkFeatures(fmt::format("+{}", feature))) features.emplace_back(feature);
  }
  return features;
}

bool is_processor(Architecture architecture, const std::string& name) {
  if (name == "generic" && architecture != host_architecture()) return false;
  return subtarget(architecture, "")->isCPUStringValid(name) &&
         (architecture != Architecture::X86_64 ||
          subtarget(architecture, name)->checkFeatures("+64bit"));
}

Target processor_target(const std::string& processor) {
  for (const Architecture architecture : {Architecture::X86_64, Architecture::AArch64}) {
    if (!is_processor(architecture, processor)) continue;
    Target target{processor, architecture, processor, features_of(architecture, processor, "")};
    const auto* caches = std::ranges::find_if(typical_caches, [&](const Caches& known) {
      return processor.starts_with(known.processor_prefix);
    });
    if (caches != typical_caches.end()) {
      target.l1_bytes = caches->l1 * kib;
      target.l2_bytes = caches->l2 * kib;
      target.l3_bytes = caches->l3 * kib;
    }
    return target;
  }
  fail<UsageError>(
      "unknown target '{}'{}; give native, an LLVM processor such as x86-64-v3, skylake-avx512 or "
      "neoverse-n1, a cloud tag such as aws/cpu/c5.12xlarge, cuda, cuda:sm_90, opencl, or a .json "
      "file",
      processor, did_you_mean(processor, target_names()));
}

/// Applies "l2=512" and says whether `change` was of that form.
bool set_cache(Target& target, llvm::StringRef change) {
  const auto [name, size] = change.split('=');
  for (const auto& [level, field] : cache_fields) {
    uint32_t value = 0;
    if (name.str() != level || size.getAsInteger(10, value) || value == 0) continue;
    target.*field = value * kib;
    return true;
  }
  return false;
}

/// The processor, then each way in which the target differs from it.
std::string canonical_name(const Target& target) {
  const Target plain = processor_target(target.processor);
  std::string name = target.processor;
  for (const std::string_view feature : known_features(target.architecture)) {
    if (target.has(feature) != plain.has(feature))
      name += fmt::format(",{}{}", target.has(feature) ? '+' : '-', feature);
  }
  for (const auto& [level, field] : cache_fields) {
    if (target.*field != plain.*field) name += fmt::format(",{}={}", level, target.*field / kib);
  }
  return name;
}

Target parse_target(const std::string& spelling) {
  const auto parts = words(spelling, ',');
  Target target = processor_target(processor_of_tag(parts[0].str()));
  std::string changes;
  for (const llvm::StringRef change : llvm::drop_begin(parts)) {
    if (set_cache(target, change)) continue;
    const auto known = known_features(target.architecture);
    if ((!change.starts_with("+") && !change.starts_with("-")) ||
        std::ranges::count(known, change.drop_front().str()) == 0) {
      fail<UsageError>(
          "target '{}' has '{}', which is neither a cache size in KiB, such as l2=512, nor + or - "
          "and one of: {}",
          spelling, change.str(), fmt::to_string(fmt::join(known, " ")));
    }
    changes += (changes.empty() ? "" : ",") + change.str();
  }
  target.features = features_of(target.architecture, target.processor, changes);
  target.name = canonical_name(target);
  return target;
}

/// A virtual machine may hide features that its processor has.
std::string native_spelling(const Machine& machine) {
  std::string spelling = processor_name(machine);
  std::string absent;
  for (const std::string_view feature : known_features(machine.architecture)) {
    const bool present = std::ranges::count(machine.features, feature) > 0;
    (present ? spelling : absent) += fmt::format(",{}{}", present ? '+' : '-', feature);
  }
  return spelling + absent;
}

std::string spelling_in_file(const std::string& path) {
  std::ifstream file(path);
  if (!file) fail<UsageError>("cannot read the target file {}", path);
  try {
    const auto json = nlohmann::json::parse(file);
    auto spelling = json.at("processor").get<std::string>();
    for (const auto& [key, value] : json.items()) {
      if (key == "features") {
        for (const auto& change : value.get<std::vector<std::string>>()) spelling += "," + change;
      } else if (key.ends_with("_kib")) {
        spelling += fmt::format(",{}={}", key.substr(0, key.find('_')), value.get<int64_t>());
      } else if (key != "processor") {
        fail<UsageError>(
            "the target file {} has '{}'; its fields are processor, features, l1_kib, l2_kib and "
            "l3_kib",
            path, key);
      }
    }
    return spelling;
  } catch (const nlohmann::json::exception& error) {
    fail<UsageError>("the target file {} is not valid: {}", path, error.what());
  }
}

}  // namespace

std::vector<std::string> target_names() {
  std::vector<std::string> names = gpu_target_names();
  names.emplace_back("native");
  for (const auto& [processor, tags] : cloud_processors) {
    for (const llvm::StringRef tag : words(tags, ' ')) names.push_back(tag.str());
  }
  for (const Architecture architecture : {Architecture::X86_64, Architecture::AArch64}) {
    const auto family = subtarget(architecture, "");
    for (const llvm::SubtargetSubTypeKV& processor : family->getAllProcessorDescriptions()) {
      if (is_processor(architecture, processor.Key)) names.emplace_back(processor.Key);
    }
  }
  return names;
}

Target baseline_target(Architecture architecture, std::vector<std::string> features) {
  const std::string processor = architecture == Architecture::X86_64 ? "x86-64" : "generic";
  return {processor, architecture, processor, std::move(features)};
}

Target resolve_target(const std::string& spelling, int threads) {
  return resolve_target(spelling, threads, {host_architecture(), host_features(), host_identity()});
}

Target resolve_target(const std::string& spelling, int threads, const Machine& native) {
  const bool is_its_gpu = spelling == "cuda" && native.capability > 0;
  if (auto gpu =
          resolve_gpu_target(is_its_gpu ? fmt::format("cuda:sm_{}", native.capability) : spelling))
    return *gpu;
  std::string plain = is_json_file(spelling) ? spelling_in_file(spelling) : spelling;
  const std::string processor = plain.substr(0, plain.find(','));
  if (processor == "native") plain.replace(0, processor.size(), native_spelling(native));
  Target target = parse_target(plain);
  target.threads = threads;
  return target;
}

}  // namespace hone
