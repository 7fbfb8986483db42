#include <malloc.h>

#include "cli/command_line.h"

int main(int argc, char** argv) {
#if defined(__GLIBC__)
  // Each op frees large lists that the next one needs again; by default they go back to the system.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
  return ipusim::run_command_line(argc, argv);
}
