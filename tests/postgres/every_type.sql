CREATE TYPE mood AS ENUM ('ok', 'not ok');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN price AS numeric(6, 2) CHECK (VALUE <> 13);

-- These types are sent in binary.
CREATE TABLE plain (
    id int PRIMARY KEY, small smallint, big bigint, single real, double float8, exact numeric, price price,
    flag bool, day date, clock time, stamp timestamp, instant timestamptz, uid uuid, doc jsonb, mood mood,
    words text, padded char(3)
);
INSERT INTO plain VALUES
    (1, -32768, -9223372036854775808, 0.1, 0.30000000000000004, 1.100, 0.5, true, '2024-02-29', '05:06:07.000001',
     '1999-12-31 23:59:59.5', '2024-06-01 12:00+02', gen_random_uuid(), '{"a": [1.10, null, "é\n"]}', 'not ok',
     E'tab\t line\r\n back\\ \\N \b\f\013 "é"', 'a'),
    (2, 32767, 9223372036854775807, 3.4028235e38, 5e-324, -0.000000000000000000000000000000000000000000012, -9999.99,
     false, '0044-03-15 BC', '24:00', '0001-01-01 00:00:01 BC', '1850-01-01 00:00Z', NULL, '"123"', 'ok', '', ''),
    (3, 0, 0, 'NaN', '-Infinity', 'NaN', 'NaN', NULL, 'infinity', '00:00', '-infinity', 'infinity', NULL, '12', NULL,
     '\.', NULL),
    (4, 1, 1, 16777216, '-0', 10 ^ 60::numeric, 0, NULL, '5874897-12-31', NULL, '294276-12-31 23:59:59.999999',
     '0044-03-15 12:00Z BC', NULL, '[]', NULL, 'NULL', NULL),
    (5, 1, 1, 1e-45, 1.7976931348623157e308, '-Infinity', 1000, NULL, '0001-01-01', NULL, NULL,
     '9999-12-31 23:59:59Z', NULL, '"[1]"', NULL, NULL, NULL);

-- With these beside them, all are sent as text.
CREATE TABLE mixed AS SELECT *,
    ARRAY[exact, NULL] exacts, ARRAY[words, padded] texts, ARRAY[day] days, ARRAY[instant] instants,
    ARRAY[doc] docs, ARRAY[mood] moods, ARRAY[price] prices, ARRAY[[id, 2], [3, NULL]] grid,
    '[0:1]={1,2}'::int[] bounded, '{}'::bool[] nothing, ARRAY[box '(1,1),(0,0)', box '(3,3),(2,2)'] boxes,
    convert_to(words, 'UTF8') bytes, ARRAY['\x00ff'::bytea] blobs, interval '-1 year 2 days -03:04:05.678' span,
    timetz '05:06:07.5+05:30' zoned, 1234.5::money cash, inet '192.0.2.1/24' address, B'101' bits,
    (id, words)::pair pair, tstzrange('2024-01-01Z', NULL) period, 'a:1 b'::tsvector lexemes, '1 2'::int2vector vector
FROM plain;
ALTER TABLE mixed ADD PRIMARY KEY (id);
