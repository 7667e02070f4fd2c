#pragma once
// NumPy's .npy files.
#include <filesystem>
#include <optional>
#include <string>

#include "hone/array.h"

namespace hone {

/// Reads formats 1 to 3, in either order and either endianness. Throws `Error`, naming the file.
/// NumPy saves bfloat16 and 4-bit elements as bytes of no type, which are taken as `expected`.
Array read_npy(const std::filesystem::path& file, std::optional<DType> expected = {});

/// The two parts of the array's file.
std::string npy_header(const Array& array);
std::vector<std::byte> npy_elements(const Array& array);

/// Whether `file` starts with such a header, and not with one of NumPy's or another program's.
/// Throws `Error` if it cannot be read.
bool is_npy_by_hone(const std::filesystem::path& file);

}  // namespace hone
