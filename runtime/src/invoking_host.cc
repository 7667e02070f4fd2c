#include "hone/runtime/invoking_host.h"

#include "hone/core/fail.h"

namespace hone {

// No exception may pass through generated code.
InvokingHost::InvokingHost() : KernelHost{} {
  invoke = [](KernelHost* host, const Routine* routine, void* const* addresses,
              const int64_t* numbers) {
    auto& self = *static_cast<InvokingHost*>(host);
    try {
      self.run(*routine, addresses, numbers);
      return KernelStatus::Done;
    } catch (const std::bad_alloc&) {
      self.failure_.clear();
      return KernelStatus::OutOfMemory;
    } catch (const std::exception& error) {
      self.failure_ = error.what();
      return KernelStatus::RoutineFailed;
    }
  };
}

void InvokingHost::run(const Routine& routine, void* const* addresses, const int64_t* numbers) {
  if (!routine.is_library()) fail("it needs a GPU");
  call_library(routine, addresses, numbers, nullptr);
}

void InvokingHost::call_library(const Routine& routine, void* const* addresses,
                                const int64_t* numbers, void* stream) {
  auto library = libraries_.find(std::string_view(routine.digest));
  if (library == libraries_.end()) {
    library =
        libraries_.try_emplace(routine.digest, std::string_view(routine.code, routine.code_bytes))
            .first;
  }
  const auto function = reinterpret_cast<LibraryFunction>(library->second.find(routine.symbol));
  if (function == nullptr) fail("its library does not export {}", routine.symbol);
  if (const char* reason = function(addresses, numbers, stream)) fail("{}", reason);
}

std::string InvokingHost::explain(KernelStatus status) const {
  switch (status) {
    case KernelStatus::Done: return "finished";
    case KernelStatus::OutOfMemory:
      return failure_.empty() ? "ran out of memory" : "ran out of memory: " + failure_;
    case KernelStatus::IndexOutOfRange: return "met an index that is out of range";
    case KernelStatus::RoutineFailed: return "failed: " + failure_;
  }
  return "returned an unknown status";
}

}  // namespace hone
