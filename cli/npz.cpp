#include "cli/npz.h"

#include <zip.h>

#include <algorithm>
#include <utility>

#include "support/error.h"
#include "support/host_memory.h"
#include "support/npy.h"
#include "support/text.h"

namespace ipusim::cli {
namespace {

constexpr uint64_t kWidestElement = 8;
/// Room for a header, and for a small mistake in the shape, which gets a better message later.
constexpr uint64_t kSpareBytes = 1 << 20;

zip_t* open_archive(std::span<const std::byte> file, const std::string& source) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* bytes = zip_source_buffer_create(file.data(), file.size(), /*freep=*/0, &error);
  zip_t* archive = bytes != nullptr ? zip_open_from_source(bytes, ZIP_RDONLY, &error) : nullptr;
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive != nullptr) return archive;
  zip_source_free(bytes);
  fail("cannot read '{}': the archive is damaged or cut short ({})", source, reason);
}

}  // namespace

bool is_zip_file(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  return text.starts_with("PK\3\4") || text.starts_with("PK\5\6");  // the second is empty
}

NpzArchive::NpzArchive(std::vector<std::byte> file, std::string source)
    : file_(std::move(file)),
      source_(std::move(source)),
      archive_(open_archive(file_, source_), zip_discard) {
  for (int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    const char* name = zip_get_name(archive_.get(), i, ZIP_FL_ENC_GUESS);
    members_.emplace_back(name != nullptr ? name : "");
  }
}

HostTensor NpzArchive::read(const std::string& member, std::optional<int64_t> elements) const {
  // Of two members with one name, NumPy takes the later.
  const auto found = std::find(members_.rbegin(), members_.rend(), member);
  ensure(found != members_.rend(), "only an archive's own members are read");
  std::vector<std::byte> npy;
  try {
    npy = unpack(members_.rend() - found - 1, elements);
  } catch (const Error& error) {
    fail("cannot read '{}': {}", place_of(member), error.what());
  }
  return parse_npy(std::move(npy), place_of(member));
}

std::string NpzArchive::place_of(const std::string& member) const {
  return source_ + ':' + printable(member);
}

std::vector<std::byte> NpzArchive::unpack(uint64_t index, std::optional<int64_t> elements) const {
  zip_stat_t entry;
  if (zip_stat_index(archive_.get(), index, 0, &entry) != 0) {
    fail("{}", zip_strerror(archive_.get()));
  }
  if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE) {
    fail("it is neither stored nor deflated; save it with numpy.savez or numpy.savez_compressed");
  }
  if (elements && entry.size > kSpareBytes &&
      std::cmp_greater((entry.size - kSpareBytes) / kWidestElement, *elements)) {
    fail("it unpacks to {} bytes, but the tensor has only {}", entry.size,
         counted(*elements, "element"));
  }
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream(
      zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  if (!stream) fail("{}", zip_strerror(archive_.get()));

  // The stated size is only a claim, so the buffer grows with what arrives. The last read, into
  // the spare byte, checks the CRC.
  std::vector<std::byte> bytes;
  uint64_t filled = 0;
  while (filled <= entry.size) {
    if (filled == bytes.size()) {
      if (filled > 0 && std::cmp_greater(entry.size, host_memory_bytes() / 2)) {
        fail("it unpacks to {} bytes, over half of this computer's {} MiB of memory", entry.size,
             with_commas(host_memory_bytes() >> 20));
      }
      const uint64_t size = std::min(entry.size, std::max(2 * filled, kSpareBytes)) + 1;
      bytes.reserve(size);
      bytes.resize(size);
    }
    const int64_t count = zip_fread(stream.get(), bytes.data() + filled, bytes.size() - filled);
    if (count < 0) fail("it is damaged ({})", zip_file_strerror(stream.get()));
    if (count == 0) break;
    filled += count;
  }
  if (filled != entry.size) fail("it is damaged: it does not unpack to {} bytes", entry.size);
  bytes.resize(filled);
  return bytes;
}

}  // namespace ipusim::cli
