#pragma once
#include <string>

#include "hone/target.h"

namespace llvm {
class Target;
}

namespace hone {

std::string triple_of(Architecture architecture);
/// LLVM's back end for `architecture`, initialised on first use.
const llvm::Target& back_end(Architecture architecture);

}  // namespace hone
