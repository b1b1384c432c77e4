use super::*;
use insta::assert_snapshot;

fn mistakes(edits: &[(&str, &str)]) -> String {
    Config::example(edits).expect_err("the config should be refused").to_string()
}

fn definition(edits: &[(&str, &str)]) -> String {
    Config::example(edits).unwrap().tools["refund"].definition.clone()
}

const HTTP: &str = r#"kind = "http"
description = "Refund an order."
method = "POST"
url = "https://shop.example.com/refunds"
body ="#;

fn as_sql(statement: &str) -> String {
    format!("kind = 'sql'\ndescription = ''\ndatabase = 'sqlite://shop.db'\nstatement = '''{statement}'''\nparams =")
}

#[test]
fn a_mistake_names_its_line_its_cause_and_the_fix() {
    let each = [
        ("timeout =", "timeuot ="),
        ("method =", "reveiw = 'x'\nmethod ="),
        ("[people.sam]", "[peeple.sam]"),
        ("\"http\"", "\"htp\""),
        ("kind = \"http\"\n", ""),
        ("description = \"Refund an order.\"\n", ""),
        ("\"1h\"", "60"),
        ("\"1h\"", "\"1h"),
        ("[\"refund\"]", "\"refund\""),
        ("[\"refund\"]", "[\"refnud\"]"),
        ("\"POST\"", "\"SEND\""),
        ("'number'", "'integer'"),
        ("'number') }}", "'number' }}"),
        ("shop.example.com/", "{{ $fromAI('host') }}/"),
        ("https://shop.example.com/", "shop.example.com/{{ $fromAI('id') }}"),
        ("method =", "rules = [{ when = '$tool.parameters.amont > 5', then = 'deny' }]\nmethod ="),
        ("\"EUR\"", "'{{ $user.email }}'"),
        ("[reviews.default]", "[reviews.other]"),
        ("timeout =", "quorum = 3\ntimeout ="),
        ("[people.sam]", "[people.sam]\ntelegram = '7'"),
        ("[people.sam]", "[people.sam]\ntoken = 'short'"),
        ("model = \"main\"", "model = 'main'\nsystem = 'Your key is ${SHOP_KEY}'"),
    ];
    assert_snapshot!(each.map(|edit| mistakes(&[edit])).join("\n"), @r#"
    config.toml:18: reviews.default.timeuot: unknown key. Did you mean `timeout`?
    config.toml:27: tools.refund.reveiw: unknown key. Did you mean `review`?
    config.toml:14: peeple.sam: unknown key. Did you mean `people`?
    config.toml:25: tools.refund.kind: unknown value `htp`. Did you mean `http`?
    config.toml:24: tools.refund: `kind` is missing. Add a line such as `kind = "…"`.
    config.toml:24: tools.refund: `description` is missing. Add a line `description = …`.
    config.toml:18: reviews.default.timeout: `60` is not a duration of up to a year. Write it like "30s", "15m", "4h" or "2d".
    config.toml:18: this is not valid TOML: invalid basic string, expected `"`.
    config.toml:22: agents.support.tools: invalid type: string "refund", expected a list in [ ]
    config.toml:22: agents.support.tools: there is no tool `refnud`. Did you mean `refund`?
    config.toml:27: tools.refund.method: `SEND` is not a method. Use GET, HEAD, POST, PUT, PATCH or DELETE.
    config.toml:29: tools.refund.body.amount: `integer` is not a $fromAI type. Use string, number, boolean or json.
    config.toml:29: tools.refund.body.amount: `$fromAI('amount', 'In euros', 'number'` is not a JavaScript expression: Unexpected end of input.
    config.toml:28: tools.refund.url: an expression cannot choose the host. Write the address up to a `/`, then the expression, or add `hosts`.
    config.toml:28: tools.refund.url: this is not a web address. Write it like "https://example.com".
    config.toml:27: tools.refund.rules: there is no argument `amont`. Did you mean `amount`?
    config.toml:24: tools.refund: there is no field of $user named `email`. Use one of: id, channel, verified, external_id, person, customer, name, language.
    config.toml:24: tools.refund: this tool writes, so it needs a review. Set `review = "NAME"`, or add [reviews.default]. If it only reads, set `effect = "read"`; to let it write unreviewed, `review = "none"`.
    config.toml:18: reviews.default.quorum: 3 approvals are needed, but there are only 2 reviewers. Add some, or lower it.
    config.toml:15: people.sam.telegram: people.dana has the same telegram. Give each their own.
    config.toml:15: people.sam.token: a token needs at least 16 characters. `openssl rand -hex 32` makes one.
    config.toml:22: agents.support.system: SHOP_KEY is a secret, and this value is shown or logged. Remove it, or rename it if it is none.
    "#);
}

#[test]
fn a_policy_that_would_not_do_what_it_says_is_refused() {
    let rule =
        |rule: &str| ("method =", format!("rules = [{{ when = 'true', then = 'deny' }},\n{{ {rule} }}]\nmethod ="));
    let section = |section: &str| ("[people.sam]", format!("[people.sam]\n{section}"));
    let review = |line: &str| ("timeout =", format!("{line}\ntimeout ="));
    let each = [
        rule("when = 'amount > 5', then = 'deny'"),
        rule("when = '$tool.params.amount > 5', then = 'deny'"),
        rule("when = '$tool.parameters.amount = 5', then = 'deny'"),
        rule("when = '$tool.fixed.curency === 1', then = 'deny'"),
        section("groups = ['Finance']"),
        rule("then = 'deny', allowances = ['small']"),
        section("[[rules]]\ntools = ['refnud*']\nthen = 'deny'"),
        section("[allowances.small]\nwithin = '1d'\ntotal = 5"),
        section("away = { from = 2027-02-02, until = 2027-02-01, stand_in = 'sam' }"),
        section("away = { until = '1.2.2027' }"),
        review("escalate = { after = '2h', to = ['boss'] }"),
        review("mask = ['amuont']"),
        review("on_timeout = 'approve'"),
    ];
    assert_snapshot!(each.map(|(old, new)| mistakes(&[(old, &new)])).join("\n"), @r#"
    config.toml:28: tools.refund.rules: `amount` is not defined. For an argument, write $tool.parameters.amount, and put text in quotes.
    config.toml:28: tools.refund.rules: there is no field of $tool named `params`. Use one of: name, effect, parameters, fixed.
    config.toml:28: tools.refund.rules: `=` would change the value. To compare, write `===`.
    config.toml:28: tools.refund.rules: there is no fixed value `curency`. Did you mean `currency`?
    config.toml:9: people.dana.groups: `finance` and `Finance` differ only in letter case. Write them the same.
    config.toml:12: people.lee.groups: `finance` and `Finance` differ only in letter case. Write them the same.
    config.toml:15: people.sam.groups: `Finance` and `finance` differ only in letter case. Write them the same.
    config.toml:28: tools.refund.rules: an allowance limits what a rule allows. Remove `allowances`, or set `then = "allow"`.
    config.toml:28: tools.refund.rules: there is no allowance `small`. None is defined yet.
    config.toml:15: rules: `refnud*` matches no tool. Did you mean `refund`?
    config.toml:15: allowances.small: `total` and `amount` go together, as in total = 100, amount = "$tool.parameters.amount".
    config.toml:15: allowances.small: no rule uses this, so it limits nothing. Add `allowances = ["small"]` to one.
    config.toml:15: people.sam.away: `until` is before `from`. Swap them.
    config.toml:15: people.sam.away: nobody stands in for themselves. Name someone else.
    config.toml:15: people.sam.away.until: `1.2.2027` is neither a day, such as 2027-01-31, nor a moment with its offset, such as 2027-01-31T17:00:00+01:00.
    config.toml:18: reviews.default.escalate: the request would have timed out by then. Shorten this, or lengthen `timeout`.
    config.toml:18: reviews.default.escalate: there is no person, or group with a member, named `boss`. Use one of: dana, lee, sam, finance.
    config.toml:18: reviews.default.mask: there is no field `amuont`. Did you mean `amount`?
    config.toml:18: reviews.default.on_timeout: unknown key. Did you mean `timeout`?
    "#);
}

#[test]
fn all_missing_variables_are_listed_at_once() {
    let edits =
        [("\"any\"", "'${MODEL}'\napi_key = '${MODEL_KEY}'"), ("\"EUR\"", "'${CURRENCY}', fine = '${FINE:-x}'")];
    assert_snapshot!(mistakes(&edits), @r#"
    config.toml:5: models.main.model: the environment variable MODEL is not set. Export it, or add MODEL=… to .env.
    config.toml:6: models.main.api_key: the environment variable MODEL_KEY is not set. Export it, or add MODEL_KEY=… to .env.
    config.toml:30: tools.refund.body.currency: the environment variable CURRENCY is not set. Export it, or add CURRENCY=… to .env.
    "#);
}

#[test]
fn a_channel_must_say_who_may_use_it() {
    let chat = "[channels.web]\nkind = 'web'\nagent = 'support'\n[people.sam]";
    assert_snapshot!(mistakes(&[("[people.sam]", chat)]), @"config.toml:14: channels.web: `allow` is missing. Add a line `allow = …`.");
}

#[test]
fn a_statement_must_be_one_with_exactly_its_params() {
    let each = [
        "SELECT :amount, :currency; DROP TABLE t",
        "SELECT :amount, ':currency'",
        "SELECT :amount, :currency, :more",
        "SELECT ?1",
    ];
    assert_snapshot!(each.map(|statement| mistakes(&[(HTTP, &as_sql(statement))])).join("\n"), @r#"
    config.toml:28: tools.refund.statement: a tool runs one statement. Put the next one in a tool of its own, or in a trigger.
    config.toml:28: tools.refund.statement: `params` has `currency`, but the statement has no `:currency`. Use it or remove it.
    config.toml:28: tools.refund.statement: `:more` has no value. Add it under `params`.
    config.toml:28: tools.refund.statement: `?1` would never get a value. Write placeholders as `:name`.
    "#);
}

#[test]
fn a_tool_is_gated_by_its_effect_unless_the_config_says_otherwise() {
    let review = |edits: &[(&str, &str)]| {
        let config = Config::example(edits).unwrap();
        config.agents["support"].review_of(&config.tools["refund"]).map(str::to_owned)
    };
    let get = [("\"POST\"", "'get'"), ("body =", "query =")];
    assert_eq!(review(&[]).as_deref(), Some("default"));
    assert_eq!(review(&get), None);
    assert_eq!(review(&[("method =", "effect = 'read'\nmethod =")]), None);
    assert_eq!(review(&[("method =", "review = 'none'\nmethod =")]), None);
    assert_eq!(review(&[get[0], get[1], ("method =", "review = 'default'\nmethod =")]).as_deref(), Some("default"));
    assert_eq!(
        review(&[("method =", "review = 'none'\nmethod ="), ("tools =", "review = 'default'\ntools =")]).as_deref(),
        Some("default")
    );
}

#[test]
fn a_definition_changes_with_what_is_sent_and_not_with_wording_or_secrets() {
    let with_header = |value: &str| definition(&[("method =", &format!("headers = {{ {value} }}\nmethod ="))]);
    for same in [
        ("Refund an order.", "Other words"),
        ("In euros", "The sum"),
        ("\"POST\"", "'post'"),
        ("\"EUR\"", "'${NOPE:-EUR}'"),
    ] {
        assert_eq!(definition(&[same]), definition(&[]), "{same:?}");
    }
    for other in [("EUR", "USD"), ("/refunds", "/credits"), ("POST", "PUT"), ("'number') }}", "'number') * 100 }}")] {
        assert_ne!(definition(&[other]), definition(&[]), "{other:?}");
    }
    assert_eq!(with_header("Authorization = 'Bearer ${A:-one}'"), with_header("Authorization = 'Bearer ${A:-two}'"));
    assert_ne!(with_header("X-Tenant = 'one'"), with_header("X-Tenant = 'two'"));
}

#[test]
fn a_password_in_an_address_is_a_secret() {
    let config = Config::example(&[("https://", "https://bot:pass-word@")]).unwrap();
    let ToolKind::Http(http) = &config.tools["refund"].kind else { panic!() };
    assert_eq!(http.url.render(Default::default).unwrap(), "https://bot:${secret:password}@shop.example.com/refunds");
    assert_eq!(config.scrubber.scrub("wrong pass-word".into()), "wrong [secret]");
}

#[test]
fn a_value_that_only_looks_like_a_secret_is_hidden_but_cannot_change_unnoticed() {
    let places = [
        ("currency =", "token = 'VALUE', currency ="),
        ("currency =", "refresh_token = '${RT:-VALUE}', currency ="),
        ("currency =", "project = '${KEY_OF_PROJECT:-VALUE}', currency ="),
        ("/refunds", "/refunds?key=VALUE"),
        ("method =", "query = { key = 'VALUE' }\nmethod ="),
        ("method =", "headers = { Authorization = \"Token VALUE {{ $fromAI('x') }}\" }\nmethod ="),
    ];
    for (old, new) in places {
        let config = Config::example(&[(old, new)]).unwrap();
        let frozen =
            crate::tools::freeze("refund", &config.tools["refund"], Default::default(), Default::default()).unwrap();
        assert!(!format!("{frozen:?}").contains("VALUE"), "{frozen:?}");
        assert_ne!(frozen.definition, definition(&[(old, &new.replace("VALUE", "OTHER"))]), "{new}");
    }
    assert_eq!(definition(&[("EUR", "${secret:A:-one}")]), definition(&[("EUR", "${secret:A:-two}")]));
}

#[test]
fn a_dollar_in_dotenv_is_kept_or_refused_but_never_dropped() {
    let read = |line: &str| {
        variables::read_dotenv(&format!("# costs $5\n  \nexport B = 1\n{line}")).map(|values| values["A"].clone())
    };
    assert_eq!(read("A='pa$word #1'").unwrap(), "pa$word #1");
    assert_eq!(read("A=\"two words\" # note").unwrap(), "two words");
    for doubtful in ["A=pa$word", "A=\"pa$word\"", "A=two words"] {
        assert_eq!(read(doubtful).unwrap_err(), "4: write NAME=value, or NAME='value' if it has a space, `$` or `\\`.");
    }
}

#[test]
fn an_smtp_address_that_the_mailer_would_refuse_fails_the_check() {
    for url in ["smtp://host?tls=true", "smtp://user:12#34@host", "mail.example.com"] {
        let channel =
            format!("[channels.mail]\nkind = 'email'\nfrom = 'a@example.com'\nsmtp_url = '{url}'\n[people.sam]");
        assert!(
            mistakes(&[("[people.sam]", &channel)])
                .starts_with("config.toml:17: channels.mail.smtp_url: write it like")
        );
    }
}

#[test]
fn line_ends_and_the_case_of_keywords_change_nothing() {
    let text = EXAMPLE.replace("\"EUR\"", "\'\'\'two\nlines\'\'\'");
    let load = |text: &str| Config::parse(text, "config.toml".as_ref(), &Default::default()).unwrap().generation;
    assert_eq!(
        load(&text.replace('\n', "\r\n").replace("\"http\"", "'HTTP'").replace("openai", "OpenAI")),
        load(&text)
    );
}

#[test]
fn fuzzed_configs_load_or_are_refused() {
    let more = "[hours.desk]\nzone = 'Europe/Berlin'\nweek = ['Mon-Fri 09:00-17:00']\n[retention]\nrecords = '90d'\n[memories.old]\nkind = 'redis'\nurl = 'redis://me:${SHOP_KEY}@host/0?password=x'";
    crate::fuzz::fuzz(&[EXAMPLE, &format!("{EXAMPLE}{more}")], |text| {
        let environment = [("SHOP_KEY".to_owned(), "a-key".to_owned())].into();
        Config::parse(text, "config.toml".as_ref(), &environment)
            .map(|config| config.without_secrets())
            .map_err(|error| error.to_string())
    });
}

#[test]
fn fuzzed_openapi_documents_load_or_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let config =
        format!("{EXAMPLE}[tools.pets]\nkind = 'openapi'\nspec = 'pets.yaml'\nbase_url = 'https://pets.example.com'");
    let load = |document: &str| {
        std::fs::write(folder.path().join("pets.yaml"), document).unwrap();
        Config::parse(&config, &folder.path().join("config.toml"), &Default::default())
    };
    let sample = include_str!("../../examples/pets.yaml");
    load(sample).unwrap();
    crate::fuzz::fuzz(&[sample], load);
}

#[test]
fn fuzzed_variable_files_and_passwords_are_read_or_refused() {
    crate::fuzz::fuzz(&["# a\nexport A=b\r\nC='d $e'\nF=\"g\\n\" # h\n"], variables::read_dotenv);
    crate::fuzz::fuzz(
        &["postgres://me:p%40ss@[::1]:5/db?password=x&a=b", "--url=https://a:b@c"],
        hiding::without_password,
    );
}
