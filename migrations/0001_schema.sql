-- One schema for SQLite and PostgreSQL. Times are microseconds since 1970, flags are 0 or 1, and whatever a
-- user, model or tool wrote is JSON in a TEXT column, which also lets PostgreSQL hold a NUL.

CREATE TABLE runs (
    id           TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    -- Set if it is listed, which a sub-agent's run, a gathered message and an erased one are not.
    agent        TEXT,
    -- Arrival order among the conversation's open runs.
    position     BIGINT NOT NULL,
    status       TEXT NOT NULL,
    fence        BIGINT NOT NULL,
    takeovers    BIGINT NOT NULL,
    -- 1 once its transcript has been erased, and 2 once its user and its calls have been too.
    erased       BIGINT NOT NULL DEFAULT 0,
    -- When a worker may take the run: the end of the lease if it is running, at once if it is queued.
    due_at       BIGINT,
    -- The memory that it is part of once it has ended.
    history      TEXT,
    batch        TEXT,
    dedupe_key   TEXT,
    created_at   BIGINT NOT NULL,
    ended_at     BIGINT,
    origin       TEXT NOT NULL,
    input        TEXT NOT NULL,
    given        TEXT NOT NULL,
    files        TEXT,
    usage        TEXT NOT NULL,
    output       TEXT,
    error        TEXT,
    steps        TEXT NOT NULL,
    recalled     TEXT
);
CREATE INDEX runs_by_conversation ON runs (conversation, ended_at);
CREATE INDEX runs_by_agent ON runs (agent, id) WHERE agent IS NOT NULL;
CREATE INDEX runs_failed ON runs (id, agent) WHERE status = 'failed';
CREATE INDEX runs_due ON runs (due_at) WHERE due_at IS NOT NULL;
CREATE UNIQUE INDEX runs_once ON runs (dedupe_key) WHERE dedupe_key IS NOT NULL;
CREATE INDEX runs_by_history ON runs (history, ended_at) WHERE history IS NOT NULL AND ended_at IS NOT NULL;
CREATE INDEX runs_by_batch ON runs (batch, status, id) WHERE batch IS NOT NULL AND ended_at IS NULL;

