//! `sql` on PostgreSQL and MySQL, and `clickhouse`.

use super::setting;
use crate::support::*;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection};

const PASSWORD: &str = "the-readers-password";

/// A new database with a table of orders, and a user of the same name who can only read it.
struct Shop {
    url: String,
    readers_url: String,
}

impl Shop {
    async fn on(server: &str) -> Self {
        let (admin, name) =
            (setting(&format!("COUNTERSIGN_TEST_SQL_{server}")), format!("shop_{:x}", rand::random::<u32>()));
        let (start, host) = admin.split_once('@').unwrap();
        let (scheme, host) = (between(start, "", ":"), between(host, "", "/"));
        let shop = Self {
            url: format!("{start}@{host}/{name}"),
            readers_url: format!("{scheme}://{name}:{PASSWORD}@{host}/{name}"),
        };
        run(&admin, &format!("CREATE DATABASE {name}")).await;
        let (moment, reader) = match server {
            "MYSQL" => ("DATETIME(6)", format!("CREATE USER {name} IDENTIFIED BY '{PASSWORD}'")),
            _ => ("TIMESTAMP", format!("CREATE USER {name} PASSWORD '{PASSWORD}'")),
        };
        let set_up = format!(
            "CREATE TABLE orders (id BIGINT PRIMARY KEY, code CHAR(4), total DECIMAL(30, 2), day DATE, at {moment}, extra JSON, note TEXT);
             INSERT INTO orders (id, total) VALUES (1, 5); {reader}; GRANT SELECT ON orders TO {name}"
        );
        run(&shop.url, &set_up).await;
        shop
    }

    /// Each `:name` is an argument of the model's, whose type is the letter that the name starts with.
    fn tool(&self, statement: &str, rest: &str) -> String {
        let names = statement
            .split(" :")
            .skip(1)
            .map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap());
        let value = |name: &str| {
            let kind = match &name[..2] {
                "n_" => "number",
                "j_" => "json",
                _ => "string",
            };
            format!("params.{name} = \"{{{{ $fromAI('{name}', '', '{kind}', null) }}}}\"\n")
        };
        let params: String = std::collections::BTreeSet::from_iter(names).into_iter().map(value).collect();
        format!("kind = 'sql'\ndatabase = '{}'\nstatement = \"\"\"{statement} \"\"\"\n{params}{rest}", self.url)
    }
}

async fn run(url: &str, sql: &str) {
    let sql = sqlx::raw_sql(AssertSqlSafe(sql));
    match url.starts_with("mysql") {
        true => drop(sql.execute(&mut MySqlConnection::connect(url).await.unwrap()).await.unwrap()),
        false => drop(sql.execute(&mut PgConnection::connect(url).await.unwrap()).await.unwrap()),
    }
}

