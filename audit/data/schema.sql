-- The record, format 2. Readers compare each statement with the database's own copy, so any change to a
-- statement needs a new RECORD_FORMAT, with this file kept as schema-2.sql. A blank line ends a statement.
-- Rows are only ever appended, with ids that count up from 1; `chain` holds their hashes.

-- About the session. The last row with a name wins.
CREATE TABLE facts(id INTEGER PRIMARY KEY, name TEXT, value);

-- A path is split after its last slash: `prefix` is the string that holds its directory, or 0.
CREATE TABLE strings(id INTEGER PRIMARY KEY, prefix INTEGER, text TEXT);

-- What many calls have in common. The columns from `operation_name` to `address` refer to strings.
CREATE TABLE shapes(id INTEGER PRIMARY KEY, kind INTEGER, operation INTEGER, facts INTEGER, refusal INTEGER,
  decision INTEGER, fixed INTEGER, enforced INTEGER, masked INTEGER, depth INTEGER, port INTEGER,
  signal INTEGER, recipient INTEGER, relations INTEGER, operation_name INTEGER, rule INTEGER,
  program INTEGER, second INTEGER, interpreter INTEGER, argv INTEGER, address INTEGER, policy INTEGER);

-- One row for each event; `id` is its seq.
CREATE TABLE calls(id INTEGER PRIMARY KEY, time_ns INTEGER, process INTEGER, pid INTEGER, errno INTEGER,
  target INTEGER, shape INTEGER, refusing INTEGER, step INTEGER);

CREATE INDEX calls_refusing ON calls(id) WHERE refusing;

-- What became known about an event after its row was written. The last row of a kind wins.
CREATE TABLE remarks(id INTEGER PRIMARY KEY, seq INTEGER, kind INTEGER, first, second);

CREATE INDEX remarks_seq ON remarks(seq);

CREATE TABLE images(id INTEGER PRIMARY KEY, process INTEGER, parent INTEGER, pid INTEGER, forked INTEGER,
  start_ns INTEGER, program INTEGER, argv INTEGER, cwd INTEGER);

CREATE INDEX images_process ON images(process);

CREATE TABLE exits(id INTEGER PRIMARY KEY, process INTEGER, end_ns INTEGER, status INTEGER);

CREATE INDEX exits_process ON exits(process);

-- Each change of policy; the event `seq` announces it. Policy 0, the first, is among the facts.
CREATE TABLE revisions(id INTEGER PRIMARY KEY, seq INTEGER, time_ns INTEGER, options TEXT,
  policy TEXT, policy_state TEXT);

-- A step as it stood when it began, was named, returned or ended. The last row of a step wins.
CREATE TABLE stages(id INTEGER PRIMARY KEY, step INTEGER, kind INTEGER, by_agent INTEGER, start_ns INTEGER,
  end_ns INTEGER, gone_ns INTEGER, status INTEGER, background INTEGER, command TEXT);

-- These two come from the agent's transcript. A prompt's `id` is its number. The last label of a step wins.
CREATE TABLE prompts(id INTEGER PRIMARY KEY, time_ns INTEGER, text TEXT);

CREATE TABLE labels(id INTEGER PRIMARY KEY, step INTEGER, tool TEXT, call_id TEXT, detail TEXT);

-- A link names the last row of each table that it covers. The newest link is rewritten as it grows.
CREATE TABLE chain(id INTEGER PRIMARY KEY, facts INTEGER, strings INTEGER, shapes INTEGER, calls INTEGER,
  remarks INTEGER, images INTEGER, exits INTEGER,
  revisions INTEGER,
  stages INTEGER, prompts INTEGER, labels INTEGER,
  denials INTEGER, spooled INTEGER, digest BLOB);

CREATE VIEW texts AS
SELECT s.id, coalesce(p.text, '') || s.text AS text FROM strings s LEFT JOIN strings p ON p.id = s.prefix;

CREATE VIEW events AS
SELECT c.id AS seq, c.time_ns, c.pid,
  (SELECT text FROM strings WHERE id = s.program) AS program,
  CASE s.kind WHEN 0 THEN 'file' WHEN 1 THEN 'command' WHEN 2 THEN 'network' WHEN 3 THEN 'unix'
    WHEN 4 THEN 'signal' WHEN 5 THEN 'syscall' WHEN 6 THEN 'policy' WHEN 7 THEN 'http' END AS kind,
  (SELECT text FROM strings WHERE id = s.operation_name) AS operation,
  (SELECT text FROM texts WHERE id = c.target) AS target,
  CASE s.kind WHEN 1
    THEN (SELECT group_concat(j.value, ' ') FROM strings a, json_each(a.text) j WHERE a.id = s.argv)
    ELSE (SELECT text FROM texts WHERE id = s.second) END AS detail,
  CASE s.decision WHEN 0 THEN 'allow' WHEN 1 THEN 'deny' WHEN 2 THEN 'audit' WHEN 3 THEN 'approve'
    WHEN 4 THEN 'soft_delete' WHEN 5 THEN 'redirect' WHEN 6 THEN 'absorb' END AS decision,
  (SELECT text FROM strings WHERE id = s.rule) AS rule,
  s.enforced,
  nullif(coalesce((SELECT first FROM remarks WHERE seq = c.id AND kind = 64 ORDER BY id DESC), c.errno), -1)
    AS errno,
  c.process AS process_id,
  (SELECT first FROM remarks WHERE seq = c.id AND kind = 1 ORDER BY id DESC) AS approval,
  s.policy,
  (SELECT CAST(first AS INTEGER) FROM remarks WHERE seq = c.id AND kind = 4 ORDER BY id DESC) AS status,
  nullif(c.step, 0) AS step
