#include <gmock/gmock.h>

#include "hone/core/fail.h"
#include "hone/core/host.h"
#include "hone/target/names.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Targets, ResolveByProcessorAndCloudTag) {
  EXPECT_EQ(resolve_target("x86-64-v3", 1).vector_bytes(), 32);
  EXPECT_EQ(resolve_target("neoverse-n1", 1).architecture, Architecture::AArch64);
  EXPECT_TRUE(resolve_target("neoverse-n1", 1).has("dotprod"));
  EXPECT_EQ(resolve_target("aws/cpu/c5.12xlarge", 1).name, "cascadelake");
  EXPECT_TRUE(resolve_target("aws/cpu/c5.12xlarge", 1).has("avx512vnni"));
  EXPECT_EQ(resolve_target("aws/cpu/c5.large", 1).name, "skylake-avx512");
}

TEST(Targets, PrintANameThatResolvesToTheSame) {
  for (const char* spelling : {"native", "znver4,-avx512f", "haswell,l2=1024,+avx512vl"}) {
    const Target target = resolve_target(spelling, 3);
    EXPECT_EQ(resolve_target(target.name, 3), target) << target.name;
  }
  EXPECT_EQ(resolve_target("native", 1).features, host_features());
  EXPECT_FALSE(resolve_target("znver4,-avx512f", 1).has("avx512vnni"));
}

TEST(Targets, ComeFromAFile) {
  const ScratchFolder folder;
  const std::string path = folder.write(
      "target.json",
      "\xEF\xBB\xBF{\"processor\": \"haswell\",\r\n \"features\": [\"-fma\"], \"l2_kib\": 128}");
  EXPECT_EQ(resolve_target(path, 1).name, "haswell,-fma,l2=128");
  folder.write("target.json", R"({"processor": "haswell", "cores": 4})");
  EXPECT_THAT([&] { resolve_target(path, 1); },
              ThrowsMessage<UsageError>(HasSubstr("has 'cores'")));
}

TEST(Targets, AreRefusedByName) {
  EXPECT_THAT([] { resolve_target("pentium9", 1); },
              ThrowsMessage<UsageError>(HasSubstr("unknown target 'pentium9'")));
  EXPECT_THAT([] { resolve_target("haswell,+neon", 1); },
              ThrowsMessage<UsageError>(HasSubstr("has '+neon'")));
  EXPECT_THROW(resolve_target("", 1), UsageError);
  EXPECT_THROW(resolve_target("i486", 1), UsageError);
}

TEST(Targets, NativeMayBeAnotherMachine) {
  const auto native_on = [](const std::string& like, const std::string& identity) {
    const Target target = resolve_target(like, 1);
    return resolve_target("native", 1, {target.architecture, target.features, identity}).name;
  };
  const std::string intel = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: ";
  EXPECT_EQ(native_on("skylake-avx512", intel + "85\n"), "skylake-avx512");
  EXPECT_EQ(native_on("cascadelake", intel + "85\n"), "cascadelake");
  EXPECT_EQ(native_on("x86-64-v2", intel + "999\n"), "x86-64,+sse4.2");
  EXPECT_EQ(native_on("znver2", "vendor_id\t: AuthenticAMD\ncpu family\t: 23\nmodel\t\t: 113\n"),
            "znver2");
  EXPECT_EQ(native_on("neoverse-n1", "CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n"),
            "neoverse-n1");
  EXPECT_EQ(resolve_target("cuda", 1, {.capability = 86}).name, "cuda:sm_86");
}

TEST(Targets, OpenClTakesOnlyTheLimitsThatADeviceLowers) {
  EXPECT_EQ(opencl_target_within(1024, 65536).name, "opencl");
  const Target small = opencl_target_within(64, 16384 + 100);
  EXPECT_EQ(small.name, "opencl,group=64,local=16");
  EXPECT_EQ(resolve_target("opencl,local=16,group=64", 1), small);
}

TEST(Targets, ATegraSharesMachineCodeWithNoOtherGpu) {
  for (const auto& [device, code] : {std::pair(86, 80), {89, 86}, {87, 87}, {103, 100}, {121, 120}})
    EXPECT_TRUE(runs_capability(device, code)) << device << " " << code;
  for (const auto& [device, code] :
       {std::pair(87, 80), {87, 86}, {89, 87}, {101, 100}, {103, 101}, {80, 86}})
    EXPECT_FALSE(runs_capability(device, code)) << device << " " << code;
}

}  // namespace
}  // namespace hone
