#include "cli/output_files.h"

#include <unistd.h>

#include "cli/terminal.h"
#include "support/files.h"
#include "support/paths.h"

namespace ipusim::cli {

void check_output_files(const std::string& source, std::span<const std::string> outputs) {
  OverwriteGuard::note_input(source);
  for (const std::string& output : outputs) {
    check_writable_file(output);
    if (descriptor_named(output) == STDOUT_FILENO) print_results_to_stderr();
  }
  check_apart(outputs);
}

}  // namespace ipusim::cli
