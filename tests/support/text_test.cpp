#include "support/text.h"

#include "tests/catch.h"

namespace ipusim {
namespace {

using namespace std::string_view_literals;

TEST_CASE("numbers are grouped in threes") {
  CHECK(with_commas(999) == "999");
  CHECK(with_commas(-100000) == "-100,000");
  CHECK(counted(1, "tile") == "1 tile");
  CHECK(counted(1472, "tile") == "1,472 tiles");
}

TEST_CASE("text is read however an editor saved it") {
  CHECK(normalize_text("\xEF\xBB\xBFx\r\ny\rz\xC2\xA0!\n") == "x\ny\nz !\n");
  CHECK(normalize_text("\xFF\xFEx\0\xE9\0\xAC\x20\x3D\xD8\x00\xDE\r\0\n\0"sv) == "xé€😀\n");
  CHECK(normalize_text("\xFE\xFF\0x\x20\xAC"sv) == "x€");
}

}  // namespace
}  // namespace ipusim
