#include "hone/ir/parser.h"

#include <gmock/gmock.h>

#include "support/error_of.h"
#include "support/sample_workloads.h"

namespace hone {
namespace {

using testing::HasSubstr;

TEST(Parser, ReadsWhatIsPrinted) {
  for (const samples::Sample& sample : samples::all()) {
    EXPECT_EQ(parse_workload(sample.workload.text()).text(), sample.workload.text());
  }
}

TEST(Parser, NamesTheLineAtFault) {
  const std::string start = "operand x0: f32[4]\nstage t0: f32[4] at [i0] = ";
  for (const auto& fault : std::vector<std::pair<std::string, std::string>>{
           {"x1[i0]", "line 2 of a workload: 'x1' is not defined"},
           {"x0[i0", "',' is missing"},
           {"x0[i0] x0[i0]", "left over"},
           {"cosh(x0[i0])", "no known function"},
           {"max(x0[i0])", "takes 2, not 1"},
           {"x0[i0] + 1", "does not apply"},
           {std::string(5000, '('), "nested"},
           {"x0[i0]", "needs a result"}}) {
    EXPECT_THAT(error_of([&] { return parse_workload(start + fault.first); }),
                HasSubstr(fault.second));
  }
}

}  // namespace
}  // namespace hone
