#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "hone/core/descriptor.h"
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

/// The string that a library exports as `symbol`, read without loading it, so whatever its
/// architecture. Throws Error if `image` is damaged.
std::optional<std::string_view> exported_text(std::string_view image, std::string_view symbol);

}  // namespace hone
