#include "sim/core/fast/vector_routines.h"

#include "sim/core/fast/x86_routines.h"

namespace ipusim {

std::optional<AmpForm> amp_form(const Instruction& row) {
  if (row.mnemonic == "f16v4sisoamp") return AmpForm::F16Siso;
  if (row.mnemonic == "f16v4hihov4amp") return AmpForm::F16HihoV4;
  if (row.mnemonic == "f32sisov2amp") return AmpForm::F32SisoV2;
  return std::nullopt;
}

AmpRoundsRoutine amp_rounds_routine([[maybe_unused]] AmpForm form,
                                    [[maybe_unused]] VectorLevel level) {
#if defined(__x86_64__)
  if (level == VectorLevel::Avx512) return avx512::amp_rounds(form);
  if (level == VectorLevel::Avx2) return avx2::amp_rounds(form);
#endif
  return nullptr;
}

Semantics fastest_semantics(const DecodedInstruction& instruction,
                            [[maybe_unused]] VectorLevel level) {
#if defined(__x86_64__)
  if (level >= VectorLevel::Avx2) {
    if (const Semantics faster = avx2::amp_issue(instruction)) return faster;
  }
#endif
  return instruction.row->execute;
}

}  // namespace ipusim