FROM calls c LEFT JOIN shapes s ON s.id = c.shape;

CREATE VIEW processes AS
SELECT i.process AS id, nullif(i.parent, 0) AS parent_id, i.pid,
  (SELECT text FROM strings WHERE id = i.program) AS program,
  (SELECT text FROM strings WHERE id = i.argv) AS argv,
  (SELECT text FROM strings WHERE id = i.cwd) AS cwd,
  i.start_ns, e.end_ns,
  CASE WHEN e.status < 0 THEN NULL WHEN e.status & 127 THEN 128 + (e.status & 127)
    ELSE e.status >> 8 END AS exit_status,
  i.forked
FROM images i LEFT JOIN exits e ON e.process = i.process;

CREATE VIEW steps AS
SELECT s.step, p.id AS prompt, p.text AS prompt_text,
  CASE s.kind WHEN 1 THEN 'edits' ELSE 'command' END AS kind, s.command, l.tool, l.call_id, l.detail,
  s.start_ns, nullif(s.end_ns, 0) AS end_ns,
  CASE WHEN s.kind = 1 OR s.end_ns = 0 THEN NULL WHEN s.status & 127 THEN 128 + (s.status & 127)
    ELSE s.status >> 8 END AS exit_status,
  s.background
FROM (SELECT max(id), * FROM stages GROUP BY step) s
LEFT JOIN (SELECT max(id), * FROM labels GROUP BY step) l ON l.step = s.step
LEFT JOIN prompts p ON s.by_agent AND p.id = (SELECT max(id) FROM prompts WHERE time_ns <= s.start_ns);

CREATE VIEW policies AS
SELECT id, seq, time_ns, options, policy FROM revisions;

CREATE VIEW notes AS
SELECT seq, CASE kind WHEN 0 THEN 'stack' WHEN 1 THEN 'approval' WHEN 2 THEN 'redirect'
  WHEN 3 THEN 'reason' WHEN 4 THEN 'status' END AS kind, first AS text
FROM remarks WHERE kind < 64;

CREATE VIEW traffic AS
SELECT seq, first AS sent, second AS received FROM remarks
WHERE id IN (SELECT max(id) FROM remarks WHERE kind = 65 GROUP BY seq);

CREATE VIEW session AS
WITH f(n, v) AS (SELECT name, value FROM facts WHERE id IN (SELECT max(id) FROM facts GROUP BY name)),
  pairs(n, v) AS (
    SELECT n, json_group_object(substr(value, 1, instr(value, '=') - 1), substr(value, instr(value, '=') + 1))
    FROM (SELECT n, v FROM f WHERE n IN ('labels', 'variables')), json_each(v) GROUP BY n)
SELECT max(CASE n WHEN 'id' THEN v END) AS id,
  max(CASE n WHEN 'command' THEN v END) AS command,
  max(CASE n WHEN 'cwd' THEN v END) AS cwd,
  max(CASE n WHEN 'workspace' THEN v END) AS workspace,
  coalesce((SELECT v FROM pairs WHERE n = 'labels'), '{}') AS labels,
  max(CASE n WHEN 'agent' THEN v END) AS agent,
  max(CASE n WHEN 'task' THEN v END) AS task,
  max(CASE n WHEN 'audit_only' THEN v END) AS audit_only,
  max(CASE n WHEN 'policy_name' THEN v END) AS policy_name,
  max(CASE n WHEN 'policy' THEN v END) AS policy,
  coalesce((SELECT v FROM pairs WHERE n = 'variables'), '{}') AS variables,
  max(CASE n WHEN 'layers' THEN v END) AS layers,
  max(CASE n WHEN 'not_recorded' THEN v END) AS not_recorded,
  max(CASE n WHEN 'removed_variables' THEN v END) AS removed_variables,
  max(CASE n WHEN 'hostname' THEN v END) AS hostname,
  max(CASE n WHEN 'user' THEN v END) AS user,
  max(CASE n WHEN 'version' THEN v END) AS version,
  max(CASE n WHEN 'supervisor_pid' THEN v END) AS supervisor_pid,
  max(CASE n WHEN 'start_ns' THEN v END) AS start_ns,
  max(CASE n WHEN 'end_ns' THEN v END) AS end_ns,
  max(CASE n WHEN 'cause' THEN v END) AS cause,
  coalesce(max(CASE n WHEN 'cause' THEN v END), 'unfinished') AS outcome,
  nullif(max(CASE n WHEN 'exit_status' THEN v END), -1) AS exit_status,
  max(CASE n WHEN 'message' THEN v END) AS message,
  (SELECT calls FROM chain ORDER BY id DESC) AS events,
  (SELECT denials FROM chain ORDER BY id DESC) AS denials,
  (SELECT lower(hex(digest)) FROM chain ORDER BY id DESC) AS digest
FROM f;
