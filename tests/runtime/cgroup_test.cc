#include "hone/core/cgroup.h"

#include <fmt/core.h>

#include "support/scratch_folder.h"

namespace hone {
namespace {

class Cgroup : public testing::Test {
 protected:
  void write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((root / file).parent_path());
    root.write(file, text);
  }
  void mount_version_1(const std::string& top) const {
    write("proc/self/mountinfo",
          fmt::format("30 25 0:26 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                      "31 25 0:27 {} /cg/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n",
                      top));
  }
  void join(const std::string& group) const {
    write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:" + group + "\n0::/\n");
  }
  void limit(const std::string& folder, int64_t quota) const {
    write("cg/cpu,cpuacct" + folder + "/cpu.cfs_quota_us", std::to_string(quota));
    write("cg/cpu,cpuacct" + folder + "/cpu.cfs_period_us", "100000");
  }
  [[nodiscard]] int64_t cores() const { return cores_in_cgroup_quota(root.path()); }

  ScratchFolder root;
};

TEST_F(Cgroup, Version1TakesTheTightestOfItsOwnGroupAndThoseAbove) {
  mount_version_1("/");
  join("/slurm/job:7/step");
  limit("", -1);
  limit("/other", 100'000);
  EXPECT_EQ(cores(), INT64_MAX);
  limit("/slurm/job:7/step", 450'000);
  EXPECT_EQ(cores(), 5);
  limit("/slurm", 200'000);
  EXPECT_EQ(cores(), 2);
}

TEST_F(Cgroup, AContainerSeesItsOwnGroupAtTheTopOfTheMount) {
  mount_version_1(R"(/machine/pod\134x2d1)");
  join(R"(/machine/pod\x2d1)");
  limit("", 400'000);
  limit("/machine", 100'000);
  EXPECT_EQ(cores(), 4);
  join(R"(/machine/pod\x2d1/service)");
  limit("/service", 300'000);
  EXPECT_EQ(cores(), 3);
  join("/outside");
  EXPECT_EQ(cores(), 4);
}

TEST_F(Cgroup, Version2HasBothNumbersInOneFile) {
  EXPECT_EQ(cores(), INT64_MAX);
  write("proc/self/mountinfo", "30 25 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
  write("proc/self/cgroup", "0::/a/b\n");
  write("cg/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(cores(), INT64_MAX);
  write("cg/a/cpu.max", "150000 50000\n");
  EXPECT_EQ(cores(), 3);
}

}  // namespace
}  // namespace hone
