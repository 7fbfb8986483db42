#include "isa/csr.h"

#include <span>

namespace ipusim {
namespace {

template <typename Value>
struct Named {
  Value value;
  std::string_view name;
};

constexpr Named<Csr> kCsrs[] = {
    {Csr::Wsr, "WSR"},
    {Csr::VertexBase, "VERTEX_BASE"},
    {Csr::WorkerBase, "WORKER_BASE"},
    {Csr::CountL, "COUNT_L"},
    {Csr::CountU, "COUNT_U"},
    {Csr::TileId, "TILE_ID"},
    {Csr::FpIctl, "FP_ICTL"},
    {Csr::CccsLoad, "CCCSLOAD"},
    {Csr::Cr, "CR"},
    {Csr::HostTransfer, "HOST_TRANSFER"},
    {Csr::LinkTransfer, "LINK_TRANSFER"},
    {Csr::FpCtl, "FP_CTL"},
    {Csr::FpSts, "FP_STS"},
    {Csr::FpClr, "FP_CLR"},
    {Csr::Tas, "TAS"},
    {Csr::Prng00, "PRNG_0_0"},
    {Csr::Prng01, "PRNG_0_1"},
    {Csr::Prng10, "PRNG_1_0"},
    {Csr::Prng11, "PRNG_1_1"},
    {Csr::PrngSeed, "PRNG_SEED"},
};

constexpr Named<Zone> kZones[] = {
    {Zone::Receive, "receive"}, {Zone::Local, "local"},       {Zone::Internal, "internal"},
    {Zone::Host, "host"},       {Zone::External, "external"},
};

template <typename Value>
std::string_view name_of(std::span<const Named<Value>> table, Value value) {
  for (const auto& entry : table) {
    if (entry.value == value) return entry.name;
  }
  return {};
}

template <typename Value>
std::optional<Value> value_of(std::span<const Named<Value>> table, std::string_view name) {
  for (const auto& entry : table) {
    if (entry.name == name) return entry.value;
  }
  return std::nullopt;
}

}  // namespace

std::string_view to_string(Csr csr) { return name_of<Csr>(kCsrs, csr); }
std::string_view to_string(Zone zone) { return name_of<Zone>(kZones, zone); }
std::optional<Csr> csr_named(std::string_view name) { return value_of<Csr>(kCsrs, name); }
std::optional<Zone> zone_named(std::string_view name) { return value_of<Zone>(kZones, name); }

}  // namespace ipusim
