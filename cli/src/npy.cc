#include "hone/cli/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>
#include <span>

#include "hone/core/arithmetic.h"
#include "hone/core/descriptor.h"
#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "hone/core/narrow_types.h"
#include "hone/core/scalar.h"

namespace hone {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
/// The magic, the version and the length, in format 1.
constexpr int64_t preamble = std::ssize(magic) + 4;
/// How the dictionary ends in Hone's own files. Readers refuse a key that they do not know, and
/// some refuse a comment, but all skip spaces.
constexpr std::string_view header_ending = "),       }";

struct Header {
  DType type = DType::F32;
  bool big_endian = false;
  bool column_major = false;
  std::vector<int64_t> shape;
};

/// Whether NumPy has `type` only with the package ml_dtypes.
bool is_extension(DType type) { return type == DType::BF16 || is_nibble(type); }

/// NumPy's name for a type, such as "<f4".
std::string description_of(DType type) {
  if (type == DType::BF16) return "bfloat16";
  if (is_nibble(type)) return is_unsigned(type) ? "uint4" : "int4";
  const char kind = type == DType::Bool ? 'b'
                    : is_float(type)    ? 'f'
                    : is_unsigned(type) ? 'u'
                                        : 'i';
  return fmt::format("{}{}{}", size_of(type) == 1 ? '|' : '<', kind, size_of(type));
}

DType parse_type(std::string_view description, std::optional<DType> expected) {
  const std::string_view code = description.substr(description.empty() ? 0 : 1);
  if (expected && is_extension(*expected) && code == fmt::format("V{}", size_of(*expected)))
    return *expected;
  for (size_t i = 0; i < type_infos.size(); ++i) {
    const auto type = static_cast<DType>(i);
    if (type == DType::Index || type == DType::Tuple) continue;
    const std::string known = description_of(type);
    if (is_extension(type) ? description == known : code == known.substr(1)) return type;
  }
  fail("its element type '{}' is not a boolean, an integer or a float", description);
}

/// The header, a Python dictionary, from the start of one key's value.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  const size_t start = dictionary.find_first_not_of(": ", colon);
  if (start == std::string_view::npos) fail("its header has no '{}'", key);
  return dictionary.substr(start);
}

std::vector<int64_t> parse_shape(std::string_view text) {
  const size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos) fail("its shape is malformed");
  const char* const end = text.data() + close;
  std::vector<int64_t> shape;
  for (const char* next = text.data() + 1; next < end;) {
    if (*next == ',' || *next == ' ' || *next == 'L') {  // Python 2 wrote 3 as 3L
      ++next;
      continue;
    }
    const auto parsed = std::from_chars(next, end, shape.emplace_back());
    if (parsed.ec != std::errc() || shape.back() < 0) fail("its shape is malformed");
    next = parsed.ptr;
  }
  return shape;
}

Header parse_header(std::string_view dictionary, std::optional<DType> expected) {
  const std::string_view quoted = value_of(dictionary, "descr");
  if (quoted.starts_with('[')) fail("its elements are structures");
  const std::string_view description = quoted.substr(1, quoted.find(quoted.front(), 1) - 1);
  return {parse_type(description, expected), description.starts_with('>'),
          value_of(dictionary, "fortran_order").starts_with("True"),
          parse_shape(value_of(dictionary, "shape"))};
}

/// Takes `count` bytes from the front of `rest`.
std::string_view take(std::string_view& rest, size_t count) {
  if (count > rest.size()) fail("it is truncated: {} bytes are missing", count - rest.size());
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

Header take_header(std::string_view& rest, std::optional<DType> expected) {
  if (!rest.starts_with(magic)) fail("it is not a .npy file");
  const int version = static_cast<unsigned char>(take(rest, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) fail("it has .npy format {}, and only 1 to 3 are known", version);
  const std::string_view length_bytes = take(rest, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return parse_header(take(rest, length), expected);
}

/// Where the `element`th in row-major order lies in column-major order.
int64_t column_major_position(int64_t element, const std::vector<int64_t>& shape) {
  int64_t position = 0;
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) {
    position = position * shape[axis] + element % shape[axis];
  }
  return position;
}

Array parse_npy(std::string_view rest, std::optional<DType> expected) {
  const Header header = take_header(rest, expected);
  const DType stored = is_nibble(header.type) ? DType::U8 : header.type;
  const auto data = std::as_bytes(std::span(take(rest, byte_size(stored, header.shape))));
  Array array{stored, header.shape, {data.begin(), data.end()}};

  const int64_t width = size_of(stored);
  for (int64_t i = 0; (header.column_major || header.big_endian) && i < array.size(); ++i) {
    const int64_t from = header.column_major ? column_major_position(i, array.shape) : i;
    const auto element = array.bytes.begin() + i * width;
    std::copy_n(data.begin() + from * width, width, element);
    if (header.big_endian) std::reverse(element, element + width);
  }
  if (is_nibble(header.type)) return {header.type, header.shape, pack_nibbles(array.bytes)};
  return array;
}

}  // namespace

Array read_npy(const std::filesystem::path& file, std::optional<DType> expected) {
  const std::string contents = read_whole_file(file);
  try {
    return parse_npy(contents, expected);
  } catch (const Error& error) {
    fail("cannot read {}: {}", file.string(), error.what());
  }
}

std::string npy_header(const Array& array) {
  constexpr int64_t alignment = 64;
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}{}",
                                 description_of(array.type), fmt::join(array.shape, ", "),
                                 array.shape.size() == 1 ? "," : "", header_ending);
  text.resize(round_up(preamble + std::ssize(text) + 1, alignment) - preamble, ' ');
  text.back() = '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

std::vector<std::byte> npy_elements(const Array& array) {
  if (!is_nibble(array.type)) return array.bytes;
  std::vector<std::byte> unpacked(array.size());
  unpack_nibbles(array.bytes.data(), unpacked);
  return unpacked;
}

bool is_npy_by_hone(const std::filesystem::path& file) {
  constexpr size_t longest_header = 4096;
  const std::string start = read_start_of_file(file, longest_header);
  const size_t end = start.find('}', preamble);
  return start.starts_with(magic) && end != std::string::npos &&
         std::string_view(start).substr(0, end + 1).ends_with(header_ending);
}

}  // namespace hone
