#pragma once
// NumPy's .npy files.
#include <filesystem>
#include <string>

#include "hone/array.h"

namespace hone {

/// Reads formats 1 to 3, in either order and either endianness. Throws `Error`, naming the file.
Array read_npy(const std::filesystem::path& file);

/// What comes before the array's bytes in its file.
std::string npy_header(const Array& array);

/// Whether `file` starts with such a header, and not with one of NumPy's or another program's.
/// Throws `Error` if it cannot be read.
bool is_npy_by_hone(const std::filesystem::path& file);

}  // namespace hone