const READ: &str = "effect = 'read'";
const WRITE: &str = "review = 'none'";

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn decimals_dates_json_and_null_go_in_and_come_back_exact() {
    for server in ["POSTGRES", "MYSQL"] {
        let shop = Shop::on(server).await;
        let add = shop.tool("INSERT INTO orders VALUES ( :n_id, :code, :n_total, :day, :at, :j_extra, :note)", WRITE);
        let find =
            shop.tool("SELECT orders.*, code FROM orders WHERE id = :n_id AND total = :n_total AND id = :n_id", READ);
        let story = Story::plan().tool("add", &add).tool("find", &find).start([]).await;
        let key = r#""n_id":9007199254740993,"n_total":1234567890123456789012345.10"#;
        let order = format!(
            r#"{{{key},"code":"ż'--","day":"2030-01-31","at":"2030-01-31 09:30:00.123456","j_extra":{{"a":[18446744073709551615,null]}}}}"#
        );
        assert_eq!(story.result_of("robin", calls_raw("add", &order)).await, r#"{"rows_changed":1,"rows":[]}"#);
        assert_eq!(
            story.result_of("robin", calls_raw("find", &format!("{{{key}}}"))).await,
            r#"[{"id":9007199254740993,"code":"ż'--","total":1234567890123456789012345.10,"day":"2030-01-31","at":"2030-01-31T09:30:00.123456","extra":{"a":[18446744073709551615,null]},"note":null,"code_8":"ż'--"}]"#,
            "{server}"
        );
        assert_eq!(
            story.result_of("robin", calls_raw("find", &format!("{{{}}}", key.replace(".10", ".11")))).await,
            "[]",
            "{server}"
        );
        assert_has(&story.result_of("robin", calls_raw("add", &order)).await.to_lowercase(), "duplicate");
        story.finish().await;
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_read_cannot_write_and_a_write_that_matches_nothing_or_takes_too_long_has_failed() {
    for (server, sleep) in [("POSTGRES", "pg_sleep(20)::text = ''"), ("MYSQL", "SLEEP(20) = 0")] {
        let shop = Shop::on(server).await;
        let tools = [
            ("sneak", shop.tool("UPDATE orders SET total = 0", READ), "FAILED"),
            ("drop", shop.tool("DROP TABLE orders", READ), "FAILED"),
            ("miss", shop.tool("UPDATE orders SET total = 0 WHERE id = 2", WRITE), "FAILED: no row matched"),
            ("same", shop.tool("UPDATE orders SET total = 5 WHERE id = 1", WRITE), r#"{"rows_changed":1"#),
            (
                "slow",
                shop.tool(&format!("UPDATE orders SET total = 0 WHERE {sleep}"), &format!("{WRITE}\ntimeout = '1s'")),
                "FAILED",
            ),
            ("total", shop.tool("SELECT total FROM orders", READ), r#"[{"total":5.00}]"#),
        ];
        let story = tools.iter().fold(Story::plan(), |plan, (name, tool, _)| plan.tool(name, tool)).start([]).await;
        for (name, _, result) in tools {
            assert_has(
                &format!("{server} {name} {}", story.result_of("robin", calls(name, json!({}))).await),
                &format!("{name} {result}"),
            );
        }
        story.finish().await;
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn postgres_returns_rows_of_any_type_from_a_statement_that_writes_twice() {
    let shop = Shop::on("POSTGRES").await;
    run(&shop.url, "CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE log (mood mood, tags TEXT[], once INT UNIQUE DEFERRABLE INITIALLY DEFERRED)").await;
    let statement = "WITH paid AS (UPDATE orders SET total = total + :n_more::numeric RETURNING total)
        INSERT INTO log SELECT :mood::mood, :j_tags::text[], 1 FROM paid RETURNING *, (SELECT total FROM paid), NULL::date AS day, interval '1 day'";
    let story = Story::plan().tool("pay", &shop.tool(statement, WRITE)).start([]).await;
    let pays = || calls("pay", json!({ "n_more": 0.1, "mood": "calm", "j_tags": ["a\",b\\", null, "NULL"] }));
    assert_eq!(
        story.result_of("robin", pays()).await,
        r#"{"rows_changed":1,"rows":[{"mood":"calm","tags":["a\",b\\",null,"NULL"],"once":1,"total":5.10,"day":null,"interval":"1 day"}]}"#
    );
    assert_has(&story.result_of("robin", pays()).await, "FAILED: duplicate key");
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn the_model_queries_only_as_a_user_who_can_do_nothing_else() {
    let many = "WITH d AS (SELECT 0 AS n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5) SELECT a.n FROM d a, d b, d c, d e, d f, d g, d h";
    for server in ["POSTGRES", "MYSQL"] {
        let shop = Shop::on(server).await;
        let tool = |url: &str| format!("kind = 'sql'\ndatabase = '{url}'\nquery = \"{{{{ $fromAI('sql') }}}}\"");
        let story = Story::plan()
            .tool("ask", &tool(&shop.readers_url))
            .tool("rule", &tool(&shop.url))
            .killable()
            .start([])
            .await;
        let asks = async |tool, sql: &str| story.result_of("robin", calls(tool, json!({ "sql": sql }))).await;
        for sql in [
            "DELETE FROM orders",
            "SELECT 1; DELETE FROM orders",
            "CREATE TABLE more (id INT)",
            "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        ] {
            assert_has(&asks("ask", sql).await, "FAILED");
        }
        assert_has(&asks("rule", "SELECT 1").await, "so it runs no query");
        assert_has(&asks("ask", many).await, "[The result was cut at 100000 characters.]");
        assert_eq!(asks("ask", "SELECT SUM(total) AS sum FROM orders;").await, r#"[{"sum":5.00}]"#);
        run(&shop.url, &format!("GRANT UPDATE ON orders TO {}", shop.url.rsplit('/').next().unwrap())).await;
        assert_has(&asks("ask", "SELECT 1").await, "so it runs no query");
        assert_lacks(&story.database.dump().await, PASSWORD);
        story.finish().await;
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn each_servers_own_oddities_come_back_right() {
    let (postgres, mysql) = (Shop::on("POSTGRES").await, Shop::on("MYSQL").await);
    run(&postgres.url, "CREATE FUNCTION pay() RETURNS void AS 'UPDATE orders SET total = 0' LANGUAGE sql").await;
    let odd = "CREATE TABLE odd (a TINYINT(1) UNSIGNED, b TIME(1), c DECIMAL(8, 2) ZEROFILL, d TINYINT(1));
               INSERT INTO odd VALUES (200, '09:05:00.5', 0.5, -1)";
    run(&mysql.url, odd).await;
    let counting = "WITH paid AS (UPDATE orders SET total = 0 WHERE id = 2 RETURNING id) SELECT count(*) FROM paid";
    let sleeping = "SELECT count(*) AS n FROM information_schema.processlist WHERE info = 'DO SLEEP(61)'";
    let tools = [
        ("void", postgres.tool("SELECT pay()", WRITE), r#"{"rows":[{"pay":null}]}"#),
        ("count", postgres.tool(counting, WRITE), r#"{"rows":[{"count":0}]}"#),
        ("wrong", postgres.tool("SELECT * FROM nothing", READ), r#"FAILED: relation "nothing" does not exist"#),
        ("odd", mysql.tool("SELECT * FROM odd", READ), r#"[{"a":200,"b":"09:05:00.5","c":0.50,"d":-1}]"#),
        ("sleep", mysql.tool("DO SLEEP(61)", &format!("{READ}\ntimeout = '1s'")), "FAILED: it took longer than 1s"),
    ];
    let plan = Story::plan().set("agents.support", "limits = 'none'").tool("sleeping", &mysql.tool(sleeping, READ));
    let story = tools.iter().fold(plan, |plan, (name, tool, _)| plan.tool(name, tool)).start([]).await;
    for (name, _, result) in tools {
        assert_eq!(story.result_of(name, calls(name, json!({}))).await, result);
    }
    let has_ended =
        async || (story.result_of("robin", calls("sleeping", json!({}))).await == r#"[{"n":0}]"#).then_some(());
    eventually("the statement has been ended", has_ended).await;
    story.finish().await;
}

fn clickhouse(server: &str, rest: &str) -> String {
    format!("kind = 'clickhouse'\nurl = '{}'\n{rest}", setting(&format!("COUNTERSIGN_TEST_{server}")))
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn clickhouse_signs_in_and_keeps_a_query_read_only() {
    let table = format!("log_{:x}", rand::random::<u32>());
    let tool = |user: &str, rest: &str| clickhouse("CLICKHOUSE", &format!("credential = '{user}'\n{rest}"));
    let fixed = |sql: &str| tool("writer", &format!("statement = \"{sql}\"\noverlaps = ['refund']\n{WRITE}"));
    let query = "query = \"{{ $fromAI('sql') }}\"";
    let plan = ["writer", "reader", "nobody"].into_iter().fold(Story::plan(), |plan, user| {
        plan.section(&format!("[credentials.{user}]\nkind = 'basic'\nuser = '{user}'\npassword = 'the-password'"))
            .tool(user, &tool(user, query))
    });
    let plan = plan.tool(
        "create",
        &fixed(&format!(
            "CREATE TABLE {table} (total Decimal(30, 2), day Date, note Nullable(String)) ENGINE = Memory"
        )),
    );
    let story = plan
        .tool("halfway", &fixed(&format!("INSERT INTO {table} (day) SELECT toDate(toString(toUInt8(concat('x', toString(number))))) FROM numbers(2)")))
        .tool("garbled", &fixed("INSERT INTO"))
        .tool("add", &fixed(&format!("INSERT INTO {table} VALUES (1234567890123456789012345.15, '2030-01-31', NULL)")))
        .start([])
        .await;
    for tool in ["create", "add"] {
        assert_eq!(story.result_of("robin", calls(tool, json!({}))).await, "Done.");
    }
    assert_has(&story.result_of("robin", calls("halfway", json!({}))).await, "UNKNOWN");
    assert_has(&story.result_of("robin", calls("garbled", json!({}))).await, "FAILED");
    let asks =
        async |user, sql: &str| story.result_of(user, calls(user, json!({ "sql": sql.replace("log", &table) }))).await;
    for user in ["writer", "reader"] {
        assert_has(&asks(user, "DROP TABLE log").await, "readonly mode");
        assert_has(&asks(user, "SELECT * FROM file('a.csv', 'CSV', 'a String')").await, "FAILED");
        assert_has(&asks(user, "SELECT 1 FORMAT CSV").await, "FAILED");
        assert_has(&asks(user, "SELECT number FROM system.numbers").await, "[The result was cut");
        assert_eq!(
            asks(user, "SELECT * FROM log").await,
            r#"[{"total":1234567890123456789012345.15,"day":"2030-01-31","note":null}]"#
        );
    }
    assert_has(&asks("nobody", "SELECT 1").await, "FAILED");
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn clickhouse_gets_each_bound_value_as_it_was_given() {
    let tool = r#"effect = "read"
statement = "SELECT {text:String} AS text, {none:Nullable(String)} AS none, {sum:Decimal(30, 2)} AS sum, {list:Array(Nullable(String))} AS list, {flag:Bool} AS flag"
params = { text = "{{ $fromAI('text') }}", none = "{{ null }}", sum = "{{ $fromAI('sum', '', 'number') }}", list = "{{ $fromAI('list', '', 'json') }}", flag = true }"#;
    let story = Story::plan().tool("echo", &clickhouse("CHDB", tool)).start([]).await;
    let values = r#""text":"a\\N\tb\n'); -- ż","none":null,"sum":1234567890123456789012345.15,"list":["it's \\",null,"\t"],"flag":true"#;
    let arguments = format!("{{{}}}", values.replace(r#""none":null,"#, "").replace(r#","flag":true"#, ""));
    assert_eq!(story.result_of("robin", calls_raw("echo", &arguments)).await, format!("[{{{values}}}]"));
    story.finish().await;
}
