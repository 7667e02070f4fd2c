#include "command_fixture.h"
#include "hone/database/database.h"
#include "hone/database/writer.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* hostile = "</pre><script>alert(\"&\")</script>";
constexpr const char* harmless =
    "&#60;/pre&#62;&#60;script&#62;alert(&#34;&#38;&#34;)&#60;/script&#62;";

class Reports : public CommandTest {
 protected:
  Reports() {
    OnnxBuilder model;
    model.named_node(
        hostile, "MatMul",
        {model.input("a", DType::F32, {50, 100}), model.input("b", DType::F32, {100, 100})}, {"y"});
    model.output("y");
    model.save(folder / "<i>.onnx");
  }

  std::string report(Arguments arguments) {
    arguments.insert(arguments.begin(), {"report", "-o", "report.html"});
    EXPECT_EQ(tune_json(arguments).text("/files/0"), "report.html");
    std::string page = file_bytes(folder / "report.html");
    for (const char* unwanted : {"<script", "<i>", "http:", "https:", "src=", "nan", "inf"}) {
      EXPECT_THAT(page, Not(HasSubstr(unwanted)));
    }
    return page;
  }

  /// Replaces the default's record with a history whose figures are known.
  void invent_history() {
    tune_json({"<i>.onnx", "--trials", "0"});
    const Database database = Database::load(folder / "tuning-db");
    const std::string key = database.keys().at(0);
    Record baseline = database.records(key)[0];
    baseline.seconds = 1e-3;
    baseline.date = "2026-01-01T00:00:00Z";
    const auto candidate = [&](int64_t factor, double ratio, const char* date) {
      Record record = make_record(key, {.name = baseline.target, .threads = baseline.threads},
                                  {{Split{{"t0", "i0"}, factor}}});
      record.baseline = baseline.hash;
      record.seconds = ratio * baseline.seconds;
      record.baseline_ratio = ratio;
      record.predicted_ratio = ratio * 1.25;
      record.confirmed = ratio < 1;
      record.date = date;
      return record;
    };
    std::vector<Record> records{baseline, candidate(2, 2, "2026-01-01T00:00:10Z"),
                                candidate(3, 0.5, "2026-01-01T00:00:20Z"),
                                candidate(7, 0.25, "2026-03-01T00:00:00Z"),
                                candidate(5, 0, "2026-03-01T00:00:00Z")};
    records.back().status = RecordStatus::Crashed;
    records.back().detail = hostile;
    std::filesystem::remove_all(folder / "tuning-db");
    DatabaseWriter(folder / "tuning-db")
        .append({key, hostile, database.workloads().at(key).text}, records);
  }
};

TEST_F(Reports, SayWhatTheRecordsDoWithOrWithoutTheModel) {
  invent_history();
  for (const Arguments& arguments : {Arguments{"<i>.onnx"}, Arguments{}}) {
    const std::string page = report(arguments);
    EXPECT_THAT(page, AllOf(HasSubstr("<b>250.0 us</b>"), HasSubstr("<b>4.00×</b>"),
                            HasSubstr("<b>4</b><span>candidates, in 21 s</span>")));
    EXPECT_THAT(page, HasSubstr("reached: 4 GFLOP/s"));
    EXPECT_THAT(page,
                HasSubstr("3 candidates, each predicted before it ran. The median error is 25%"));
    EXPECT_THAT(page, HasSubstr(R"(crashed</td><td class="alarm">1</td>)"));
    EXPECT_THAT(page, HasSubstr(std::string("(1): ") + harmless));
    EXPECT_THAT(page,
                AllOf(HasSubstr("split(loop=t0.i0, factor=7"), HasSubstr("for t0_i0o &#60; 8:")));
    EXPECT_THAT(page, HasSubstr((arguments.empty() ? "<h3>" : "<pre>") + std::string(harmless)));
  }
}

TEST_F(Reports, ShowARealRunsPredictions) {
  tune_json({"<i>.onnx", "--trials", "6"});
  EXPECT_THAT(report({"<i>.onnx"}), HasSubstr("6 candidates, each predicted"));
}

TEST_F(Reports, SayWhatIsMissing) {
  EXPECT_THAT(report({"<i>.onnx"}),
              AllOf(HasSubstr("1 not timed"), HasSubstr("using default schedules")));
  const std::set<std::string> before = folder.names();
  EXPECT_THAT(tune({"report", "-o", "x.html"}).err, HasSubstr("tuning-db does not exist"));
  EXPECT_THAT(tune({"report", "<i>.onnx", "-o", "absent/x.html"}).err, HasSubstr("absent"));
  EXPECT_EQ(tune({"report", "--target", "native", "-o", "x.html"}).status, 2);
  EXPECT_EQ(tune({"report", "-o", "<i>.onnx"}).status, 2);
  EXPECT_EQ(folder.names(), before);
  std::filesystem::create_directory(folder / "tuning-db");
  EXPECT_THAT(report({}), HasSubstr("no records yet"));
}

}  // namespace
}  // namespace hone
