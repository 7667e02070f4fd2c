#include "connection.h"

#include <fcntl.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <optional>

#include "hone/core/clock.h"
#include "wire.h"

namespace hone {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

/// Moving this much counts as progress.
constexpr size_t piece_bytes = size_t{256} << 10;

using Key = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

Key key_of(std::string_view token) {
  Key key{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), key.data());
  return key;
}

/// Where a TLS session keeps the address of its Key.
int key_slot() {
  static const int slot = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return slot;
}

unsigned server_key(SSL* session, const char* /*identity*/, unsigned char* out, unsigned room) {
  const auto& key = *static_cast<const Key*>(SSL_get_ex_data(session, key_slot()));
  if (room < key.size()) return 0;
  std::ranges::copy(key, out);
  return key.size();
}

unsigned client_key(SSL* session, const char* /*hint*/, char* identity, unsigned identity_room,
                    unsigned char* out, unsigned room) {
  std::snprintf(identity, identity_room, "hone");
  return server_key(session, identity, out, room);
}

asio::ssl::context tls_settings() {
  asio::ssl::context context(asio::ssl::context::tlsv13);
  SSL_CTX* native = context.native_handle();
  SSL_CTX_set_ciphersuites(native, "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_num_tickets(native, 0);
  SSL_CTX_set_psk_client_callback(native, client_key);
  SSL_CTX_set_psk_server_callback(native, server_key);
  return context;
}

tcp::resolver::results_type resolve(asio::io_context& io, const Endpoint& endpoint) {
  error_code error;
  auto addresses = tcp::resolver(io).resolve(endpoint.host, std::to_string(endpoint.port),
                                             tcp::resolver::numeric_service, error);
  if (error) fail<ConnectionError>("cannot resolve '{}': {}", endpoint.host, error.message());
  return addresses;
}

void close_on_exec(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

/// The one completion handler, so that each of Asio's operations is instantiated once.
struct Completion {
  std::optional<error_code>* result;
  void operator()(const error_code& error, size_t /*bytes*/ = 0) const { *result = error; }
};

}  // namespace

class Connection::State {
 public:
  explicit State(std::string_view token, std::function<bool()> should_stop = {})
      : key_(key_of(token)), should_stop_(std::move(should_stop)) {
    SSL_set_ex_data(stream_.native_handle(), key_slot(), &key_);
  }

  tcp::socket& socket() { return stream_.next_layer(); }

  void connect(const Endpoint& endpoint, Clock::time_point deadline) {
    // No authority is trusted, so a server that offers a certificate in place of the key is
    // refused.
    stream_.set_verify_mode(asio::ssl::verify_peer);
    error_code error = asio::error::host_not_found;
    for (const auto& address : resolve(io_, endpoint)) {
      close();
      socket().async_connect(address.endpoint(), completion());
      error = wait(deadline);
      if (!error) return;
    }
    fail<ConnectionError>("cannot connect: {}", error.message());
  }

  void handshake(asio::ssl::stream_base::handshake_type side, Clock::time_point deadline) {
    close_on_exec(socket().native_handle());
    error_code ignored;
    socket().set_option(tcp::no_delay(true), ignored);
    stream_.async_handshake(side, completion());
    if (const error_code error = wait(deadline)) {
      fail<ConnectionError>("the handshake failed ({}); do both sides have the same token?",
                            error.message());
    }
  }

  void write(std::string_view bytes, Clock::time_point deadline) {
    asio::async_write(stream_, asio::buffer(bytes.data(), bytes.size()), completion());
    finish_transfer(deadline);
  }

  void read(void* bytes, size_t count, Clock::time_point deadline) {
    asio::async_read(stream_, asio::buffer(bytes, count), completion());
    finish_transfer(deadline);
  }

 private:
  Completion completion() {
    result_.reset();
    return {&result_};
  }

  error_code wait(Clock::time_point deadline) {
    constexpr double stop_poll_seconds = 0.1;
    bool stopped = false;
    io_.restart();
    while (!result_ && !stopped && Clock::now() < deadline) {
      io_.run_until(should_stop_ ? std::min(deadline, deadline_in(stop_poll_seconds)) : deadline);
      stopped = should_stop_ && should_stop_();
    }
    // This process may have been stopped past the deadline, with the answer waiting.
    io_.poll();
    if (result_) return *result_;
    close();
    io_.run();
    if (stopped) throw Interrupted();
    fail<ConnectionTimeout>("no answer before the deadline");
  }

  void finish_transfer(Clock::time_point deadline) {
    const error_code error = wait(deadline);
    if (error == asio::ssl::error::stream_truncated || error == asio::error::eof) {
      fail<ConnectionError>("the connection was closed");
    }
    if (error) fail<ConnectionError>("the connection was lost: {}", error.message());
  }

  void close() {
    error_code ignored;
    socket().close(ignored);
  }

  Key key_;
  std::function<bool()> should_stop_;
  std::optional<error_code> result_;
  asio::io_context io_;
  asio::ssl::context settings_ = tls_settings();
  asio::ssl::stream<tcp::socket> stream_{io_, settings_};
};

std::vector<Endpoint> addresses_of(const Endpoint& endpoint) {
  asio::io_context io;
  std::vector<Endpoint> addresses;
  for (const auto& entry : resolve(io, endpoint)) {
    addresses.push_back({entry.endpoint().address().to_string(), endpoint.port});
  }
  return addresses;
}

Connection::Connection(const Endpoint& endpoint, std::string_view token, double seconds,
                       std::function<bool()> should_stop)
    : state_(std::make_unique<State>(token, std::move(should_stop))) {
  const Clock::time_point deadline = deadline_in(seconds);
  state_->connect(endpoint, deadline);
  state_->handshake(asio::ssl::stream_base::client, deadline);
}

Connection::Connection(std::unique_ptr<State> state) : state_(std::move(state)) {}
Connection::Connection(Connection&&) noexcept = default;
Connection& Connection::operator=(Connection&&) noexcept = default;
Connection::~Connection() = default;

void Connection::authenticate_client(double seconds) {
  state_->handshake(asio::ssl::stream_base::server, deadline_in(seconds));
}

void Connection::send(std::string_view message, double seconds) {
  const auto size = static_cast<uint32_t>(message.size());
  std::string frame(reinterpret_cast<const char*>(&size), sizeof size);
  frame += message;
  for (size_t sent = 0; sent < frame.size(); sent += piece_bytes) {
    state_->write(std::string_view(frame).substr(sent, piece_bytes), deadline_in(seconds));
  }
}

std::string Connection::receive(double seconds, uint32_t most_bytes) {
  uint32_t size = 0;
  state_->read(&size, sizeof size, deadline_in(seconds));
  if (size > most_bytes) {
    fail<ConnectionError>("a message of {} bytes exceeds the limit of {}", size, most_bytes);
  }
  std::string message;
  for (size_t got = 0; got < size; got = message.size()) {
    message.resize(std::min<size_t>(size, got + piece_bytes));
    state_->read(&message[got], message.size() - got, deadline_in(seconds));
  }
  return message;
}

struct Listener::State {
  std::string token;
  asio::io_context io;
  tcp::acceptor acceptor{io};
};

Listener::Listener(const Endpoint& endpoint, std::string token)
    : state_(std::make_unique<State>()) {
  state_->token = std::move(token);
  try {
    state_->acceptor = {state_->io, resolve(state_->io, endpoint).begin()->endpoint()};
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on {}: {}", endpoint, error.code().message());
  }
  close_on_exec(state_->acceptor.native_handle());
}

Listener::~Listener() = default;

Endpoint Listener::endpoint() const {
  const tcp::endpoint bound = state_->acceptor.local_endpoint();
  return {bound.address().to_string(), bound.port()};
}

Connection Listener::accept() {
  auto connection = std::make_unique<Connection::State>(state_->token);
  error_code error;
  state_->acceptor.accept(connection->socket(), error);
  if (error) fail<ConnectionError>("cannot accept a connection: {}", error.message());
  return Connection(std::move(connection));
}

}  // namespace hone
