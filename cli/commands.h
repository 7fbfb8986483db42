// The commands, and their flags once parsed. Each throws Error on bad input.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/device.h"

namespace ipusim::cli {

enum class ExitStatus : uint8_t { Success = 0, Differs = 1, BadInput = 2, Faulted = 3, Bug = 4 };

struct CompileFlags {
  std::optional<std::string> target;
  std::optional<int64_t> tiles;
  std::optional<int> ipus;
  std::optional<std::string> precision;
  std::map<std::string, int64_t> dims;
  std::map<std::string, std::string> options;
  std::map<std::string, std::string> codelets;
};

struct InputFlags {
  std::vector<std::string> files;  ///< NAME=FILE
  std::optional<std::string> folder;
  bool random = false;
  uint64_t seed = 0;
};

/// What is left out depends on the output's type.
struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;
};

struct RunFlags {
  std::optional<std::string> output_folder;
  std::optional<std::string> expect_folder;
  Tolerance tolerance;
  std::optional<std::string> profile;
  std::optional<std::string> trace;
  std::optional<std::string> trace_tiles;
  std::optional<int> trace_instructions;
  std::optional<std::string> instruction_profile;
  bool check = false;
  std::optional<std::string> commands;  ///< the debugger's
  std::optional<std::string> entry_point;
  DeviceOptions device;
  int64_t max_cycles = 0;
};

struct Arguments {
  std::string source;       ///< the model, program, assembly or target that the command is about
  std::string destination;  ///< -o
  std::string other;        ///< the second profile of `diff`
  std::optional<std::string> report;
  CompileFlags compile;
  InputFlags inputs;
  RunFlags run;
  std::optional<int> tile;
};

ExitStatus run_command(const Arguments& arguments);
ExitStatus debug_command(const Arguments& arguments);
void compile_command(const Arguments& arguments);
void asm_command(const Arguments& arguments);
void disasm_command(const Arguments& arguments);
void targets_command(const Arguments& arguments);
void report_command(const Arguments& arguments);
void diff_command(const Arguments& arguments);

}  // namespace ipusim::cli
