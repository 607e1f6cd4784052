use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Each line of `cases` is a text, ` => ` and a part of the first fault in it.
#[track_caller]
fn assert_refuses<T: std::fmt::Debug>(parse: fn(&str) -> Parsed<T>, cases: &str) {
    for line in cases.trim().lines().map(str::trim) {
        let (text, said) = line.split_once(" => ").unwrap();
        let faults = parse(text).expect_err(text);
        assert!(faults[0].message.contains(said), "{line}\n{faults:?}");
    }
}

#[test]
fn each_function_becomes_a_numbered_parameter() {
    for (written, sent) in [
        ("SELECT ${body.a}, ${header.b}::int;", "SELECT $1, $2::int"),
        (" SELECT ${body}||${body} -- the end", "SELECT $1||$2"),
        ("SELECT 'it''s; $1', \"a;\"\"b\", ${body}", "SELECT 'it''s; $1', \"a;\"\"b\", $1"),
        (r"SELECT E'\';', '\', ${body}", r"SELECT E'\';', '\', $1"),
        ("SELECT $a$ ' $$ ; $a$, a$1, ${body}", "SELECT $a$ ' $$ ; $a$, a$1, $1"),
        ("SELECT /* ' /* ; */ \" */ ${body}", "SELECT /* ' /* ; */ \" */ $1"),
        ("SELECT '{{1}}', größe ? ${body.replace('}', ';')}", "SELECT '{{1}}', größe ? $1"),
        ("SELECT 1 ORDER BY ${body} <-> place", "SELECT 1 ORDER BY $1 <-> place"),
        ("SELECT '{{a,b},{c,d}}', '{{a},{b}}'", "SELECT '{{a,b},{c,d}}', '{{a},{b}}'"),
        ("SET LOCAL lock_timeout = 5", "SET LOCAL lock_timeout = 5"),
    ] {
        assert_eq!(parse(written).unwrap().text, sent);
    }
}

