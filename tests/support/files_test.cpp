#include "support/files.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <regex>

#include "support/host_memory.h"
#include "support/log.h"
#include "tests/catch.h"

namespace ipusim {
namespace {

namespace fs = std::filesystem;

struct ScratchFolder {
  ScratchFolder() { fs::create_directories(path); }
  ~ScratchFolder() { fs::remove_all(path); }

  fs::path path = fs::temp_directory_path() / ("ipusim-files-" + std::to_string(getpid()));
};

TEST_CASE_METHOD(ScratchFolder, "writing makes folders, keeps links and leaves nothing else") {
  write_text_file(path / "a/b/file", "old");
  fs::create_symlink(path / "a/b/file", path / "link");
  write_text_file(path / "link", "new");
  CHECK(fs::is_symlink(path / "link"));
  CHECK(read_text_file(path / "a/b/file") == "new");
  CHECK(std::distance(fs::directory_iterator(path / "a/b"), {}) == 1);
}

TEST_CASE_METHOD(ScratchFolder, "paths are checked without being made") {
  check_writable_file(path / "a/b/file");
  check_writable_folder(path / "a");
  CHECK(fs::is_empty(path));
  write_text_file(path / "file", "");
  CHECK_THROWS_WITH(check_writable_file(path), contains("Is a directory"));
  CHECK_THROWS_WITH(check_writable_file(path / "file/below"), contains("Not a directory"));
  CHECK_THROWS_WITH(check_writable_folder(path / "file"), contains("Not a directory"));
  CHECK_THROWS_WITH(read_file(path / "absent"), contains("absent': No such file"));
  CHECK_THROWS_WITH(read_file(path), contains("Is a directory"));
}

TEST_CASE_METHOD(ScratchFolder, "a control group's memory is the least limit on its path") {
  write_text_file(path / "jobs/memory.max", "3000\n");
  write_text_file(path / "jobs/mine/memory.max", "max\n");
  write_text_file(path / "jobs/small/memory.max", "1000\n");
  write_text_file(path / "memory/memory.limit_in_bytes", "2000\n");
  const auto limit = [&](std::string_view groups) {
    write_text_file(path / "list", groups);
    return control_group_limit(path / "list", path);
  };
  CHECK(limit("0::/jobs/mine\n") == 3000);
  CHECK(limit("0::/jobs/small\n") == 1000);
  CHECK(limit("5:cpu:/jobs/small\n4:memory:/seen/from/outside\n0::/\n") == 2000);
  CHECK(limit("0::/\n") == INT64_MAX);
  CHECK(control_group_limit(path / "absent", path) == INT64_MAX);
}

TEST_CASE_METHOD(ScratchFolder, "logs have Poplibs' prefix, and follow the environment") {
  setenv("POPLIBS_LOG_DEST", (path / "log").c_str(), 1);
  setenv("POPLIBS_LOG_LEVEL", "WARN", 1);
  setenv("POPLIBS_POPLIN_LOG_LEVEL", "DEBUG", 1);
  configure_logging();
  log(LogModule::Poplin, LogLevel::Debug, "first {}\n  second");
  log(LogModule::Poplin, LogLevel::Trace, "hidden");
  log(LogModule::Popops, LogLevel::Info, "hidden");
  const std::regex expected(
      R"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z PL:POPLIN    \d+\.\d+ D: first \{\}\n  second\n)");
  CHECK(std::regex_match(read_text_file(path / "log"), expected));

  setenv("POPLIBS_LOG_LEVEL", "LOUD", 1);
  CHECK_THROWS_WITH(configure_logging(), contains("POPLIBS_LOG_LEVEL is 'LOUD'"));
  for (const char* name : {"POPLIBS_LOG_DEST", "POPLIBS_LOG_LEVEL", "POPLIBS_POPLIN_LOG_LEVEL"}) {
    unsetenv(name);
  }
  configure_logging();
  CHECK_FALSE(log_enabled(LogModule::Poplin, LogLevel::Err));
}

}  // namespace
}  // namespace ipusim
