-- The starter's shop, with made-up orders. Every visitor starts with the rows of the customer 'sample'.
-- Their first refund of an order gives them a row of their own, and later refunds change that row.

CREATE TABLE orders (
    customer TEXT NOT NULL,
    id       TEXT NOT NULL,
    item     TEXT NOT NULL,
    total    NUMERIC NOT NULL,
    refunded NUMERIC NOT NULL,
    currency TEXT NOT NULL,
    PRIMARY KEY (customer, id),
    CONSTRAINT "a refund cannot be more than the total" CHECK (refunded <= total)
);

INSERT INTO orders VALUES
    ('sample', '1041', 'Linen tea towels', 18, 0, 'EUR'),
    ('sample', '1042', 'Cast-iron teapot', 49.5, 0, 'EUR'),
    ('sample', '1043', 'Walnut serving board', 64, 0, 'EUR'),
    -- Somebody else's: no visitor can see or refund it.
    ('another customer', '2001', 'Copper kettle', 120, 0, 'EUR');
