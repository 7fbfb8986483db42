#pragma once

namespace ipusim {

/// The `ipusim` command, which docs/cli.md describes. Returns its exit status.
int run_command_line(int argc, char** argv);

}  // namespace ipusim
