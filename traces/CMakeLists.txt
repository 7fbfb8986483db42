ipusim_library(traces PUBLIC ipusim_isa PRIVATE nlohmann_json::nlohmann_json)

# The report's scripts share one scope, so their order matters.
set(scripts figures text elements table chart summary ops timeline chip memory roofline main)
list(TRANSFORM scripts REPLACE "(.+)" "page/\\1.js")
ipusim_embed(ipusim_traces page_script ${scripts})
ipusim_embed(ipusim_traces page_style page/page.css)
ipusim_embed(ipusim_traces page page/page.html)
ipusim_embed(ipusim_traces profile_schema profile.schema.json)