-- What is known of a history besides its runs. Most have no row.
CREATE TABLE memories (
    history          TEXT PRIMARY KEY,
    -- The runs that ended before this are forgotten.
    cleared_at       BIGINT NOT NULL,
    summary          TEXT,
    summarised_until BIGINT NOT NULL,
    -- Set while the summary may be behind: when a worker may take it, and whose message caused that.
    due_at           BIGINT,
    origin           TEXT
);
CREATE INDEX memories_due ON memories (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE images (
    id           TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    agent        TEXT NOT NULL,
    at           BIGINT NOT NULL,
    size         BIGINT NOT NULL,
    media_type   TEXT NOT NULL,
    base64       TEXT NOT NULL
);
CREATE INDEX images_by_conversation ON images (conversation);
CREATE INDEX images_by_agent ON images (agent, at, size);

-- What models have been asked for, by day in UTC. A request counts for its `maker` and for each agent above that.
CREATE TABLE spending (
    day           TEXT NOT NULL,
    agent         TEXT NOT NULL,
    -- A user's account, or '' for all users.
    owner         TEXT NOT NULL,
    maker         TEXT NOT NULL,
    model         TEXT NOT NULL,
    -- On PostgreSQL a sum is spread over several rows, so that commits do not wait for each other.
    shard         BIGINT NOT NULL,
    requests      BIGINT NOT NULL,
    input_tokens  BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    -- In billionths.
    cost          BIGINT NOT NULL,
    milliseconds  BIGINT NOT NULL,
    PRIMARY KEY (owner, day, agent, maker, model, shard)
);

-- The latest alert on each subject that must not be raised again and again.
CREATE TABLE alerts (
    subject      TEXT PRIMARY KEY,
    agent        TEXT,
    -- The one that its text may quote.
    conversation TEXT,
    at           BIGINT NOT NULL,
    text         TEXT NOT NULL
);
CREATE INDEX alerts_by_time ON alerts (at);

-- Since when each schedule has had its times. It makes up for none before that.
CREATE TABLE schedules (
    name  TEXT PRIMARY KEY,
    times TEXT NOT NULL,
    since BIGINT NOT NULL
);

-- The latest tokens of an OAuth grant, encrypted, and until when a process is renewing them.
CREATE TABLE grants (
    id            TEXT PRIMARY KEY,
    sealed        TEXT NOT NULL,
    claimed_until BIGINT NOT NULL
);

CREATE TABLE calls (
    id           TEXT PRIMARY KEY,
    run_id       TEXT NOT NULL,
    conversation TEXT NOT NULL,
    -- The one that the user talks to.
    agent        TEXT NOT NULL,
    approval_id  TEXT,
    digest       TEXT NOT NULL,
    -- Before any edit.
    first_digest TEXT NOT NULL,
    policy       TEXT NOT NULL,
    -- Identifies the business action, for a tool with `unique_by`.
    action       TEXT,
    -- The call that this one follows up, or has joined.
    leader       TEXT,
    state        TEXT NOT NULL,
    attempts     BIGINT NOT NULL,
    untrusted    BIGINT NOT NULL,
    doubtful     BIGINT NOT NULL,
    raised_again BIGINT NOT NULL,
    skipped      TEXT,
    created_at   BIGINT NOT NULL,
    ended_at     BIGINT,
    origin       TEXT NOT NULL,
    frozen       TEXT NOT NULL,
    facts        TEXT NOT NULL,
    sequels      TEXT NOT NULL,
    result       TEXT
);
CREATE INDEX calls_by_run ON calls (run_id);
CREATE UNIQUE INDEX calls_parked_once ON calls (conversation, first_digest) WHERE state = 'waiting' AND leader IS NULL;
CREATE INDEX calls_by_action ON calls (action) WHERE action IS NOT NULL;
CREATE UNIQUE INDEX calls_one_at_a_time ON calls (action) WHERE action IS NOT NULL AND state IN ('waiting', 'running', 'unknown');
CREATE INDEX calls_by_leader ON calls (leader) WHERE leader IS NOT NULL;
CREATE INDEX calls_failed ON calls (ended_at) WHERE state = 'failed' AND (approval_id IS NOT NULL OR leader IS NOT NULL);
CREATE INDEX calls_unknown ON calls (id) WHERE state = 'unknown';

CREATE TABLE approvals (
    id         TEXT PRIMARY KEY,
    call_id    TEXT NOT NULL,
    -- Its agent and its reviews, with spaces between them. They settle who sees it.
    queue      TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    requester  TEXT NOT NULL,
    state      TEXT NOT NULL,
    -- Its next reminder, escalation or deadline. NULL once it has ended.
    due_at     BIGINT,
    -- Set if its ending starts a cooldown for the requester.
    refused_at BIGINT,
    record     TEXT NOT NULL
);
CREATE INDEX approvals_by_state ON approvals (state, id);
-- These three say "pending" without naming `state`, or the planner would prefer the index above and read all that are.
CREATE INDEX approvals_due ON approvals (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX approvals_by_requester ON approvals (requester) WHERE due_at IS NOT NULL;
CREATE INDEX approvals_by_urgency ON approvals (queue, expires_at, id) WHERE due_at IS NOT NULL;
CREATE INDEX approvals_refused ON approvals (requester, refused_at) WHERE refused_at IS NOT NULL;

-- What each approval can be found by: its reviews, agents, tool and people, and the words of its arguments.
CREATE TABLE terms (
    term        TEXT NOT NULL,
    approval_id TEXT NOT NULL,
    PRIMARY KEY (term, approval_id)
);

-- How the approvals of each day in UTC ended, and how long people took to decide.
CREATE TABLE tallies (
    day            TEXT NOT NULL,
    agent          TEXT NOT NULL,
    tool           TEXT NOT NULL,
    shard          BIGINT NOT NULL,
    approved       BIGINT NOT NULL,
    -- Those of the approved that a reviewer changed.
    edited         BIGINT NOT NULL,
    rejected       BIGINT NOT NULL,
    timed_out      BIGINT NOT NULL,
    in_a_minute    BIGINT NOT NULL,
    in_ten_minutes BIGINT NOT NULL,
    in_an_hour     BIGINT NOT NULL,
    in_four_hours  BIGINT NOT NULL,
    in_a_day       BIGINT NOT NULL,
    later          BIGINT NOT NULL,
    PRIMARY KEY (day, agent, tool, shard)
);

-- What each call that ran unreviewed took from an allowance, in millionths.
CREATE TABLE draws (
    account TEXT NOT NULL,
    at      BIGINT NOT NULL,
    call_id TEXT NOT NULL,
    amount  BIGINT NOT NULL,
    PRIMARY KEY (account, at, call_id)
);

CREATE TABLE links (
    account  TEXT PRIMARY KEY,
    customer TEXT NOT NULL
);
CREATE INDEX links_by_customer ON links (customer);

CREATE TABLE photos (
    conversation TEXT NOT NULL,
    at           BIGINT NOT NULL,
    photo        TEXT NOT NULL
);
CREATE INDEX photos_by_conversation ON photos (conversation, at);

CREATE TABLE handoffs (
    id           TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    requester    TEXT NOT NULL,
    agent        TEXT NOT NULL,
    tool         TEXT NOT NULL,
    is_open      BIGINT NOT NULL,
    -- Set while the user is waiting for staff.
    due_at       BIGINT,
    record       TEXT NOT NULL
);
CREATE UNIQUE INDEX handoffs_open ON handoffs (conversation) WHERE is_open = 1;
CREATE INDEX handoffs_by_conversation ON handoffs (conversation);
CREATE INDEX handoffs_by_requester ON handoffs (requester) WHERE is_open = 1;
CREATE INDEX handoffs_due ON handoffs (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE notes (
    agent   TEXT NOT NULL,
    owner   TEXT NOT NULL,
    call_id TEXT NOT NULL,
    note    TEXT NOT NULL,
    PRIMARY KEY (agent, owner, call_id)
);

-- The audit log. No statement updates or deletes a row.
CREATE TABLE events (
    chain       TEXT NOT NULL,
    position    BIGINT NOT NULL,
    at          BIGINT NOT NULL,
    subject     TEXT NOT NULL,
    kind        TEXT NOT NULL,
    actor       TEXT,
    detail      TEXT NOT NULL,
    values_hash TEXT,
    hash        TEXT NOT NULL,
    PRIMARY KEY (chain, position)
);
CREATE INDEX events_by_subject ON events (subject);

-- The last event of each chain. Holding its row is the right to append.
CREATE TABLE event_chains (
    chain  TEXT PRIMARY KEY,
    length BIGINT NOT NULL,
    hash   TEXT NOT NULL
);

-- The personal part of an event, which can be erased.
CREATE TABLE event_values (
    chain    TEXT NOT NULL,
    position BIGINT NOT NULL,
    owner    TEXT NOT NULL,
    content  TEXT NOT NULL,
    PRIMARY KEY (chain, position)
);

-- The outbox. A card stays, so that it can be updated. Anything else goes once it is sent.
CREATE TABLE deliveries (
    id         TEXT PRIMARY KEY,
    channel    TEXT NOT NULL,
    -- Deliveries that share a lane go out in order.
    lane       TEXT NOT NULL,
    -- One of these is set for a card.
    call_id    TEXT,
    handoff_id TEXT,
    state      TEXT NOT NULL,
    -- Grows when the card's approval changes, so that a change during a send is not lost.
    version    BIGINT NOT NULL,
    fence      BIGINT NOT NULL,
    failures   BIGINT NOT NULL,
    due_at     BIGINT NOT NULL,
    queued_at  BIGINT NOT NULL,
    -- Its turn under the channel's rate limit, if it has had to wait for one.
    booked_for BIGINT,
    address    TEXT NOT NULL,
    content    TEXT NOT NULL,
    receipt    TEXT,
    error      TEXT
);
CREATE INDEX deliveries_due ON deliveries (channel, due_at) WHERE state = 'pending';
CREATE INDEX deliveries_by_lane ON deliveries (lane, id) WHERE state = 'pending';
CREATE INDEX deliveries_by_call ON deliveries (call_id) WHERE call_id IS NOT NULL;
CREATE INDEX deliveries_by_handoff ON deliveries (handoff_id) WHERE handoff_id IS NOT NULL;
CREATE INDEX deliveries_by_thread ON deliveries (receipt) WHERE handoff_id IS NOT NULL;
CREATE INDEX deliveries_failing ON deliveries (id) WHERE error IS NOT NULL;

-- Sign-in links, sessions, review links, spent customer links and albums that are meant for a bot. Only a hash of each is kept.
CREATE TABLE tokens (
    hash        TEXT PRIMARY KEY,
    purpose     TEXT NOT NULL,
    person      TEXT NOT NULL,
    approval_id TEXT,
    expires_at  BIGINT NOT NULL
);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);

-- The current config's generation, what is paused, and which agents have ever been taken over.
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- What each MCP server offers, and what of that an admin has accepted.
CREATE TABLE pins (
    name     TEXT PRIMARY KEY,
    revision BIGINT NOT NULL,
    record   TEXT NOT NULL
);

-- Jobs that only one process does at a time, such as polling a Telegram bot.
CREATE TABLE leads (
    name     TEXT PRIMARY KEY,
    holder   TEXT NOT NULL,
    lasts_to BIGINT NOT NULL
);

-- The rate limits that all processes share, by the hash of what each limits.
CREATE TABLE rates (
    name        TEXT PRIMARY KEY,
    -- When all the turns that were taken will have been made up for.
    clear_at    BIGINT NOT NULL,
    -- A service has asked not to be sent anything before this.
    rests_until BIGINT NOT NULL
);
