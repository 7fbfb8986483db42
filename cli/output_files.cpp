#include "cli/output_files.h"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "cli/terminal.h"
#include "support/error.h"
#include "support/files.h"
#include "support/paths.h"

namespace ipusim::cli {

void check_output_files(const std::string& source, std::span<const std::string> outputs) {
  OverwriteGuard::note_input(source);
  std::set<std::filesystem::path> written;
  for (const std::string& output : outputs) {
    check_writable_file(output);
    if (descriptor_named(output) == STDOUT_FILENO) print_results_to_stderr();
    if (is_stream(output)) continue;
    if (!written.insert(destination_of(output)).second) {
      fail("two results would both be written to '{}'", output);
    }
  }
}

}  // namespace ipusim::cli
