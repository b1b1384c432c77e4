-- A shop with made-up customers and orders.

CREATE TABLE customers (
    id    TEXT PRIMARY KEY,
    name  TEXT NOT NULL,
    email TEXT NOT NULL,
    tier  TEXT NOT NULL
);

CREATE TABLE orders (
    id       TEXT PRIMARY KEY,
    customer TEXT NOT NULL REFERENCES customers,
    item     TEXT NOT NULL,
    total    NUMERIC NOT NULL,
    refunded NUMERIC NOT NULL,
    CONSTRAINT "a refund cannot be more than the total" CHECK (refunded BETWEEN 0 AND total)
);

-- The shop's own mailer would send these.
CREATE TABLE outbox (
    recipient TEXT NOT NULL,
    text      TEXT NOT NULL
);

INSERT INTO customers VALUES
    ('c-17', 'Robin', 'robin@example.com', 'gold'),
    ('c-18', 'Kim', 'kim@example.com', 'new');

INSERT INTO orders VALUES
    ('1041', 'c-17', 'Linen tea towels', 18, 0),
    ('1042', 'c-17', 'Cast-iron teapot', 49.5, 0),
    ('1043', 'c-17', 'Walnut serving board', 64, 0),
    ('2001', 'c-18', 'Copper kettle', 120, 0);
