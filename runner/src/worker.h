#pragma once

namespace hone {

/// The life of a worker process: it serves its supervisor's requests until either of them ends.
void serve_supervisor();

}  // namespace hone
