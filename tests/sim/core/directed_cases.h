// Small programs with results worked out by hand. Together they must use every row of the table.
#pragma once

#include <string>
#include <vector>

namespace ipusim::testing {

/// `code` runs on one worker. States are lists of PLACE=VALUES, where a place is a register or an
/// address, and the values fill it and those after it: "m1=5,-7 a0=f:1.5,2 0x80000=h:1,2".
/// The prefix f: is for f32, and h: for f16, two to a word. What `after` leaves out is unchanged.
struct WorkerCase {
  std::string code;
  std::string before;
  std::string after;
};

std::vector<WorkerCase> integer_cases();
std::vector<WorkerCase> float_cases();

/// A whole program, and what TestTile::run says of it.
struct ProgramCase {
  std::string name;
  std::string source;
  std::string history;
  std::string target = "mk2";
};

std::vector<ProgramCase> timing_cases();
std::vector<ProgramCase> fault_cases();

}  // namespace ipusim::testing
