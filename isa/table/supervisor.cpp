// Instructions that only the supervisor has: launches, syncs, weight loads and exchange.
#include "isa/exchange_limits.h"
#include "isa/table/table_builder.h"

namespace ipusim::table {
namespace {

using OperandKind::Main;

void add_launches(TableBuilder& table) {
  const OperandSpec entry = in(Main, "entry");
  const OperandSpec state = in(Main, "state");
  table.add("run", 0xC00, {entry, state, unsigned_immediate("offset", 16)},
            "Starts one worker with m13 = state + 4 * offset.", [](Context& c, Operands o) {
              c.supervisor->launch_one(c.m.get(o[0]), c.m.get(o[1]) + 4 * o[2]);
            });
  table.add("runall", 0xC10, {entry, state, unsigned_immediate("stride", 16)},
            "Starts every worker n with m13 = state + 4 * n * stride.", [](Context& c, Operands o) {
              c.supervisor->launch_all(c.m.get(o[0]), c.m.get(o[1]), 4 * o[2]);
            });
  table.add("sync", 0xC20, {in(OperandKind::Zone, "zone")},
            "Waits for the tile's workers, then for the zone.",
            [](Context& c, Operands o) { c.supervisor->sync(static_cast<Zone>(o[0])); },
            {.waits_for_workers = true});
}

template <uint32_t Bytes>
MemoryAccesses weight_access(const Context& c, Operands o) {
  return {{.address = c.supervisor->read_csr(Csr::CccsLoad),
           .bytes = Bytes,
           .place = MemoryAccess::Place::Weights,
           .first = 2 * o[0]}};
}

template <uint32_t Bytes>
constexpr RowTraits kLoads{.memory = MemoryUse::Load, .effects = {weight_access<Bytes>}};

void add_weight_loads(TableBuilder& table) {
  table.add(
      "ld64putcs", 0xC21, {unsigned_immediate("word", 8)},
      "Loads CWEI[word] from CCCSLOAD, which advances by 8.",
      [](Context& c, Operands o) { c.supervisor->load_weights(o[0], 1); }, kLoads<8>);
  table.add(
      "ld128putcs", 0xC22, {immediate("word", 0, 254, 2)},
      "Loads CWEI[word] and the next from CCCSLOAD, in the interleaved region; it advances by 16.",
      [](Context& c, Operands o) { c.supervisor->load_weights(o[0], 2); }, kLoads<16>);
}

void add_exchange(TableBuilder& table) {
  const OperandSpec address =
      immediate("address", 0, (1 << kAddressBits) - kExchangeWordBytes, kExchangeWordBytes);
  const OperandSpec tile = immediate("tile", 0, kNoSourceTile);
  table.add("delay", 0xC23, {immediate("wait", 0, kMaxDelay)}, "Idles for wait + 1 cycles.",
            [](Context& c, Operands o) { c.supervisor->idle(o[0] + 1); });
  table.add("send", 0xD00, {immediate("count", 1, kMaxSendWords), address},
            "Sends `count` words, starting at the address.",
            [](Context& c, Operands o) { c.supervisor->send(o[0], o[1], false); });
  table.add("send64", 0xE00,
            {immediate("count", 1, kMaxSendWords),
             immediate("address", 0, (1 << kAddressBits) - kWideWordBytes, kWideWordBytes)},
            "As `send`, with 64-bit words, on the buses of this tile and its partner.",
            [](Context& c, Operands o) { c.supervisor->send(o[0], o[1], true); });
  table.add("sendoff", 0xC24, {immediate("count", 1, kMaxSendOffWords)},
            "Sends `count` more words of the last send's width, starting where it ended.",
            [](Context& c, Operands o) { c.supervisor->continue_send(o[0]); });
  table.add("delaypic", 0xD40, {immediate("wait", 0, kMaxDelayPicWait), address},
            "As `delay`, then sets the receive pointer.", [](Context& c, Operands o) {
              c.supervisor->idle(o[0] + 1);
              c.supervisor->set_receive_pointer(o[1]);
            });
  table.add("delayxpic", 0xD20, {immediate("wait", 0, kMaxDelayXpicWait), tile},
            "As `delay`, then listens to the tile; 32767 is none.", [](Context& c, Operands o) {
              c.supervisor->idle(o[0] + 1);
              c.supervisor->set_source(o[1]);
            });
  table.add("sendpic", 0xD80, {immediate("count", 1, kMaxSendPicWords), address},
            "As `sendoff`, then sets the receive pointer.", [](Context& c, Operands o) {
              c.supervisor->continue_send(o[0]);
              c.supervisor->set_receive_pointer(o[1]);
            });
  table.add("sendxpic", 0xD30, {immediate("count", 1, kMaxSendXpicWords), tile},
            "As `sendoff`, then listens to the tile; 32767 is none.", [](Context& c, Operands o) {
              c.supervisor->continue_send(o[0]);
              c.supervisor->set_source(o[1]);
            });
}

}  // namespace

void add_supervisor_rows(TableBuilder& table) {
  add_launches(table);
  add_weight_loads(table);
  add_exchange(table);
}

}  // namespace ipusim::table
