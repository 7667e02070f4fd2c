#include "wire.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "hone/core/fail.h"
#include "hone/core/host.h"
#include "hone/runtime/thread_pool.h"

namespace hone {
namespace {

static_assert(std::endian::native == std::endian::little);

auto fields(RunnerInfo& m) {
  return std::tie(m.architecture, m.features, m.cores, m.machine, m.processor, m.device,
                  m.capability, m.identity, m.allowed_cores, m.longest_message, m.group_threads,
                  m.local_bytes, m.driver_version);
}
auto fields(OperandSpec& m) {
  return std::tie(m.type, m.elements, m.low, m.high, m.cold, m.by_value, m.filling);
}
auto fields(ResultSpec& m) { return std::tie(m.type, m.elements); }
auto fields(RunnerCase& m) {
  return std::tie(m.symbols, m.operands, m.results, m.timed, m.spot_checked, m.share);
}
auto fields(Tolerance& m) { return std::tie(m.relative, m.rms_share, m.flip_share); }
auto fields(RunnerTask& m) {
  return std::tie(m.reference, m.threads, m.tolerance, m.seed, m.cases, m.spot_checks, m.spots,
                  m.probes);
}
auto fields(RunnerProgram& m) {
  return std::tie(m.library, m.prepared_bytes, m.prepare_only_operands, m.main_launch);
}
auto fields(Request& m) {
  return std::tie(m.task, m.candidate, m.control, m.effort, m.kernel_deadline,
                  m.reference_deadline);
}
auto fields(Measurement& m) {
  return std::tie(m.status, m.detail, m.seconds, m.control_seconds, m.ratio, m.runs,
                  m.control_status, m.waiting);
}
auto fields(Reply& m) { return std::tie(m.error, m.measurement); }
auto fields(WorkerNote& m) { return std::tie(m.kind, m.key, m.data); }

// The greatest value of each type that travels as one byte.
constexpr bool last(bool /*type*/) { return true; }
constexpr auto last(Architecture /*type*/) { return Architecture::AArch64; }
constexpr auto last(DeviceKind /*type*/) { return DeviceKind::OpenCl; }
constexpr auto last(DType /*type*/) { return DType::U4; }
constexpr auto last(Filling /*type*/) { return Filling::NaN; }
constexpr auto last(Effort /*type*/) { return Effort::Confirm; }
constexpr auto last(Measurement::Status /*type*/) { return Measurement::Status::ControlFailed; }
constexpr auto last(WorkerNote::Kind /*type*/) { return WorkerNote::Kind::Finished; }

class Writer {
 public:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      std::apply([this](const auto&... field) { (this->put(field), ...); },
                 fields(const_cast<T&>(value)));
    }
  }
  void put(const std::string& text) {
    put<uint64_t>(text.size());
    bytes_ += text;
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put<uint64_t>(items.size());
    for (const T& item : items) put(item);
  }
  template <class T>
  void put(const std::optional<T>& item) {
    put(item.has_value());
    if (item) put(*item);
  }

  std::string finish() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }
  [[nodiscard]] bool finished() const { return rest_.empty(); }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
      const auto code = next<uint8_t>();
      if (code > static_cast<uint8_t>(last(T{}))) fail("a message has the unknown code {}", code);
      value = static_cast<T>(code);
    } else if constexpr (std::is_scalar_v<T>) {
      take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    } else {
      std::apply([this](auto&... field) { (this->get(field), ...); }, fields(value));
    }
  }
  void get(std::string& text) { text = take(next<uint64_t>()); }
  template <class T>
  void get(std::vector<T>& items) {
    for (auto count = next<uint64_t>(); count > 0; --count) items.push_back(next<T>());
  }
  template <class T>
  void get(std::optional<T>& item) {
    if (next<bool>()) item = next<T>();
  }

  std::string_view take(size_t count) {
    if (count > rest_.size()) fail("a message is truncated");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest_;
};

void validate_size(int64_t count) {
  constexpr int64_t limit = int64_t{1} << 36;
  if (count < 0 || count > limit) fail("a buffer cannot have the size {}", count);
}

void validate(const RunnerCase& spec) {
  for (const OperandSpec& operand : spec.operands) {
    validate_size(operand.elements);
    if (!std::isfinite(operand.high - operand.low) || operand.low > operand.high) {
      fail("an operand cannot be filled from the range [{}, {}]", operand.low, operand.high);
    }
  }
  for (const ResultSpec& result : spec.results) validate_size(result.elements);
  if (!(spec.share > 0) || spec.share > 1) fail("a case cannot run a share of {}", spec.share);
}

void validate(const RunnerProgram& program, const RunnerTask& task) {
  for (const int64_t bytes : program.prepared_bytes) validate_size(bytes);
  for (const int operand : program.prepare_only_operands) {
    for (const RunnerCase& spec : task.cases) {
      if (operand < 0 || operand >= std::ssize(spec.operands)) {
        fail("the task has no operand {}", operand);
      }
    }
  }
}

}  // namespace

template <class Message>
std::string encode(const Message& message) {
  Writer writer;
  writer.put(protocol_version);
  writer.put(message);
  return writer.finish();
}

template <class Message>
Message decode(std::string_view bytes) {
  Reader reader(bytes);
  if (const auto version = reader.next<uint32_t>(); version != protocol_version) {
    fail("version {} of the runner protocol met version {}; use one release on both sides", version,
         protocol_version);
  }
  auto message = reader.next<Message>();
  if (!reader.finished()) fail("a message has bytes left over");
  return message;
}

template std::string encode(const RunnerInfo&);
template std::string encode(const RunnerTask&);
template std::string encode(const Request&);
template std::string encode(const Reply&);
template std::string encode(const WorkerNote&);
template RunnerInfo decode(std::string_view);
template Request decode(std::string_view);
template Reply decode(std::string_view);
template WorkerNote decode(std::string_view);

void validate(const Request& request) {
  constexpr double longest_deadline = 86400;
  const RunnerTask& task = request.task;
  if (task.cases.empty()) fail("a task needs at least one case");
  if (task.threads < 1 || task.threads > ThreadPool::max_threads) {
    fail("a task cannot run on {} threads", task.threads);
  }
  for (const double tolerance :
       {task.tolerance.relative, task.tolerance.rms_share, task.tolerance.flip_share}) {
    if (!std::isfinite(tolerance) || tolerance < 0) fail("a tolerance cannot be {}", tolerance);
  }
  for (const double deadline : {request.kernel_deadline, request.reference_deadline}) {
    if (std::isnan(deadline) || deadline < 1e-3 || deadline > longest_deadline) {
      fail("a deadline must be from a millisecond to a day, not {} s", deadline);
    }
  }
  for (const RunnerCase& spec : task.cases) validate(spec);
  for (const RunnerCase& spec : task.probes) validate(spec);
  validate_size(task.spots);
  validate(request.candidate, task);
  if (request.control) validate(*request.control, task);
}

std::string spot_function(size_t position) { return fmt::format("spots_{}", position); }

std::string_view to_string(Measurement::Status status) {
  switch (status) {
    case Measurement::Status::Ok: return "ok";
    case Measurement::Status::Wrong: return "wrong";
    case Measurement::Status::Crashed: return "crashed";
    case Measurement::Status::TimedOut: return "timed out";
    case Measurement::Status::Failed: return "failed";
    case Measurement::Status::ControlFailed: break;
  }
  return "rival failed";
}

}  // namespace hone
