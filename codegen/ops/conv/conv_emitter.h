#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "codegen/ops/conv/operands.h"
#include "codegen/ops/conv/part.h"
#include "codegen/ops/partials.h"

namespace ipusim {

/// Carries out one convolution's plan. Each wave calls the methods in order; they add to steps
/// that the caller emits, so that several convolutions can share them.
class ConvEmitter {
 public:
  ConvEmitter(Lowering& lowering, const ConvProblem& problem, const ConvPlan& plan,
              const ConvValues& values);

  void stage(int64_t wave, Redistribution& moves);
  void expand(Redistribution& copies);
  void fetch(Redistribution& moves);
  /// Returns the flops of the vertices that it adds.
  int64_t multiply(ComputeSet& set);
  /// Sums and rounds the results whose parts have all run. After the last wave, defines y.
  void finish();

 private:
  void cut_into_parts();
  void fetch_initial_sums(Redistribution& moves);
  void record_partials(size_t index, Address start);

  Lowering& lowering_;
  Program& program_;
  const ConvProblem& problem_;
  const ConvPlan& plan_;
  ValueId result_;
  int32_t input_label_;
  int32_t weights_label_;
  int32_t partials_label_;
  int32_t result_label_;
  std::vector<std::unique_ptr<ConvPart>> parts_;  ///< those of the same results are neighbours
  size_t wave_begin_ = 0;
  std::vector<PartBuffers> wave_;
  std::vector<Feeder> feeders_;  ///< by Side
  PaddedOperands operands_;
  DistributedTensor partials_;  ///< of the results that are not finished
  std::vector<PartialGroup> complete_;
  DistributedTensor output_;
};

}  // namespace ipusim
