/* The report page. Recorded text reaches the document only as text nodes, never as markup. */
"use strict";

const byId = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en-US");
const times = (n) => (n > 1 ? `${number(n)}×` : "");
const joined = (...parts) => parts.filter(Boolean).join(" · ");
const basename = (path) => path.slice(path.lastIndexOf("/") + 1);

/* Control characters and direction marks would let a name hide or pose as another. */
const HIDDEN = /[\0-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/g;
const spell = (c) => (c === "\n" ? "\\n" : `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
const visible = (child) => (typeof child === "string" ? child.replace(HIDDEN, spell) : child);
const fill = (id, ...children) => byId(id).replaceChildren(...children.map(visible));

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.map(visible));
  return node;
}

/* Parses and drops each data block of a class in turn, so that only one copy stays in memory. */
function* blocks(className) {
  for (const node of document.querySelectorAll(`script.${className}`)) {
    yield JSON.parse(node.textContent);
    node.remove();
  }
}

const [report] = blocks("report");

/* ---- Events: one typed array for each column, with text as indexes into `strings` ---- */

const COLUMNS = ["seq", "ms", "process", "lane", "program", "operation", "target", "detail", "result", "rule"];
const FIRST_TEXT = COLUMNS.indexOf("program");
const LANES = ["reads", "changes", "commands", "network", "other", "denied"];
const DENIED = LANES.indexOf("denied");
const strings = [];
const events = { count: 0 };

function loadEvents() {
  const chunks = [];
  for (const { text, rows } of blocks("events")) {
    chunks.push({ base: strings.length, rows: Uint32Array.from(rows) });
    for (const string of text) strings.push(string);
    events.count += rows.length / COLUMNS.length;
  }
  COLUMNS.forEach((name, column) => {
    const values = (events[name] = new Uint32Array(events.count));
    let at = 0;
    for (const { base, rows } of chunks) {
      const offset = column >= FIRST_TEXT ? base : 0;
      for (let i = column; i < rows.length; i += COLUMNS.length) values[at++] = rows[i] + offset;
    }
  });
}

/* ---- The overview ---- */

const CHANGES = [["deleted", "−", "high"], ["changed", "~", "medium"], ["created", "+", "none"]];

/* A list that shows `first` items, and more on demand. */
function rows(items, render, { first = 8, omitted = 0 } = {}) {
  const more = element("button", "more");
  const list = element("div", "rows", more);
  let shown = 0;
  const grow = (count) => {
    for (const item of items.slice(shown, shown + count)) more.before(render(item));
    shown = Math.min(items.length, shown + count);
    more.textContent = `show ${number(items.length - shown)} more`;
    more.hidden = shown === items.length;
    if (more.hidden && omitted) list.append(element("div", "faint", `and ${number(omitted)} more: see the events`));
  };
  more.onclick = () => grow(200);
  grow(first);
  if (!items.length) list.append(element("span", "faint", "none"));
  return list;
}

function row(text, note, { seq = 0, tone = "" } = {}) {
  const subject = element("code", `${tone && "toned"} ${tone} ${seq ? "link" : ""}`, text);
  subject.onclick = () => (seq ? showEvent(seq) : subject.classList.add("whole"));
  return element("div", "row", subject, element("span", "faint", note));
}

function shortPath(path) {
  const { workspace, home } = report.session;
  if (workspace && path.startsWith(`${workspace}/`)) return path.slice(workspace.length + 1);
  return home && path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

function showHeader() {
  const { session, counts } = report;
  document.title = `agenttrace: ${session.command_line}`;
  fill("session", joined(`agenttrace session ${session.id}`, session.started, session.workspace));
  fill("command", (byId("command").title = session.command_line));
  fill("outcome", joined(session.outcome, `policy ${session.policy}`,
    ...Object.entries(session.labels).map((pair) => pair.join("="))));
  byId("verdict").className = report.severity;
  byId("headline").textContent = report.headline;
  byId("coverage").append(...report.coverage.map((line) => element("p", "", line)));
  byId("digest").textContent = session.digest ? `digest ${session.digest}` : "";
  const tiles = [
    [counts.commands, "commands"], [counts.created, "files created"], [counts.changed, "files changed"],
    [counts.deleted, "files deleted"], [counts.hosts, "hosts"],
    [counts.denied, session.audit_only ? "would be denied" : "calls denied", counts.denied ? "high" : ""],
    [counts.events, "events"],
  ];
  for (const [count, label, tone = ""] of tiles)
    byId("tiles").append(element("div", `tile ${tone}`, element("b", "", number(count)), label));
}

function showFindings() {
  for (const finding of report.findings) {
    const amount = (n) => (finding.id === "mass-deletion" && n > 1 ? `${number(n)} files` : times(n));
    const example = (item) =>
      row(item.subject, joined(item.blocked && "blocked", basename(item.program), amount(item.count)), item);
    byId("findings").append(element("div", `finding ${finding.severity}`,
      element("span", "badge", finding.severity), element("b", "", finding.title), " ",
      element("code", "faint", finding.id),
      finding.examples.length ? rows(finding.examples, example, { first: 3, omitted: finding.omitted }) : ""));
  }
  byId("findings").parentNode.hidden = !report.findings.length;
}

function showDenials() {
  const causes = new Map();
  for (const item of report.denials) causes.set(item.cause, [...causes.get(item.cause) ?? [], item]);
  const denial = (item) => row(item.summary,
    joined(`rule ${item.rule}`, basename(item.program), times(item.count)), { seq: item.seq, tone: "high" });
  const cause = ([seq, items]) => {
    const hint = items.find((item) => item.seq === seq);
    return element("div", "", rows(items, denial, { first: 1 }),
      element("div", "remedy", hint.allow_with ? "allow with " : hint.overlay ? "allow in an --overlay: " : "",
        element("code", "", hint.allow_with ?? hint.overlay ?? ""), hint.note ? ` (${hint.note})` : ""));
  };
  byId("denials").append(rows([...causes], cause, { first: 5, omitted: report.omitted.denials }));
  byId("denials").parentNode.hidden = !report.denials.length;
}

function diffNode(text) {
  const tones = { "+": "added", "-": "removed", "@": "faint", "#": "faint" };
  const line = (words) => element("div", tones[words[0]] || "", words.replaceAll("\t", "    ") || " ");
  const node = element("details", "diff", element("summary", "faint", "diff"));
  const lines = text.trimEnd().split("\n");
  node.addEventListener("toggle", () => node.append(element("pre", "", ...lines.map(line))), { once: true });
  return node;
}

function stepNode(step) {
  const notes = [step.exit_status && `exit ${step.exit_status}`, step.background && "went on in the background",
    step.beside && `beside step ${step.beside}`, step.undone && "undone"];
  const files = CHANGES.flatMap(([name, sign, tone]) =>
    step.files[name].map((path) => () => row(`${sign} ${shortPath(path)}`, name, { tone })));
  const effects = [
    ...files,
    ...step.unattributed.map((path) => () => row(`? ${shortPath(path)}`, "cannot be attributed", { tone: "low" })),
    ...step.hosts.map((item) => () => row(item.host, "host", item)),
    ...step.denials.map((item) => () => row(item.summary, `denied by ${item.rule}`, { seq: item.seq, tone: "high" })),
  ];
  const prompt = step.prompt && report.prompts[step.prompt - 1];
  return element("div", "step",
    prompt && prompt.steps[0] === step.step ? element("p", "prompt", `Prompt ${step.prompt}: ${prompt.text}`) : "",
    row(`${step.step}  ${step.kind === "command" ? "$ " : ""}${step.summary}`, joined(...notes)),
    effects.length ? rows(effects, (make) => make(), { first: 5 }) : "",
    step.diff ? diffNode(step.diff) : "");
}

function showSteps() {
  byId("steps").append(rows(report.steps, stepNode, { first: 20, omitted: report.omitted.steps }));
  byId("steps").parentNode.hidden = !report.steps.length;
}

function showActivity() {
  const { omitted } = report;
  const command = (item) => row(item.command,
    joined(item.exit_status && `exit ${item.exit_status}`, times(item.count)));
  const others = report.other_programs.slice(0, 20).map((item) => `${item.name} ${times(item.count)}`.trim());
  fill("commands", rows(report.commands, command, { first: 12, omitted: omitted.commands }),
    element("p", "faint", others.length ? `Also started: ${others.join(", ")}` : ""));

  for (const [name, sign, tone] of CHANGES) {
    const count = Object.values(report.files_set_aside).reduce((left, aside) => left - aside[name], report.counts[name]);
    const paths = report.files[name].slice(0, Math.min(count, 10000));
    const file = (path) => row(`${sign} ${shortPath(path)}`, name, { tone });
    if (count) byId("files").append(rows(paths, file, { first: 5, omitted: count - paths.length }));
  }
  const places = { git: "In git's directory", caches: "In caches and installed packages", scratch: "In temporary directories" };
  for (const [key, place] of Object.entries(places)) {
    const counts = Object.entries(report.files_set_aside[key]).map(([name, n]) => n && `${number(n)} ${name}`);
    if (counts.some(Boolean)) byId("files").append(element("p", "faint", `${place}: ${joined(...counts)}`));
  }
  if (!byId("files").children.length) byId("files").append(rows([]));
  else byId("undo").append(...report.undo.map((line) => element("p", "", line)));

  const host = (item) => row(item.host,
    joined(item.denied && `${number(item.denied)} denied`, item.failed && `${number(item.failed)} failed`,
      times(item.count),
      item.sent + item.received && `${number(item.sent)} B sent, ${number(item.received)} B received`),
    { seq: item.seq, tone: item.denied ? "high" : "" });
  byId("hosts").append(rows(report.hosts, host, { omitted: omitted.hosts }));
  byId("rules").append(rows(report.rules, (rule) => row(rule.name, joined(rule.decision, number(rule.hits)))));
}

/* ---- The process tree ---- */

const processes = new Map();

function loadProcesses() {
  const root = { children: [] };
  for (const chunk of blocks("processes")) {
    for (const [id, parentId, pid, command, status] of chunk) {
      const parent = processes.get(parentId) ?? root;
      /* A fork that ran no program of its own (command is null) is shown as part of its parent. */
      const node = command === null ? parent : { pid, command, status, children: [] };
      if (node !== parent) parent.children.push(node);
      processes.set(id, node);
    }
  }
  return root.children;
}

function processNode(node, opening) {
  const twist = element("button", "twist");
  const label = element("code", "link", node.command);
  const item = element("div", "", element("div", "row", element("span", "", twist, label),
    element("span", "faint", joined(node.status, `pid ${node.pid}`))));
  /* The tree starts open down to the first process with several children, past any wrappers. */
  const below = opening && node.children.length === 1 ? opening - 1 : 0;
  let children = null;
  twist.onclick = () => {
    if (children) children.hidden = !children.hidden;
    else item.append((children = rows(node.children, (child) => processNode(child, below), { first: 12 })));
    twist.textContent = children.hidden ? "▸" : "▾";
  };
  twist.disabled = !node.children.length;
  twist.textContent = twist.disabled ? "" : "▸";
  if (!twist.disabled && opening) twist.onclick();
  label.title = node.command;
  label.onclick = () => setScope(node.command, (i) => processes.get(events.process[i]) === node);
  return item;
}

/* ---- The timeline ---- */

const LABEL_WIDTH = 84;
const seconds = (ms) => `${(ms / 1000).toFixed(3)}s`;
let lastMs = 1;

function drawTimeline(selection) {
  const canvas = byId("timeline");
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  const colour = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";

  const step = 5;
  const bins = Math.max(1, Math.floor((width - LABEL_WIDTH) / step));
  const counts = LANES.map(() => new Uint32Array(bins));
  for (let i = 0; i < events.count; i++) counts[events.lane[i]][Math.floor((events.ms[i] / (lastMs + 1)) * bins)]++;

  const laneHeight = (height - 18) / LANES.length;
  ["low", "medium", "accent", "good", "faint", "high"].forEach((tone, lane) => {
    const floor = (lane + 1) * laneHeight;
    const peak = Math.log1p(Math.max(...counts[lane]));
    pen.fillStyle = colour("line");
    pen.fillRect(LABEL_WIDTH, floor, width, 1);
    pen.fillStyle = colour(tone);
    pen.fillText(LANES[lane], 0, floor - 4);
    counts[lane].forEach((count, bin) => {
      const bar = count && 4 + (Math.log1p(count) / peak) * (laneHeight - 8);
      pen.fillRect(LABEL_WIDTH + bin * step, floor - bar, step - 1, bar);
    });
  });
  pen.fillStyle = colour("faint");
  ["left", "center", "right"].forEach((align, half) => {
    pen.textAlign = align;
    pen.fillText(seconds((lastMs * half) / 2), LABEL_WIDTH + ((width - LABEL_WIDTH) * half) / 2, height - 2);
  });
  pen.globalAlpha = 0.2;
  if (selection) pen.fillRect(selection[0], 0, selection[1] - selection[0], height - 18);
}

function watchTimeline() {
  const canvas = byId("timeline");
  const msAt = (x) => Math.max(0, ((x - LABEL_WIDTH) / (canvas.clientWidth - LABEL_WIDTH)) * (lastMs + 1));
  let start = null;
  const range = (event) => [Math.min(start, event.offsetX) - 3, Math.max(start, event.offsetX) + 3];
  canvas.onpointerdown = (event) => {
    start = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => start !== null && drawTimeline(range(event));
  canvas.onpointerup = (event) => {
    if (start === null) return;
    const [from, to] = range(event).map(msAt);
    start = null;
    setScope(`${seconds(from)} to ${seconds(to)}`, (i) => events.ms[i] >= Math.floor(from) && events.ms[i] <= to);
  };
  addEventListener("resize", () => drawTimeline());
}

/* ---- The event table: only the rows in view exist ---- */

const ROW_HEIGHT = 24;
const ROWS_IN_VIEW = 20;
const MAX_EXTENT = 8e6; /* browsers cap an element's height, so longer tables scroll faster */
let matches = new Uint32Array(0);
let scope = null;
let firstRow = 0;
let settledScroll = 0;

function eventRow(i) {
  const text = (column) => strings[events[column][i]];
  const subject = joined(shortPath(text("target")), text("detail"));
  const cells = [events.seq[i], seconds(events.ms[i]), basename(text("program")), text("operation"), subject,
    text("result"), text("rule")];
  const node = element("div", `event link ${events.lane[i] === DENIED ? "high" : ""}`,
    ...cells.map((cell) => element("span", "", cell)));
  const lines = () => [`${text("program")}: ${text("operation")} ${text("target")}`, text("detail"),
    `agenttrace why ${report.session.id} ${events.seq[i]}`];
  node.onclick = () => fill("selected", ...lines().map((line) => element("div", "", line)));
  return node;
}

const lastFirstRow = () => Math.max(0, matches.length - ROWS_IN_VIEW);
const scrollRange = () => Math.max(1, byId("viewport").scrollHeight - byId("viewport").clientHeight);

function drawRows() {
  byId("window").replaceChildren(...Array.from(matches.subarray(firstRow, firstRow + ROWS_IN_VIEW), eventRow));
}

function scrollToRow(index) {
  firstRow = Math.max(0, Math.min(index, lastFirstRow()));
  byId("viewport").scrollTop = (firstRow / Math.max(1, lastFirstRow())) * scrollRange();
  settledScroll = byId("viewport").scrollTop;
  drawRows();
}

/* Every word must occur in some column. Each distinct string is searched once, not once for each event. */
function filterEvents() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const hits = words.map((word) => {
    const pattern = new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    const hit = new Uint8Array(strings.length);
    for (let i = 0; i < strings.length; i++) hit[i] = pattern.test(strings[i]);
    return hit;
  });
  const lane = LANES.indexOf(byId("lane").value);
  const { program, operation, target, detail, result, rule } = events;
  const found = new Uint32Array(events.count);
  let count = 0;
  next: for (let i = 0; i < events.count; i++) {
    if ((lane >= 0 && events.lane[i] !== lane) || (scope && !scope(i))) continue;
    for (const hit of hits)
      if (!(hit[target[i]] | hit[detail[i]] | hit[program[i]] | hit[operation[i]] | hit[result[i]] | hit[rule[i]]))
        continue next;
    found[count++] = i;
  }
  matches = found.subarray(0, count);
  const left = report.counts.events - events.count;
  byId("matches").textContent = joined(`${number(count)} of ${number(events.count)}`,
    left > 0 && `${number(left)} later events are not in this page: see agenttrace log`);
  byId("extent").style.height = `${Math.min(MAX_EXTENT, Math.max(count, ROWS_IN_VIEW) * ROW_HEIGHT)}px`;
  scrollToRow(0);
}

function setScope(label, accepts) {
  scope = accepts;
  byId("scope").hidden = !accepts;
  fill("scope", `× ${label}`);
  filterEvents();
  byId("events").scrollIntoView();
}

function showEvent(seq) {
  byId("search").value = byId("lane").value = "";
  setScope("", null);
  const index = events.seq.indexOf(seq);
  if (index < 0) return;
  scrollToRow(index - 3);
  eventRow(index).onclick();
}

function watchTable() {
  byId("lane").append(...LANES.map((name) => new Option(name, name)));
  byId("search").oninput = byId("lane").onchange = filterEvents;
  byId("scope").onclick = () => setScope("", null);
  byId("viewport").onscroll = () => {
    if (byId("viewport").scrollTop === settledScroll) return;
    settledScroll = byId("viewport").scrollTop;
    firstRow = Math.round((settledScroll / scrollRange()) * lastFirstRow());
    drawRows();
  };
}

showHeader();
showFindings();
showDenials();
showSteps();
showActivity();
byId("tree").append(rows(loadProcesses(), (node) => processNode(node, 8)));
loadEvents();
lastMs = events.ms.reduce((a, b) => Math.max(a, b), 1);
drawTimeline();
watchTimeline();
watchTable();
filterEvents();
