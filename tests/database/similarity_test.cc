#include "hone/database/similarity.h"

#include <gmock/gmock.h>

namespace hone {
namespace {

TEST(Similarity, GivesTheSameFormulasAtTheNearestOtherSizes) {
  std::map<std::string, WorkloadEntry> workloads;
  for (const char* text : {"f[64]", "f[1000]", "f[8]", "f[100]", "f[48]", "g[64]", "f[64, 1]"}) {
    workloads[text] = {text, "name", text};
  }
  EXPECT_THAT(similar_keys("f[64]", workloads), testing::ElementsAre("f[48]", "f[100]", "f[8]"));
}

}  // namespace
}  // namespace hone
