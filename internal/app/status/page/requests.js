// The list of requests under `gateway dev`.

const statusTone = status => status >= 500 ? "bad" : status >= 400 ? "warn" : "ok";
const levelPill = level => pill({ warn: "warn", notice: "soft", info: "soft", debug: "soft" }[level] ?? "bad", level);

function stepRow(step, request) {
  const tone = step.failure || step.status >= 500 ? "failed" : step.status >= 400 ? "refused" : "";
  return el(`div.step.${step.kind}.${tone}`,
    code(step.name),
    el("span.lane", bar("", step.offset_seconds / request.seconds, (step.offset_seconds + step.seconds) / request.seconds)),
    el("small.number", duration(step.seconds)),
    step.failure ? el("code.remark.failure", step.failure) : [],
    step.note ? el("code.remark.note", `↳ ${step.note}`) : []);
}

function requestRow(request) {
  const calls = [["redis", "Redis call"], ["http", "HTTP call"]]
    .map(([kind, noun]) => [request.steps.filter(step => step.kind === kind && !step.name.startsWith("connect")).length, noun])
    .filter(([n]) => n > 0).map(([n, noun]) => plural(n, noun));
  const row = el("details",
    el("summary", el("span.soft", clock(request.start)), pill(request.error ? "bad" : statusTone(request.status), String(request.status)),
      el("code", `${request.method} `, el("span.soft", request.host), request.target),
      el("span.marks", request.error ? Object.assign(pill("bad", "error"), { title: request.error }) : [], el("small", calls.join(", "))),
      el("span.number", duration(request.seconds))),
    el("div.steps",
      request.steps.length > 0 ? request.steps.map(step => stepRow(step, request)) : none("It was answered before any phase ran."),
      request.log.map(line => el("div.logged", levelPill(line.level), code(line.message)))));
  row.dataset.id = `${request.id} ${request.start}`;
  return row;
}

const inUse = row => row.open || row.contains(document.activeElement) || (!getSelection().isCollapsed && getSelection().containsNode(row, true));

// anchorOf returns the visible row that the user is reading, if there is one.
function anchorOf(list) {
  const frame = list.getBoundingClientRect();
  const visible = [...list.querySelectorAll("details")].filter(row => {
    const box = row.getBoundingClientRect();
    return box.bottom > frame.top + 1 && box.top < frame.bottom;
  });
  return visible.find(row => row.open && row.contains(document.activeElement)) ?? visible.find(row => row.open) ??
    visible.find(row => row.querySelector(":focus-visible")) ?? (list.scrollTop > 0 ? visible[0] : undefined);
}

// Rows are added and removed one by one, and the list is scrolled by as much as they have moved the anchor.
function drawRequests(requests) {
  const list = byId("requests"), anchor = anchorOf(list), before = anchor?.getBoundingClientRect().top;
  const rows = new Map([...list.children].map(row => [row.dataset.id, row]));
  for (const request of [...requests].reverse()) {
    if (!rows.delete(`${request.id} ${request.start}`)) list.prepend(requestRow(request));
  }
  for (const row of rows.values()) {
    if (row !== anchor && !inUse(row)) row.remove();
  }
  if (list.childElementCount === 0) list.append(none("No request has come yet."));
  const moved = anchor ? anchor.getBoundingClientRect().top - before : 0;
  list.classList.toggle("holding", Boolean(anchor) && (moved !== 0 || list.scrollTop > 0));
  if (anchor) list.scrollTop += anchor.getBoundingClientRect().top - before;
  const newer = list.scrollTop > 0 ? [...list.children].indexOf(anchor) : 0;
  byId("newer").hidden = newer <= 0;
  show("newer", `↑ ${count(newer)} newer`);
}

byId("newer").addEventListener("click", () => {
  for (const row of byId("requests").children) row.open = false;
  byId("requests").scrollTop = 0;
});
