#include "traces/report.h"

#include "traces/profile.h"

namespace ipusim {
namespace {

constexpr std::string_view kPage =
#include "embedded/page.inc"
    ;
constexpr std::string_view kStyle =
#include "embedded/page_style.inc"
    ;
constexpr std::string_view kScript =
#include "embedded/page_script.inc"
    ;

/// In JSON a '<' can only be in a string. Without any, no name can end the element that holds it.
std::string without_tags(std::string_view json) {
  std::string text;
  text.reserve(json.size());
  for (const char letter : json) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

}  // namespace

std::string report_html(std::string_view profile) {
  std::string page(kPage);
  const auto fill = [&](std::string_view slot, std::string_view text) {
    page.replace(page.find(slot), slot.size(), text);
  };
  fill("{{style}}", kStyle);
  fill("{{script}}", kScript);
  fill("{{profile}}", without_tags(profile));  // last, since a name may look like a slot
  return page;
}

std::string memory_report_html(const Executable& executable) {
  return report_html(memory_profile_json(executable.target, executable.memory_plans, ""));
}

std::string out_of_memory_report_html(const Target& target, const OutOfMemoryError& error) {
  const auto* laid_out = dynamic_cast<const PlanDoesNotFit*>(&error);
  return report_html(memory_profile_json(
      target, laid_out != nullptr ? laid_out->plans() : std::vector<MemoryPlan>(), error.what()));
}

}  // namespace ipusim
