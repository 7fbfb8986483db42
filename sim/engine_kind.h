#pragma once

namespace ipusim {

enum class EngineKind { Fast, Reference };

}  // namespace ipusim
