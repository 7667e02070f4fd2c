#include "hone/runner/access.h"

#include <fstream>

#include "hone/core/descriptor.h"
#include "hone/core/fail.h"
#include "hone/core/parse_number.h"

namespace hone {

Endpoint parse_endpoint(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos) {
    std::string_view host = text.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    const auto port = parse_number<uint16_t>(text.substr(colon + 1));
    if (!host.empty() && port) return {std::string(host), *port};
  }
  fail<UsageError>("'{}' is not of the form HOST:PORT", text);
}

std::string to_string(const Endpoint& endpoint) {
  const bool is_ipv6 = endpoint.host.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_ipv6 ? "[" + endpoint.host + "]" : endpoint.host, endpoint.port);
}

std::string read_token(const std::filesystem::path& file) {
  constexpr size_t shortest = 16;
  constexpr size_t longest = 4096;
  constexpr const char* white_space = " \t\r\n";
  std::ifstream stream(file, std::ios::binary);
  std::string token(longest + 1, '\0');
  if (!stream || stream.read(token.data(), std::ssize(token)).bad()) {
    fail("cannot read the token file {}: {}", file.string(), errno_text());
  }
  token.resize(stream.gcount());
  const bool too_long = token.size() > longest;
  token.erase(token.find_last_not_of(white_space) + 1);
  token.erase(0, token.find_first_not_of(white_space));
  if (token.size() < shortest || too_long) {
    fail("the token in {} must have {} to {} characters; `openssl rand -hex 32` prints a good one",
         file.string(), shortest, longest);
  }
  return token;
}

}  // namespace hone
