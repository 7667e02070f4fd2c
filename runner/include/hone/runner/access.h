#pragma once
// Where a runner is, and the secret that opens it.
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "hone/core/printable.h"

namespace hone {

struct Endpoint {
  std::string host = "127.0.0.1";
  uint16_t port = 0;
  bool operator==(const Endpoint&) const = default;
};

/// Reads "HOST:PORT" or "[IPV6]:PORT". Throws UsageError.
Endpoint parse_endpoint(std::string_view text);
std::string to_string(const Endpoint& endpoint);

template <>
inline constexpr bool printable<Endpoint> = true;

/// The file's text without the white space around it. Throws Error if unreadable or too short.
std::string read_token(const std::filesystem::path& file);

}  // namespace hone
