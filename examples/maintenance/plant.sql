CREATE TABLE tickets (
    id         INTEGER PRIMARY KEY,
    machine_id TEXT NOT NULL,
    summary    TEXT NOT NULL
);
