#include "bridge/remote_compiler.h"

#include <utility>

#include "bridge/values.h"
#include "hone/core/fail.h"

namespace hone::bridge {
namespace {

class RemoteExplorer final : public Explorer {
 public:
  RemoteExplorer(Peer& compiler, uint64_t seed) : compiler_(compiler), random_(seed) {}

  std::vector<Candidate> expand(const std::vector<Decisions>& decisions) override {
    return compiler_.call("expand", decisions);
  }
  std::vector<Candidate> enumerate(size_t count) override {
    return compiler_.call("enumerate", count);
  }
  void rank(std::vector<Candidate>& candidates) override {
    compiler_.call("rank", candidates).get_to(candidates);
  }
  Random& random() override { return random_; }

 private:
  Peer& compiler_;
  Random random_;
};

std::vector<Tensor> tensors_of(const std::vector<InputShape>& inputs) {
  std::map<std::string, Var> symbols;
  std::vector<Tensor> tensors;
  for (const auto& [name, type, extents] : inputs) {
    Shape shape;
    for (const auto& extent : extents) {
      const auto* symbol = std::get_if<std::string>(&extent);
      shape.push_back(symbol != nullptr
                          ? symbols.try_emplace(*symbol, Var::symbol(*symbol)).first->second
                          : Expr(std::get<int64_t>(extent)));
    }
    tensors.emplace_back(name, type, shape);
  }
  return tensors;
}

/// One piece of work, and the process that does it.
class Work {
 public:
  explicit Work(const RemoteCompiler& source)
      : source_(source), process_(source.program, "--for-python") {
    offer("notice", [&](const std::string& notice) {
      source_.options.on_notice(notice);
      return Json();
    });
    offer("operator", [&](const Json& node) {
      return source_.options.operators.at(node.at("name"))(tensors_of(node.at("inputs")),
                                                           node.at("attributes"));
    });
  }

  /// If `handler` throws anything but a refusal, the work ends.
  void offer(const std::string& name, const std::function<Json(const Json&)>& handler) {
    compiler.handlers[name] = [this, handler](const Json& arguments) {
      try {
        if (!failure_) return handler(arguments);
      } catch (const Refusal&) {
        throw;
      } catch (...) {
        end_for_exception();
      }
      throw Interrupted();
    };
  }

  Json run(const std::string& name, Json request = Json::object()) {
    request.update({{"name", source_.name},
                    {"workload", source_.workload},
                    {"options", source_.options},
                    {"python_path", source_.python_path},
                    {"operators", Json::array()}});
    for (const auto& entry : source_.options.operators) request["operators"].push_back(entry.first);
    for (const auto& entry : compiler.handlers) request["handlers"].push_back(entry.first);
    try {
      Json result = compiler.call(name, std::move(request));
      if (!failure_) return result;
    } catch (const Error&) {
      if (!failure_) throw;
    }
    std::rethrow_exception(failure_);
  }

  /// Each candidate comes with its workload.
  const Workload& known(const Json& workload) {
    if (!workloads_.contains(workload)) workloads_.emplace(workload, workload.get<Workload>());
    return workloads_.at(workload);
  }

 private:
  /// The compiler first records what it has measured.
  void end_for_exception() {
    if (!failure_) failure_ = std::current_exception();
    process_.interrupt();
  }

  void await_news() {
    constexpr double seconds = 0.05;
    for (bool has_news = false; !has_news;) {
      try {
        source_.idle([&] { has_news = process_.channel().has_news(seconds); });
      } catch (...) {
        if (failure_) process_.stop();  // whoever interrupts twice will not wait
        end_for_exception();
      }
    }
  }

  const RemoteCompiler& source_;
  ChildProcess process_;
  std::exception_ptr failure_;
  std::map<Json, Workload> workloads_;

 public:
  Peer compiler{process_.channel(), [this] { await_news(); }};
};

void offer_space(Work& work, const Space& space) {
  work.offer("space", [&](const Json& request) {
    auto random = std::optional<Random>();
    if (!request.at("random").is_null()) random.emplace(request.at("random").get<uint64_t>());
    Schedule schedule(work.known(request.at("workload")),
                      {request.at("decisions"), random ? &*random : nullptr});
    try {
      space(schedule, request.at("context"));
      return Json{{"trace", schedule.trace()}};
    } catch (const Refusal& refusal) {
      // The steps so far tell a walk through the space which decisions led here.
      return Json{{"trace", schedule.trace()}, {"refusal", refusal.what()}};
    }
  });
}

void offer_strategies(Work& work, const TuningOptions& tuning) {
  const auto made = std::make_shared<std::vector<std::unique_ptr<Strategy>>>();
  work.offer("make_strategy", [&tuning, made](const Json&) {
    made->push_back(tuning.make_strategy());
    return made->size() - 1;
  });
  work.offer("propose", [&work, made](const Json& request) {
    RemoteExplorer explorer(work.compiler, request.at("seed"));
    return made->at(request.at("strategy"))
        ->propose(explorer, request.at("leads"), request.at("count"));
  });
}

void offer_cost_model(Work& work, const std::shared_ptr<CostModel>& model) {
  work.offer("learn", [model](const std::vector<Observation>& observations) {
    model->learn(observations);
    return Json();
  });
  work.offer("predict", [model](const std::vector<Features>& candidates) {
    return model->predict(candidates);
  });
}

}  // namespace

Target RemoteCompiler::target() const { return Work(*this).run("target"); }

std::vector<Workload> RemoteCompiler::workloads() const {
  std::vector<Workload> all;
  for (const Json& one : Work(*this).run("workloads")) all.push_back(one.get<Workload>());
  return all;
}

TuningSummary RemoteCompiler::tune(const TuningOptions& tuning) const {
  Work work(*this);
  if (tuning.space) offer_space(work, tuning.space);
  if (tuning.make_strategy) offer_strategies(work, tuning);
  if (tuning.make_cost_model) offer_cost_model(work, tuning.make_cost_model());
  if (tuning.filter) {
    work.offer("filter", [&](const Json& candidate) {
      return tuning.filter(replay(work.known(candidate.at("workload")), candidate.at("trace")),
                           candidate.at("features"));
    });
  }
  if (tuning.on_progress) {
    work.offer("progress", [&](const TuningSummary& summary) {
      tuning.on_progress(summary);
      return Json();
    });
  }
  return work.run("tune", {{"seconds", tuning.time ? Json(tuning.time->count()) : Json()},
                           {"trials", tuning.trials},
                           {"seed", tuning.seed}});
}

Compilation RemoteCompiler::compile(const CompileOptions& compiling) const {
  Work work(*this);
  if (compiling.get_weight)
    work.offer("weight", [&](const std::string& source) { return compiling.get_weight({source}); });
  return work.run("compile", {{"library", compiling.library}, {"strict", compiling.strict}});
}

}  // namespace hone::bridge
