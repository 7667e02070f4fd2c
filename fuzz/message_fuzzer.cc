// Any bytes must give an `Error`, or a message that is encoded as those very bytes.
#include "hone/core/fail.h"
#include "wire.h"

namespace {

template <class Message>
void try_as(std::string_view bytes) {
  try {
    const auto message = hone::decode<Message>(bytes);
    hone::ensure(hone::encode(message) == bytes, "a message changed on its way");
    if constexpr (std::is_same_v<Message, hone::Request>) hone::validate(message);
  } catch (const hone::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try_as<hone::RunnerInfo>({data, size});
  try_as<hone::Request>({data, size});
  try_as<hone::Reply>({data, size});
  try_as<hone::WorkerNote>({data, size});
  return 0;
}
