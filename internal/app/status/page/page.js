// Polls /status.json and draws it.

const POLL_MS = 500, TIMEOUT_MS = 3000, MAX_TIMER_BANNERS = 3;

function drawHeader(s) {
  setReadiness(...!s.ready ? ["bad", "not ready"] : s.start_errors.length > 0 ? ["warn", "ready, with errors"] : ["ok", "ready"]);
  show("version", `gateway ${s.version}`);
  show("totals", [
    ["uptime", span(epoch(s.now) - epoch(s.started))], ["requests", count(s.requests)], ["5xx", alarming(s.server_errors)],
    ["connections", count(s.connections)], ["reloads", count(s.reloads)],
  ].map(([name, value]) => el("div", el("dt", name), el("dd", value))));
  const stuck = s.stuck.reduce((sum, row) => sum + row.count, 0);
  show("banners",
    s.reasons.map(reason => el("p.banner.bad", `Not ready: ${reason}`)),
    stuck > 0 ? el("p.banner.warn", `${plural(stuck, "call")} stuck, the oldest at ${s.stuck[0].at}`) : [],
    s.last_reload_failed ? el("p.banner.warn", "The last reload was refused. The version before it is still serving.", s.reload_errors.map(code)) : [],
    s.start_errors.length > 0 ? el("p.banner.bad", "init_worker_by_lua failed, so its timers may not be running.", s.start_errors.map(code)) : [],
    s.timers.map(timer => [timer, timerWarning(timer, epoch(s.now))]).filter(([, warning]) => warning).slice(0, MAX_TIMER_BANNERS)
      .map(([timer, warning]) => el("p.banner.warn", `The timer at ${timerName(timer)} ${warning}.`)));
}

function setReadiness(tone, text) {
  byId("readiness").className = `pill ${tone}`;
  show("readiness", text);
  document.title = `${text} · gateway`;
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
  showUnlessSelected("names", table(["Name", "Addresses", "Answer", "Age.number", "Changes.number"],
    s.names.map(n => [code(n.name), code(n.addresses.join(" ")), nameState(n), span(n.age_seconds), count(n.changes)]),
    "No name has been resolved."));
  showUnlessSelected("pools", table(["Target", "Active.number", "Idle.number", "Waiting.number", "Size.number"],
    s.pools.map(p => [code(p.target), count(p.active), count(p.idle), alarming(p.waiting), count(p.size)]),
    "No connection is pooled."));
  showUnlessSelected("upstreams", table(["Upstream", "State", "Idle.number", "Tries.number", "Failed.number"],
    s.upstreams.flatMap(upstreamRows), "No upstream has been used."));
  showUnlessSelected("dictionaries", table(["Name", "Pages in use", "Entries.number", "Evicted.number", "Refused.number"],
    s.dictionaries.map(dictionaryRow), "There is no lua_shared_dict."));
  showUnlessSelected("workers", table(["Worker", "State", "Waiting calls.number", "Timers pending.number", "Running.number"],
    s.workers.map(w => [
      String(w.id), w.stalled ? pill("bad", `stalled for ${duration(w.held_seconds)}`) : pill("ok", "ok"),
      count(w.waiting), count(w.pending_timers), count(w.running_timers),
    ]), "This configuration has no Lua."));
  showUnlessSelected("stuck", table(["Phase", "At", "Waiting on", "For.number", "Calls.number"],
    s.stuck.map(c => [c.phase, code(c.at), c.waiting_on || "holds its worker", el("span.bad", duration(c.elapsed_seconds)), count(c.count)]),
    "Nothing is stuck."));
  showUnlessSelected("errors", table(["Last seen.tight", "Level.tight", "Message", "Times.number"],
    s.errors.map(e => [clock(e.time), levelPill(e.level), code(e.message), count(e.count)]),
    "No error has been logged."));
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
  showOutcome(refusal, dev.events.length > 0 ? `${clock(dev.events[0].time)} ${dev.events[0].text}` : "Break something, and watch the timers.");
  byId("move-empty").disabled = !dev.redis.embedded;
  setSwitch("freeze", dev.redis.frozen, ["Freeze Redis", "freeze-redis"], ["Thaw Redis", "thaw-redis"]);
  setSwitch("dns", dev.dns_failing, ["Fail DNS", "fail-dns"], ["Restore DNS", "restore-dns"]);
  drawRequests(dev.requests);
}

// refusal is why the gateway refused the last action, if it did.
let refusal = "";
let lastContact = null;

function showOutcome(problem, otherwise) {
  byId("outcome").classList.toggle("bad", problem !== "");
  show("outcome", problem || otherwise);
}

function drawOffline() {
  refusal = "";
  setReadiness("bad", "no answer");
  show("banners", el("p.banner.bad", lastContact
    ? `The gateway does not answer. Last contact was at ${clock(lastContact)}, and the figures below are from then.`
    : "The gateway does not answer."));
}

async function refresh() {
  let status = null;
  try {
    status = await (await fetch("status.json", { signal: AbortSignal.timeout(TIMEOUT_MS) })).json();
  } catch {
    drawOffline();
  }
  document.body.classList.toggle("offline", !status);
  if (status) {
    lastContact = new Date();
    drawHeader(status);
    drawTables(status);
    drawDev(status.dev);
  }
}

byId("rehearsal").addEventListener("click", async ({ target }) => {
  if (!target.dataset.action) return;
  try {
    const response = await fetch(`dev/${target.dataset.action}`, { method: "POST", signal: AbortSignal.timeout(TIMEOUT_MS) });
    refusal = response.ok ? "" : await response.text();
  } catch {
    showOutcome("The gateway did not answer."); // The next report replaces it.
    return;
  }
  await refresh();
});

(function poll() {
  refresh().finally(() => setTimeout(poll, POLL_MS));
})();
