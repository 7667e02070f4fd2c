// hone-compiler: does one piece of work for a `RemoteCompiler`, whose process started it.
#include <bit>
#include <csignal>
#include <set>

#include "bridge/values.h"

namespace hone::bridge {
namespace {

std::atomic<bool> stop = false;

class AskingCostModel final : public CostModel {
 public:
  explicit AskingCostModel(Peer& python) : python_(python) {}

  void learn(std::span<const Observation> observations) override {
    python_.call("learn", std::vector(observations.begin(), observations.end()));
  }
  std::vector<double> predict(std::span<const Features> candidates) override {
    return python_.call("predict", std::vector(candidates.begin(), candidates.end()));
  }

 private:
  Peer& python_;
};

class AskingStrategy final : public Strategy {
 public:
  explicit AskingStrategy(Peer& python) : python_(python), number_(python.call("make_strategy")) {}

  static void offer_explorer(Peer& python) {
    python.handlers["expand"] = [](const Json& decisions) { return lent->expand(decisions); };
    python.handlers["enumerate"] = [](const Json& count) { return lent->enumerate(count); };
    python.handlers["rank"] = [](std::vector<Candidate> candidates) {
      lent->rank(candidates);
      return candidates;
    };
  }

  std::vector<Candidate> propose(Explorer& explorer, const Leads& leads, size_t count) override {
    const std::scoped_lock one_at_a_time(lending);
    lent = &explorer;
    return python_.call("propose", {{"strategy", number_},
                                    {"leads", leads},
                                    {"count", count},
                                    {"seed", explorer.random().next()}});
  }

 private:
  static inline std::mutex lending;
  static inline Explorer* lent = nullptr;

  Peer& python_;
  size_t number_;
};

void ask_for_steps(Peer& python, Schedule& schedule, const SpaceContext& context) {
  const auto& [decisions, random] = schedule.sampler();
  const Json reply = python.call(
      "space", {{"workload", schedule.workload()},
                {"context", context},
                {"decisions", decisions},
                {"random", random != nullptr ? Json(std::bit_cast<uint64_t>(*random)) : Json()}});
  for (const Step& step : reply.at("trace").get<Trace>().steps)
    std::visit([&](const auto& primitive) { schedule.apply(primitive); }, step);
  if (reply.contains("refusal")) throw Refusal(reply.at("refusal").get<std::string>());
}

Workload ask_for_formulas(Peer& python, const std::string& name, const std::vector<Tensor>& inputs,
                          const Attributes& attributes) {
  std::vector<InputShape> shapes;
  for (const Tensor& input : inputs) {
    auto& extents = shapes.emplace_back(InputShape{input.name(), input.type()}).extents;
    for (const Expr& extent : input.shape()) {
      extents.emplace_back(to_string(extent));
      if (const std::optional<int64_t> size = extent.as_int()) extents.back() = *size;
    }
  }
  return python.call("operator", {{"name", name}, {"inputs", shapes}, {"attributes", attributes}})
      .get<Workload>();
}

Compiler open_compiler(Peer& python, const Json& request) {
  // Where to look for NVRTC.
  setenv("PYTHONPATH", request.at("python_path").get<std::string>().c_str(), 1);
  CompilerOptions options = request.at("options");
  options.stop = &stop;
  options.on_notice = [&](const std::string& notice) { python.call("notice", notice); };
  for (const std::string name : request.at("operators"))
    options.operators[name] = std::bind_front(ask_for_formulas, std::ref(python), name);
  const std::string name = request.at("name");
  if (request.at("workload").is_null()) return Compiler(name, options);
  return {name, request.at("workload").get<Workload>(), options};
}

TuningOptions tuning_options(Peer& python, const Json& request) {
  TuningOptions options{.trials = request.at("trials").get<std::optional<int64_t>>(),
                        .seed = request.at("seed")};
  if (!request.at("seconds").is_null()) options.time.emplace(request.at("seconds").get<double>());
  const std::set<std::string> offered = request.at("handlers");
  if (offered.contains("space")) options.space = std::bind_front(ask_for_steps, std::ref(python));
  if (offered.contains("filter")) {
    options.filter = [&](const Schedule& schedule, const Features& features) -> bool {
      return python.call(
          "filter",
          {{"workload", schedule.workload()}, {"trace", schedule.trace()}, {"features", features}});
    };
  }
  if (offered.contains("propose"))
    options.make_strategy = [&] { return std::make_unique<AskingStrategy>(python); };
  if (offered.contains("predict"))
    options.make_cost_model = [&] { return std::make_unique<AskingCostModel>(python); };
  if (offered.contains("progress"))
    options.on_progress = [&](const TuningSummary& summary) { python.call("progress", summary); };
  return options;
}

void serve() {
  const Channel channel = Channel::to_parent();
  Peer python(channel);
  AskingStrategy::offer_explorer(python);
  python.handlers["target"] = [&](const Json& request) {
    return open_compiler(python, request).target();
  };
  python.handlers["workloads"] = [&](const Json& request) {
    return open_compiler(python, request).workloads();
  };
  python.handlers["tune"] = [&](const Json& request) {
    return open_compiler(python, request).tune(tuning_options(python, request));
  };
  python.handlers["compile"] = [&](const Json& request) {
    CompileOptions options{request.at("library").get<std::string>(), request.at("strict")};
    if (request.at("handlers").get<std::set<std::string>>().contains("weight"))
      options.get_weight = [&](const TensorInfo& source) {
        return python.call("weight", source.name).get<std::optional<Array>>();
      };
    return open_compiler(python, request).compile(options);
  };
  python.serve();
}

}  // namespace
}  // namespace hone::bridge

int main() try {
  std::signal(SIGINT, [](int) { hone::bridge::stop = true; });
  // A limit on file sizes should fail a write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  hone::bridge::serve();
} catch (const std::exception& error) {
  std::fprintf(stderr, "hone-compiler: %s\n", error.what());
  return 1;
}
