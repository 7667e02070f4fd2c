#pragma once
#include <string>
#include <vector>

namespace hone {

/// A library that only some machines have, such as a GPU's driver. It stays loaded for good.
class SystemLibrary {
 public:
  /// Loads the first of `files` that it can. Throws `Error`, starting with `missing`, if none.
  SystemLibrary(const std::vector<std::string>& files, const std::string& missing);

  /// Loads `file` from this library's folder, if it is there, so that the library finds it by name.
  void load_neighbour(const std::string& file) const;

  /// Null if it has no such function.
  [[nodiscard]] void* find(const char* symbol) const;
  /// Throws `Error` if it has no such function.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(require_symbol(symbol));
  }

 private:
  [[nodiscard]] void* require_symbol(const char* symbol) const;

  std::string file_;
  void* handle_ = nullptr;
};

}  // namespace hone
