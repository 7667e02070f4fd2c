#pragma once
#include <string>

#include "hone/target/names.h"

namespace hone {

/// LLVM's name for the machine's processor, or for the plainest of its architecture.
std::string processor_name(const Machine& machine);

}  // namespace hone
