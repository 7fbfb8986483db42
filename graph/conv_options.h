// Poplibs' options for convolutions. They steer the plan.
#pragma once

#include <cstdint>
#include <string>

#include "support/dtype.h"

namespace ipusim {

enum class ConvPass : uint8_t {
  InferenceForward,
  TrainingForward,
  TrainingBackward,
  TrainingUpdate
};

struct ConvOptions {
  double available_memory_proportion = 0.6;
  DType partials_type = DType::F32;  ///< never used when narrower than the result
  bool enable_conv_dithering = false;
  bool use_128_bit_conv_unit_load = false;
  ConvPass pass = ConvPass::InferenceForward;

  bool operator==(const ConvOptions&) const = default;
};

/// Sets an option by its Poplibs name. Throws Error on any other name, and on a bad value.
void set_conv_option(ConvOptions& options, const std::string& name, const std::string& value);

struct MultiConvOptions {
  bool parallel = true;  ///< planType
  int64_t per_conv_reserved_tiles = 50;
  double cycle_back_off = 0.1;
};

}  // namespace ipusim
