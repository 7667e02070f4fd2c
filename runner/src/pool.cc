#include "hone/runner/pool.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "connection.h"
#include "hone/core/clock.h"
#include "hone/core/host.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

/// Building beside such a runner would disturb its timing.
bool shares_our_cores(const RunnerInfo& runner) {
  const std::vector<int> ours = allowed_cores();
  return runner.machine == host_name() &&
         std::ranges::find_first_of(ours, runner.allowed_cores) != ours.end();
}

/// A board that is switched off may have no address until it returns.
std::vector<Endpoint> addresses_or_name(const Endpoint& name) {
  try {
    return addresses_of(name);
  } catch (const ConnectionError&) {
    return {name};
  }
}

struct Slot {
  Endpoint endpoint;
  /// None while the runner is lost.
  std::optional<RunnerClient> client;
  /// Why there is no client.
  std::string problem;
  /// Whether the problem is one that waiting will not mend.
  bool misfit = false;
  bool busy = false;
  /// The runner still has that task's operands and expected results.
  const RunnerTask* last_task = nullptr;
  Clock::time_point last_used;
};

}  // namespace

class RunnerPool::State {
 public:
  State(RunnerAccess access, Options options)
      : access_(std::move(access)), options_(std::move(options)) {
    connect_all();
    for (const Slot& slot : slots_) {
      if (slot.misfit && options_.all_must_fit) throw Error(slot.problem);
      if (slot.client) members.push_back({slot.endpoint, slot.client->info()});
    }
    if (members.empty()) throw Error(problems());
    std::erase_if(slots_, [](const Slot& slot) { return slot.misfit; });
    for (Slot& slot : slots_) {
      if (!slot.client) options_.on_notice(slot.problem + "; it will be used once it answers");
    }
    const int ours =
        static_cast<int>(std::ranges::count_if(members, shares_our_cores, &Member::info));
    concurrency = ours > 0 ? 2 * static_cast<int>(members.size()) - ours
                           : 2 * static_cast<int>(slots_.size());
    for (Slot& slot : slots_) watchers_.emplace_back([this, &slot] { watch(slot); });
  }

  ~State() {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    changed_.notify_all();
  }

  Measurement measure(const RunnerTask& task,
                      const std::function<Measurement(RunnerClient&)>& request) {
    // What one runner refuses, for want of memory perhaps, another may do.
    std::set<const Slot*> refusers;
    for (std::exception_ptr refusal;;) {
      Slot* slot = acquire(task, refusers);
      if (slot == nullptr) std::rethrow_exception(refusal);
      try {
        Measurement measured = request(*slot->client);
        measured.machine = slot->client->info().machine;
        release(*slot);
        return measured;
      } catch (const ConnectionError& error) {
        release(*slot, error.what());
        throw;
      } catch (...) {
        release(*slot);
        refusal = std::current_exception();
        refusers.insert(slot);
      }
    }
  }

  std::vector<Member> members;
  int concurrency = 0;

 private:
  [[nodiscard]] bool should_stop() const {
    return closing_ || (options_.stop != nullptr && *options_.stop);
  }

  [[nodiscard]] Slot connect(const Endpoint& endpoint) const {
    Slot slot{endpoint};
    try {
      RunnerClient client(endpoint, access_.token, access_.deadlines,
                          [this] { return should_stop(); });
      const std::string objection = options_.objection(client.info());
      slot.misfit = !objection.empty();
      if (slot.misfit) fail("runner {} on {}: {}", endpoint, client.info().machine, objection);
      slot.client = std::move(client);
    } catch (const Error& error) {
      slot.problem = error.what();
    }
    return slot;
  }

  void connect_all() {
    std::vector<Endpoint> addresses;
    for (const Endpoint& name : access_.endpoints) {
      for (const Endpoint& address : addresses_or_name(name)) {
        if (std::ranges::count(addresses, address) == 0) addresses.push_back(address);
      }
    }
    std::vector<std::future<Slot>> attempts;
    attempts.reserve(addresses.size());
    for (const Endpoint& address : addresses) {
      attempts.push_back(std::async(std::launch::async, &State::connect, this, address));
    }
    for (std::future<Slot>& attempt : attempts) slots_.push_back(attempt.get());
    if (should_stop()) throw Interrupted();
  }

  /// Connects to the slot's runner again whenever it is lost.
  void watch(Slot& slot) {
    const Endpoint endpoint = slot.endpoint;
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return closing_ || !slot.client; });
      if (changed_.wait_for(lock, 500ms, [&] { return closing_.load(); })) return;
      lock.unlock();
      Slot fresh = connect(endpoint);
      lock.lock();
      if (fresh.client) news_.push_back(fmt::format("runner {} is back", endpoint));
      if (fresh.misfit && !slot.misfit) news_.push_back(fresh.problem);
      slot = std::move(fresh);
      changed_.notify_all();
    }
  }

  /// Null if there are `refusers`, and no other runner is up.
  Slot* acquire(const RunnerTask& task, const std::set<const Slot*>& refusers) {
    const auto is_up = [&](const Slot& slot) { return slot.client && !refusers.contains(&slot); };
    std::unique_lock lock(mutex_);
    Clock::time_point last_alive = Clock::now();
    for (;; changed_.wait_for(lock, 100ms)) {
      if (should_stop()) throw Interrupted();
      Slot& best = *std::ranges::min_element(slots_, {}, [&](const Slot& slot) {
        return std::tuple(!is_up(slot), slot.busy, slot.last_task != &task, slot.last_used);
      });
      if (is_up(best) && !best.busy) {
        best.busy = true;
        best.last_task = &task;
        best.last_used = Clock::now();
        return &best;
      }
      if (!is_up(best) && !refusers.empty()) return nullptr;
      if (is_up(best)) last_alive = Clock::now();
      if (seconds_since(last_alive) > access_.deadlines.outage) {
        fail<Halt>("every runner is gone; what was measured is saved. {}", problems());
      }
    }
  }

  void release(Slot& slot, const std::string& loss = "") {
    std::unique_lock lock(mutex_);
    slot.busy = false;
    if (!loss.empty()) {
      slot.client.reset();
      slot.problem = loss;
      news_.push_back(loss + "; it will be used again when it returns");
    }
    changed_.notify_all();
    const std::vector<std::string> news = std::exchange(news_, {});
    lock.unlock();
    for (const std::string& notice : news) options_.on_notice(notice);
  }

  [[nodiscard]] std::string problems() const {
    std::string text;
    for (const Slot& slot : slots_) text += (text.empty() ? "" : "; ") + slot.problem;
    return text.empty() ? "no runner was named" : text;
  }

  RunnerAccess access_;
  Options options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> closing_ = false;
  std::vector<Slot> slots_;
  std::vector<std::string> news_;
  std::vector<std::jthread> watchers_;  // last, so that they end first
};

RunnerPool::RunnerPool(const RunnerAccess& access, Options options)
    : state_(std::make_unique<State>(access, std::move(options))) {}

RunnerPool::RunnerPool(const RunnerAccess& access) : RunnerPool(access, Options()) {}

RunnerPool::~RunnerPool() = default;

const std::vector<RunnerPool::Member>& RunnerPool::members() const { return state_->members; }

int RunnerPool::concurrency() const { return state_->concurrency; }

Measurement RunnerPool::measure(const RunnerTask& task, const RunnerProgram& candidate,
                                const RunnerProgram* control, Effort effort) {
  return state_->measure(
      task, [&](RunnerClient& client) { return client.measure(task, candidate, control, effort); });
}

}  // namespace hone