#[test]
fn a_mistake_is_refused_with_its_fix() {
    assert_refuses(
        parse,
        r#"
        SELECT '${body}' => needs no quotes
        SELECT 1 WHERE a LIKE E'\'%${body}%' => `LIKE '%' || ${body.name} || '%'`
        DO $$ BEGIN PERFORM ${body}; END $$ => inside an SQL string
        SELECT $$a$${body} => inside an SQL string
        SELECT $${body}$$ => inside an SQL string
        SELECT "${header.column}" => cannot name a table
        INSERT INTO ${header.table} VALUES (1) => cannot name a table
        SELECT * FROM orders_${header.year} => part of a name
        SELECT ${body}0 => part of a name
        SELECT 1 -- ${body} => inside a comment
        SELECT /* /* */ ${body} */ 1 => inside a comment
        SELECT $1 => `${body.id}`
        SELECT :#id => no `:#`
        SELECT {{limit}} => `${properties:name}`
        SELECT 1 WHERE shop = 'eu-{{shop:bonn}}' => `${properties:name}`, with no quotes
        SELECT "{{column}}" => has no `{{placeholders}}`
        SELECT ${bodi} => body
        SELECT 1; SELECT 2 => its own `.sql(..)`
        begin => `.transaction("postgres")
        /* now */ COMMIT; => `.transaction("postgres")
        ROLLBACK TO a => `.fail(
        SAVEPOINT a => `do_try`
        SET search_path = a => `SET LOCAL`
        COPY t FROM STDIN => jsonb_populate_recordset
        ${body} => cannot supply the statement
        NOTIFY jobs, ${body} => pg_notify
        SELECT 1 WHERE a NOT IN (${body.ids}) => `= ANY(${..})`
        SELECT 1 ORDER BY ${header.sort} DESC => would not sort
        SELECT 1 ORDER BY a[1], f(b, c), ${header.sort} => would not sort
        SELECT 1 ORDER BY ${header.sort}::text, a => would not sort
        SELECT 1 ORDER BY (${header.sort})::varchar(9) LIMIT 1 + 1 => would not sort
        SELECT rank() OVER (ORDER BY a, CAST(${header.sort} AS text)) + 1 => would not sort
        SELECT set_config('a', ${body}, false) => ${header.tenant}, true)
        SELECT pg_catalog.set_config('a', f(1, true), ${body}) => would stay on a connection
        SELECT pg_advisory_lock(${body}) => `pg_advisory_xact_lock`
        SELECT 'a => never closed
        SELECT (1 => never closed
        SELECT 1) => closes nothing
        ; => expected an SQL statement
        "#,
    );
}

#[test]
fn a_parameter_may_be_part_of_what_is_sorted_by() {
    for order in [
        "a, ${body}::vector <-> place",
        "${body} IN (a, b) DESC",
        "coalesce(a, ${body}), ARRAY[a, ${body}, b]",
        "(${body}::int[])[a]",
        "a LIMIT ${body}",
        "a RETURNING a, ${body}",
    ] {
        parse(&format!("INSERT INTO u SELECT a, ${{body}} FROM t ORDER BY {order}")).expect(order);
    }
}

#[test]
fn a_statement_that_only_makes_a_setting_needs_a_transaction() {
    for (text, needs_transaction) in [
        ("SET LOCAL lock_timeout = 5", true),
        ("SET CONSTRAINTS ALL DEFERRED", true),
        ("SELECT set_config('a', lower(${body}), true) AS a", true),
        ("SELECT set_config('a', ${body}, true), book(1)", false),
        ("UPDATE t SET a = 1", false),
        ("SELECT 1", false),
    ] {
        assert_eq!(parse(text).unwrap().needs_transaction, needs_transaction, "{text}");
    }
}

#[test]
fn on_consume_picks_its_row_only_by_what_is_in_a_where() {
    for (text, picks_by_id) in [
        ("UPDATE t SET a = ${body.a} WHERE id = ${body.id} AND b = ${body.b}", true),
        ("WITH d AS (DELETE FROM t WHERE id = ${body.id} RETURNING *) INSERT INTO u TABLE d", true),
        ("INSERT INTO done VALUES (${body.id}) ON CONFLICT (id) DO UPDATE SET n = 1", true),
        ("CALL finish(${body})", true),
        ("CALL finish(${body.customer})", false),
        ("DELETE FROM t WHERE customer = ${body.customer} RETURNING ${body.id}", false),
        ("UPDATE t SET last = ${body.id} WHERE customer = ${body.customer}", false),
    ] {
        assert_eq!(parse_on_consume(text).unwrap().picks_rows_by("id"), picks_by_id, "{text}");
    }
}

#[test]
fn the_text_shows_whether_it_gives_rows_and_may_write() {
    for (text, rows, may_write) in [
        ("select * from t", Rows::Always, false),
        ("(SELECT a FROM s.t) UNION (SELECT 1)", Rows::Always, false),
        ("WITH update AS (SELECT a FROM t) SELECT * FROM update FOR UPDATE", Rows::Always, false),
        ("SELECT book(1)", Rows::Always, true),
        ("SELECT * FROM shop.book(1)", Rows::Always, true),
        ("WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d", Rows::Always, true),
        ("WITH d AS (DELETE FROM t RETURNING *) INSERT INTO u SELECT * FROM d", Rows::Never, true),
        ("INSERT INTO t VALUES ('returning')", Rows::Never, true),
        ("UPDATE t SET a = 1 returning a", Rows::Always, true),
        ("SELECT a INTO u FROM t", Rows::Never, true),
        ("CALL book(1)", Rows::Perhaps, true),
        ("TRUNCATE t", Rows::Never, true),
    ] {
        let statement = parse(text).unwrap();
        assert_eq!((statement.rows, statement.may_write), (rows, may_write), "{text}");
    }
}

#[test]
fn a_source_refuses_what_would_hide_or_lose_rows() {
    parse_query("SELECT t.limit, (SELECT 1 LIMIT 1) FROM t ORDER BY id;").unwrap();
    assert_refuses(
        parse_query,
        "
        SELECT * FROM t LIMIT 10 => `prefetch`
        SELECT * FROM t FOR UPDATE SKIP LOCKED => by a lease
        SELECT * FROM t WHERE a = ${header.a} => before there is a message
        DELETE FROM t RETURNING * => changes nothing
        WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d => changes nothing
        ",
    );
    assert_refuses(
        parse_on_consume,
        "
        DELETE FROM t => `WHERE id = ${body.id}`
        UPDATE t SET done = true, result = ${body.url} => for every row
        UPDATE t SET result = ${body.id} WHERE NOT done => for every row
        UPDATE t SET a = (SELECT a FROM u WHERE id = ${body.id}) => for every row
        WITH d AS (DELETE FROM t) DELETE FROM u WHERE id = ${body.id} => for every row
        DELETE FROM t WHERE id = ${header.id} => only the row
        ",
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::with_cases(2000) })]

    #[test]
    fn no_text_panics_or_leaves_a_function_in_the_statement(
        text in r#"(SELECT )?(\$\{body\}|\$\{|\$\$|\$a\$|--|/\*|\*/|E'|WITH |UPDATE |WHERE |ORDER BY |set_config|[ '"\\$;()a1é\n]){0,12}"#,
    ) {
        _ = (parse_query(&text), parse_on_consume(&text));
        match parse(&text) {
            Ok(statement) => prop_assert_eq!(statement.text.find("${body}"), None),
            Err(faults) => prop_assert!(faults.iter().all(|it| text.get(it.range.clone()).is_some())),
        }
    }
}
