// Draws /status.json. Text reaches the document only as text nodes, never as markup.
"use strict";

const POLL_MS = 500;
const byId = id => document.getElementById(id);

// el("span.pill.ok", child...) makes an element.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat());
  return node;
}

// Leaves alone what has not changed, or holds the user's selection.
function show(id, ...children) {
  const node = byId(id), next = node.cloneNode(false), selection = getSelection();
  next.append(...children.flat());
  if (!next.isEqualNode(node) && (selection.isCollapsed || !node.contains(selection.anchorNode))) {
    node.replaceChildren(...next.childNodes);
  }
}

const code = text => el("code", text);
const pill = (tone, text) => el(`span.pill.${tone}`, text);
const none = text => el("p.none", text);
const count = n => n.toLocaleString("en");
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const alarming = n => el(n > 0 ? "span.bad" : "span", count(n));
const epoch = time => Date.parse(time) / 1000;
const clock = time => new Date(time).toLocaleTimeString("en-GB");

function span(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

function duration(seconds) {
  if (seconds >= 120) return span(seconds);
  return seconds >= 1 ? `${seconds.toFixed(1)} s` : `${(seconds * 1000).toFixed(seconds < 0.01 ? 2 : 0)} ms`;
}

function bytes(n) {
  const unit = Math.min(3, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${+(n / 1024 ** unit).toFixed(1)} ${["B", "KiB", "MiB", "GiB"][unit]}`;
}

// bar covers from..to of its parent's width, which runs from 0 to 1.
function bar(tone, from, to, title = "") {
  const node = el(`i.${tone}`);
  node.style.left = `${100 * from}%`;
  node.style.width = `${100 * (to - from)}%`;
  node.title = title;
  return node;
}

// A column is "Heading" or "Heading.class".
function table(columns, rows, empty) {
  if (rows.length === 0) return none(empty);
  const parts = columns.map(column => column.split("."));
  const cell = (tag, i, content) => el(`${tag}.${parts[i][1] ?? ""}`, content);
  return el("table",
    el("tr", parts.map(([heading], i) => cell("th", i, heading))),
    rows.map(row => el("tr", row.map((content, i) => cell("td", i, content)))));
}

function drawHeader(s) {
  setReadiness(s.ready ? "ok" : "bad", s.ready ? "ready" : "not ready");
  show("version", `gateway ${s.version}`);
  show("totals", [
    ["uptime", span(epoch(s.now) - epoch(s.started))], ["requests", count(s.requests)], ["5xx", alarming(s.server_errors)],
    ["connections", count(s.connections)], ["reloads", count(s.reloads)],
  ].map(([name, value]) => el("div", el("dt", name), el("dd", value))));
  const stuck = s.stuck.reduce((sum, row) => sum + row.count, 0);
  show("banners",
    s.reasons.map(reason => el("p.banner.bad", `Not ready: ${reason}`)),
    stuck > 0 ? el("p.banner.warn", `${plural(stuck, "call")} stuck, the oldest at ${s.stuck[0].at}`) : [],
    s.last_reload_failed ? el("p.banner.warn", "The last reload was refused. The version before it is still serving.") : []);
}

function setReadiness(tone, text) {
  byId("readiness").className = `pill ${tone}`;
  show("readiness", text);
  document.title = `${text} · gateway`;
}

// usualInterval is the median time between runs, or 0 while there are too few to tell.
function usualInterval(runs) {
  const intervals = runs.slice(1).map((run, i) => run.from - runs[i].from).sort((a, b) => a - b);
  return intervals.length < 2 ? 0 : intervals[intervals.length >> 1];
}

// The strip is drawn to scale in time and ends now, so a timer that stops leaves a hole.
function timerStrip(timer, now, events) {
  const runs = timer.recent.map(run => ({ ...run, from: epoch(run.start) })).sort((a, b) => a.from - b.from);
  const usual = usualInterval(runs);
  const shown = Math.max(30, 60 * usual, runs.length > 0 ? 1.1 * (now - runs.at(-1).from) : 0);
  const x = time => 0.99 * (1 - (now - time) / shown);
  const marks = [];
  runs.forEach((run, i) => {
    const end = run.from + run.seconds, next = runs[i + 1]?.from ?? now;
    if (usual > 0 && next - end > Math.max(1.5 * usual, 0.5)) {
      marks.unshift(bar("gap", x(end), x(next), `no finished run for ${duration(next - end)}`));
    }
    const [tone, outcome] = runOutcome(run);
    marks.push(bar(`run.${tone}`, x(run.from), x(Math.max(run.from, end - 0.1 * usual)), `${clock(run.start)}, ${duration(run.seconds)}, ${outcome}`));
  });
  for (const event of events) {
    marks.push(bar("event", x(epoch(event.time)), x(epoch(event.time)), `${clock(event.time)} ${event.text}`));
  }
  const sinceClean = now - epoch(timer.last_clean);
  const clean = !timer.last_clean ? el(timer.runs > 0 ? "span.bad" : "span", "no clean run yet")
    : el(usual > 0 && sinceClean > 2 * usual + 0.5 ? "span.bad" : "span", sinceClean < 2 ? "last clean just now" : `last clean ${span(sinceClean)} ago`);
  return el("div.timer",
    el("div.caption", code(`${timer.file}:${timer.line}`), el("small",
      [plural(timer.runs, "run"), plural(timer.errors, "error"), ...timerFaults(timer), ""].join(" · "), clean)),
    el("div.strip", marks),
    el("div.axis", el("span", `${span(Math.round(shown))} ago`), el("span", "now")));
}

// timerFaults describes what went wrong short of a Lua error, in one run or in all of a timer's.
function timerFaults(counts) {
  return [[counts.socket_failures, "failed socket call"], [counts.redis_refusals, "Redis refusal"], [counts.logged_errors, "logged error"]]
    .filter(([count]) => count > 0).map(([count, noun]) => plural(count, noun));
}

function runOutcome(run) {
  if (run.failed) return ["bad", "error"];
  const faults = timerFaults(run);
  return faults.length > 0 ? ["warn", faults.join(", ")] : ["ok", "clean"];
}

function nameState(name) {
  if (name.stale) return pill("warn", "stale, in use");
  if (name.failure) return pill("bad", name.failure);
  return name.expired ? pill("soft", "expired") : pill("ok", "fresh");
}

// An upstream has a row of its own, and one for each of its servers.
function upstreamRows(upstream) {
  const tries = Object.values(upstream.tries).reduce((sum, n) => sum + n, 0);
  const chooser = upstream.scripted ? "chosen by Lua" : upstream.peers.length === 0 ? "chosen per request" : "";
  return [
    [code(upstream.name), el("small", chooser), count(upstream.idle), count(tries), alarming(tries - (upstream.tries.answered ?? 0))],
    ...upstream.peers.map(peer => [
      el("code.soft", `↳ ${peer.address}${peer.backup ? " (backup)" : ""}`),
      pill({ up: "ok", down: "soft", checking: "warn" }[peer.state] ?? "bad", peer.state), "", count(peer.requests), alarming(peer.failures),
    ]),
  ];
}

function dictionaryRow(dict) {
  const used = dict.capacity_bytes - dict.free_bytes;
  return [
    code(dict.name), [el("span.meter", bar("", 0, used / dict.capacity_bytes)), `${bytes(used)} of ${bytes(dict.capacity_bytes)}`],
    count(dict.entries), count(dict.evictions), alarming(dict.refusals),
  ];
}

function drawTables(s) {
  const now = epoch(s.now);
  show("timers", s.timers.length > 0 ? s.timers.map(timer => timerStrip(timer, now, s.dev?.events ?? [])) : none("No timer has been started."));
  show("names", table(["Name", "Addresses", "Answer", "Age.number", "Changes.number"],
    s.names.map(n => [code(n.name), code(n.addresses.join(" ")), nameState(n), span(n.age_seconds), count(n.changes)]),
    "No name has been resolved."));
  show("pools", table(["Target", "Active.number", "Idle.number", "Waiting.number", "Size.number"],
    s.pools.map(p => [code(p.target), count(p.active), count(p.idle), alarming(p.waiting), count(p.size)]),
    "No connection is pooled."));
  show("upstreams", table(["Upstream", "State", "Idle.number", "Tries.number", "Failed.number"],
    s.upstreams.flatMap(upstreamRows), "No upstream has been used."));
  show("dictionaries", table(["Name", "Pages in use", "Entries.number", "Evicted.number", "Refused.number"],
    s.dictionaries.map(dictionaryRow), "There is no lua_shared_dict."));
  show("workers", table(["Worker", "State", "Waiting calls.number", "Timers pending.number", "Running.number"],
    s.workers.map(w => [
      String(w.id), w.stalled ? pill("bad", `stalled for ${duration(w.held_seconds)}`) : pill("ok", "ok"),
      count(w.waiting), count(w.pending_timers), count(w.running_timers),
    ]), "This configuration has no Lua."));
  show("stuck", table(["Phase", "At", "Waiting on", "For.number", "Calls.number"],
    s.stuck.map(c => [c.phase, code(c.at), c.waiting_on || "holds its worker", el("span.bad", duration(c.elapsed_seconds)), count(c.count)]),
    "Nothing is stuck."));
  show("errors", table(["Last seen.tight", "Level.tight", "Message", "Times.number"],
    s.errors.map(e => [clock(e.time), pill(e.level === "warn" ? "warn" : "bad", e.level), code(e.message), count(e.count)]),
    "No error has been logged."));
}

function requestRow(request) {
  const calls = request.steps.filter(step => step.kind === "redis" && !step.name.startsWith("connect")).length;
  const steps = request.steps.map(step => el(`div.step.${step.kind}.${step.failure ? "failed" : ""}`,
    Object.assign(code(step.name), { title: step.name }),
    el("span.lane", bar("", step.offset_seconds / request.seconds, (step.offset_seconds + step.seconds) / request.seconds)),
    el("small.number", duration(step.seconds)),
    step.failure ? el("code.failure", step.failure) : []));
  const tone = request.status >= 500 ? "bad" : request.status >= 400 ? "warn" : "ok";
  const row = el("details",
    el("summary", el("span.soft", clock(request.start)), pill(tone, String(request.status)),
      el("code", `${request.method} `, el("span.soft", request.host), request.target),
      el("small", calls > 0 ? plural(calls, "Redis call") : ""), el("span.number", duration(request.seconds))),
    el("div.steps", steps.length > 0 ? steps : none("It was answered before any script or content handler ran.")));
  row.dataset.id = `${request.id} ${request.start}`;
  return row;
}

// Rows are added and removed one by one, so that an open row stays open and in view.
function drawRequests(requests) {
  const list = byId("requests");
  const rows = new Map([...list.children].map(row => [row.dataset.id, row]));
  for (const request of [...requests].reverse()) {
    if (!rows.delete(`${request.id} ${request.start}`)) list.prepend(requestRow(request));
  }
  for (const row of rows.values()) {
    if (!row.open) row.remove();
  }
  if (list.childElementCount === 0) list.append(none("No request has come yet."));
}

function setSwitch(id, engaged, [label, action], [undoLabel, undoAction]) {
  show(id, engaged ? undoLabel : label);
  byId(id).dataset.action = engaged ? undoAction : action;
  byId(id).classList.toggle("engaged", engaged);
}

function drawDev(dev) {
  for (const id of ["mode", "drills", "rehearsal", "traffic"]) byId(id).hidden = !dev;
  show("urls", (dev?.urls ?? []).map(url => /^https?:/.test(url) ? Object.assign(el("a", url), { href: url }) : el("span", url)));
  if (!dev) return;
  show("surroundings", code(dev.redis.names.join(", ")), " is at ", code(dev.redis.address));
  show("outcome", refusal || (dev.events.length > 0 ? `${clock(dev.events[0].time)} ${dev.events[0].text}` : "Break something, and watch the timers."));
  byId("move-empty").disabled = !dev.redis.embedded;
  setSwitch("freeze", dev.redis.frozen, ["Freeze Redis", "freeze-redis"], ["Thaw Redis", "thaw-redis"]);
  setSwitch("dns", dev.dns_failing, ["Fail DNS", "fail-dns"], ["Restore DNS", "restore-dns"]);
  drawRequests(dev.requests);
}

// refusal is why the last action failed, if it did.
let refusal = "";

async function refresh() {
  let status = null;
  try {
    status = await (await fetch("status.json", { signal: AbortSignal.timeout(5000) })).json();
  } catch {
    setReadiness("bad", "no answer");
  }
  document.body.classList.toggle("offline", !status);
  if (status) {
    drawHeader(status);
    drawTables(status);
    drawDev(status.dev);
  }
}

byId("rehearsal").addEventListener("click", async ({ target }) => {
  if (!target.dataset.action) return;
  try {
    const response = await fetch(`dev/${target.dataset.action}`, { method: "POST" });
    refusal = response.ok ? "" : await response.text();
  } catch {
    refusal = "The gateway did not answer.";
  }
  await refresh();
});

(function poll() {
  refresh().finally(() => setTimeout(poll, POLL_MS));
})();
