CREATE TABLE credits (account TEXT NOT NULL, amount REAL NOT NULL);

CREATE TABLE services (name TEXT PRIMARY KEY, state TEXT NOT NULL);
INSERT INTO services VALUES ('mail', 'delayed'), ('web', 'up');
