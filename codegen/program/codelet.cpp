#include "codegen/program/codelet.h"

namespace ipusim {

const Codelet& CodeletLibrary::get(const std::string& name, const std::function<Codelet()>& build) {
  const std::scoped_lock lock(mutex_);
  auto found = codelets_.find(name);
  if (found == codelets_.end()) {
    found = codelets_.emplace(name, build()).first;
    found->second.name = name;
  }
  return found->second;
}

}  // namespace ipusim
