#pragma once
#include "commands.h"

namespace hone {

/// Runs the command that the arguments name. Throws `UsageError` if they name none.
Report run_command_line(int argc, char** argv);

/// The object that --json prints when a command fails.
std::string error_json(const std::string& message);

}  // namespace hone
