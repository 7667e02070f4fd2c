#pragma once
#include "connection.h"

namespace hone {

/// Serves every client that knows the listener's token, until the process is ended.
[[noreturn]] void serve_clients(Listener& listener);

}  // namespace hone
