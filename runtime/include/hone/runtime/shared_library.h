#pragma once
#include <string>
#include <string_view>

#include "hone/runtime/descriptor.h"
#include "hone/runtime/kernel_abi.h"

namespace hone {

/// A private copy of a shared library, loaded from memory. It may call libm without linking it.
class SharedLibrary {
 public:
  /// Throws Error if `image` is damaged, is for another architecture, or does not load.
  explicit SharedLibrary(std::string_view image);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  ~SharedLibrary();

  /// Null if there is no such symbol.
  [[nodiscard]] void* find(const std::string& symbol) const;
  /// Throws Error if there is no such symbol.
  [[nodiscard]] KernelFunction kernel(const std::string& symbol) const;

 private:
  Descriptor file_;
  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace hone
