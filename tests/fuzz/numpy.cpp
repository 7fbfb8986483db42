// .npy and .npz files.
#include "cli/npz.h"
#include "support/npy.h"
#include "tests/fuzz/fuzz.h"

namespace ipusim::testing {
namespace {

void use(const HostTensor& tensor) {
  ensure(std::ssize(tensor.bytes) == element_count(tensor.type.shape) * size_of(tensor.type.dtype),
         "a tensor has the bytes that its type needs");
  to_device_storage(tensor, "the tensor");
}

void read_every_member(std::vector<std::byte> file) {
  const cli::NpzArchive archive(std::move(file), "the archive");
  for (const std::string& member : archive.members()) {
    is_accepted([&] { use(archive.read(member, 8)); });
    is_accepted([&] { use(archive.read(member, std::nullopt)); });
  }
}

}  // namespace
}  // namespace ipusim::testing

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ipusim;
  using namespace ipusim::testing;
  std::vector<std::byte> file = bytes_of(data, size);
  if (cli::is_zip_file(file)) {
    is_accepted([&] { read_every_member(std::move(file)); });
  } else {
    is_accepted([&] { use(parse_npy(std::move(file), "the file")); });
  }
  return 0;
}
