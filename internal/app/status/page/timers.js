// A timer's strip, and the warning for one that repeats and has stopped or keeps failing.

const timerName = timer => `${timer.file}:${timer.line}`;

// patience is how long a repeating timer may go without a finished run.
const patience = timer => 1.5 * timer.period_seconds + 0.5;

// timerWarning returns "" for a timer that does not repeat, since no run of it is ever missing.
function timerWarning(timer, now) {
  if (timer.period_seconds === 0) return "";
  if (timer.gone) return "was not set again after the reload";
  const last = timer.recent.at(-1), set = epoch(timer.set);
  const silence = now - Math.max(set, last ? epoch(last.start) + last.seconds : 0);
  if (silence > patience(timer) + 1 + (last?.seconds ?? 0)) {
    return `has finished no run for ${span(silence)}, and is due every ${duration(timer.period_seconds)}`;
  }
  const failing = timer.recent.length > 1 && timer.recent.slice(-2).every(run => runOutcome(run)[0] !== "ok");
  if (!failing) return "";
  return timer.last_clean ? `has had no clean run for ${span(now - epoch(timer.last_clean))}` : "has had no clean run";
}

// The strip is drawn to scale in time and ends now, so a repeating timer that stops leaves a hole.
function timerStrip(timer, now, events) {
  const runs = timer.recent.map(run => ({ ...run, from: epoch(run.start) })).sort((a, b) => a.from - b.from);
  const period = timer.period_seconds;
  const shown = Math.max(30, 60 * period, runs.length > 0 ? 1.1 * (now - runs.at(period > 0 ? -1 : 0).from) : 0);
  const x = time => 0.99 * (1 - (now - time) / shown);
  const gaps = [], marks = [];
  runs.forEach((run, i) => {
    const end = run.from + run.seconds, next = runs[i + 1]?.from ?? now;
    if (period > 0 && next - end > patience(timer)) {
      gaps.push(bar("gap", x(end), x(next), `no finished run for ${duration(next - end)}`));
    }
    const [tone, outcome] = runOutcome(run);
    marks.push(bar(`run.${tone}`, x(run.from), x(Math.max(run.from, end - 0.1 * period)), `${clock(run.start)}, ${duration(run.seconds)}, ${outcome}`));
  });
  for (const event of events) {
    marks.push(bar("event", x(epoch(event.time)), x(epoch(event.time)), `${clock(event.time)} ${event.text}`));
  }
  const sinceClean = now - epoch(timer.last_clean);
  const clean = !timer.last_clean ? el(timer.runs > 0 ? "span.bad" : "span", "no clean run yet")
    : el(timerWarning(timer, now) ? "span.bad" : "span", sinceClean < 2 ? "last clean just now" : `last clean ${span(sinceClean)} ago`);
  return el("div.timer",
    el("div.caption", code(timerName(timer)), el("small",
      [plural(timer.runs, "run"), plural(timer.errors, "error"), ...timerFaults(timer), ""].join(" · "), clean)),
    el("div.strip", gaps, marks),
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
