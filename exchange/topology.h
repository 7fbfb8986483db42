// Where tiles lie on a chip, and how long a word takes between them.
#pragma once

#include <cstdint>
#include <vector>

#include "isa/target.h"

namespace ipusim {

class Topology {
 public:
  explicit Topology(const Target& target);

  int column(uint32_t tile) const { return places_[tile].column; }
  int row(uint32_t tile) const { return places_[tile].row; }

  /// Cycles from a word's leaving `sender` to its being stored on `receiver`.
  int latency(uint32_t sender, uint32_t receiver) const {
    return column_latency_[column(sender) * columns_ + column(receiver)] +
           row_cycles_ * row(sender);
  }

  /// How many cycles before it is stored a word passes the receiver's multiplexer.
  int multiplexer_lead(uint32_t receiver) const { return lead_ + row_cycles_ * row(receiver); }

  /// No two tiles have a longer latency.
  int latency_bound() const { return latency_bound_; }

 private:
  struct Place {
    uint16_t column = 0;
    uint16_t row = 0;
  };

  int columns_;
  int row_cycles_;
  int lead_;
  int latency_bound_ = 0;
  std::vector<Place> places_;
  std::vector<int> column_latency_;
};

}  // namespace ipusim
