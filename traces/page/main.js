// Puts together the views that the profile has data for.

for (const [title, view, hasData] of [
  ["Summary", summaryView, true],
  ["Timeline", timelineView, hasRun],
  ["Ops", opsView, ops.length > 0],
  ["Chip", chipView, fullestTile >= 0],
  ["Memory", memoryView, fullestTile >= 0],
  ["Roofline", rooflineView, ops.length > 0],
]) {
  if (!hasData) continue;
  const id = title.toLowerCase();
  document.querySelector("nav").append(html("a", { href: `#${id}` }, title));
  document.querySelector("main").append(html("section", { id }, html("h2", {}, title), view()));
}
