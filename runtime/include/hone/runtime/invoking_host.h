#pragma once
#include <map>
#include <string>

#include "hone/runtime/kernel_abi.h"
#include "hone/runtime/shared_library.h"

namespace hone {

/// The part of a `KernelHost` that runs routines.
class InvokingHost : public KernelHost {
 public:
  InvokingHost(const InvokingHost&) = delete;
  InvokingHost& operator=(const InvokingHost&) = delete;
  virtual ~InvokingHost() = default;

  /// "ran out of memory", ...: what a kernel did, to follow its name in a message.
  [[nodiscard]] std::string explain(KernelStatus status) const;

 protected:
  InvokingHost();

  /// Both throw `Error`.
  virtual void run(const Routine& routine, void* const* addresses, const int64_t* numbers);
  void call_library(const Routine& routine, void* const* addresses, const int64_t* numbers,
                    void* stream);

  /// Why a routine failed, or why scratch memory was refused.
  std::string failure_;

 private:
  std::map<std::string, SharedLibrary, std::less<>> libraries_;  // by digest
};

}  // namespace hone
