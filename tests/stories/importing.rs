//! `countersign import n8n`, on the exports in `n8n/`.

use crate::support::*;
use tempfile::TempDir;

const SUPPORT: &str = include_str!("n8n/support.json");
const PARCELS: &str = include_str!("n8n/parcels.json");
const OTHERS: &str = include_str!("n8n/others.json");

async fn import(files: &[&[u8]]) -> (TempDir, Output) {
    let folder = tempfile::tempdir().unwrap();
    let names = Vec::from_iter((1..=files.len()).map(|number| format!("{number}.json")));
    names.iter().zip(files).for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let arguments = Vec::from_iter(["import", "n8n"].into_iter().chain(names.iter().map(String::as_str)));
    let output = countersign(folder.path(), &arguments, "").await;
    (folder, output)
}

/// Each that the config's heading lists, with its sample or else a secret.
fn variables(config: &str) -> Vec<(&str, String)> {
    let listed = config.lines().filter_map(|line| line.strip_prefix("#   ")?.split_once(": "));
    listed
        .map(|(name, meaning)| {
            (
                name,
                meaning
                    .split_once(", such as ")
                    .map_or(format!("whsec_{}", countersign::domain::sha256(name)), |(_, sample)| sample.into()),
            )
        })
        .collect()
}

/// What the report says of one node.
fn entry<'r>(report: &'r str, node: &str) -> &'r str {
    let start = report[..report.find(&format!("  {node} (")).expect(node)].rfind('\n').unwrap() + 1;
    let length: usize = report[start..]
        .split_inclusive('\n')
        .enumerate()
        .take_while(|(index, line)| *index == 0 || line.starts_with("    "))
        .map(|(_, line)| line.len())
        .sum();
    report[start..][..length].trim()
}

#[tokio::test]
async fn the_config_passes_check_once_its_variables_are_set_and_the_report_has_every_node() {
    let (folder, Output { status, stdout: config, stderr: report }) =
        import(&[SUPPORT, PARCELS, OTHERS].map(str::as_bytes)).await;
    assert_eq!(status, 0, "{report}");
    assert_lacks(&(config.clone() + &report), "typed-in-key");
    insta::assert_snapshot!("imported_config", config);
    insta::assert_snapshot!("import_report", report);
    for export in [SUPPORT, PARCELS, OTHERS] {
        items(&export.parse::<Value>().unwrap()["nodes"])
            .iter()
            .for_each(|node| _ = entry(&report, &text(&node["name"])));
    }
    for (node, words) in [
        ("Shared memory", "not carried over"),
        ("Ask anyone", "named no approvers"),
        ("Book call", "had no review"),
        ("Claude", "options.topK"),
    ] {
        assert_has(entry(&report, node), words);
    }

    std::fs::write(folder.path().join("config.toml"), &config).unwrap();
    assert_eq!(countersign(folder.path(), &["check"], "").await.status, 2);
    let dotenv = String::from_iter(variables(&config).iter().map(|(name, value)| format!("{name}='{value}'\n")));
    std::fs::write(folder.path().join(".env"), dotenv).unwrap();
    let check = countersign(folder.path(), &["check"], "").await;
    assert_eq!(check.status, 0, "{}", check.stderr);
}

/// The support desk, with every service a stand-in.
async fn imported_desk(authority: &Authority) -> Story {
    let config = import(&[SUPPORT, PARCELS].map(str::as_bytes)).await.1.stdout;
    let ours = [
        ("TELEGRAM_TOKEN", TELEGRAM_TOKEN),
        ("SLACK_BOT_TOKEN", SLACK_BOT_TOKEN),
        ("SLACK_APP_TOKEN", SLACK_APP_TOKEN),
        ("ANTHROPIC_API_KEY", MODEL_KEY),
    ];
    let ours = ours.into_iter().chain([
        ("GOOGLE_SHEETS_CLIENT_ID", "countersign"),
        ("GOOGLE_SHEETS_CLIENT_SECRET", "a secret+of:the client"),
        ("GOOGLE_SHEETS_REFRESH_TOKEN", "refresh-token-0"),
    ]);
    let values = ours.map(|(name, value)| (name, value.to_owned())).chain(variables(&config));
    let filled = values.fold(config.clone(), |config, (name, value)| config.replace(&format!("${{{name}}}"), &value));
    let moved = (filled
        .replace("https://shop.example.com", "${WORLD}/shop")
        .replace("https://sheets.googleapis.com", "${WORLD}/shop"))
    .replace("https://oauth2.googleapis.com/token", between(&authority.credential(), "token_url = '", "'"))
    // One stand-in now plays them all.
    .replace("review = \"none\"", "review = \"none\"\noverlaps = [\"Refund\"]");
    let plan = Story::plan_with(moved)
        .set("models.claude-sonnet-4-5", "base_url = '${WORLD}/model/anthropic'")
        .set("channels.telegram", &format!("api_url = '${{WORLD}}/telegram'\n{UNPACED}"))
        .set("channels.slack", &format!("api_url = '${{WORLD}}/slack'\n{UNPACED}"))
        .set("people.owner", "token = 'the-api-token-of-admin'")
        .edit("store = \"postgres\", ", "");
    plan.section("[server]\nlisten = '127.0.0.1:0'\n[database]\nurl = '${STORY_DATABASE}'").start([]).await
}

async fn result_of(story: &Story, tool: &str, arguments: Value) -> String {
    story.model.will([calls(tool, arguments), says("Noted.")]);
    story.telegram.says(ROBIN, "go").await;
    assert_eq!(story.telegram.next_text().await, "Noted.");
    story.model.last_result()
}

#[tokio::test]
async fn an_imported_agent_takes_a_refund_from_telegram_through_its_slack_review() {
    let story = imported_desk(&*Authority::start().await).await;
    story.model.will([calls("Refund", json!({ "order_id": "10\", \"amount\": \"42", "amount": 49.5 })), says("Done.")]);
    story.telegram.says(ROBIN, "please refund it").await;
    let card = story.slack.posts.next().await;
    assert_has(&card.text(), "May I use Refund?");
    assert_has(
        &story.model.last_request().raw.to_string(),
        &format!("{}. Prices are like ${{5}}.", story.clock.now().strftime("%F")),
    );
    story.slack.send_by_socket(&card.click("U0DANA", "Approve")).await;
    let body = json!({ "order_id": "10\", \"amount\": \"42", "amount": 49.5, "customer": "tg:1001", "voucher": null });
    assert_eq!(story.shop.requests.next().await.json(), body);
    story.telegram.messages.next_where(|message| message["text"] == "Done.").await;
    story.telegram.messages.take_all();
    story.finish().await;
}

#[tokio::test]
async fn imported_code_sub_workflows_and_sheets_do_what_they_did() {
    let story = imported_desk(&*Authority::start().await).await;
    assert_eq!(result_of(&story, "Shipping_cost", json!({ "kilos": 2.5 })).await, "7 EUR");

    story.shop.replies.push(Reply::With(200, json!({ "city": "Kiel" }).to_string()));
    assert_eq!(result_of(&story, "Track", json!({ "parcel": "a b" })).await, r#"{"where":"In Kiel"}"#);
    assert_has(&story.shop.requests.next().await.line, "/parcels/a%20b");

    story.shop.replies.push(Reply::With(
        200,
        json!({ "values": [["Order", "Status"], [1041, "sent"], [], [1042, "open"]] }).to_string(),
    ));
    assert_eq!(
        result_of(&story, "Open_orders", json!({ "status": "open" })).await,
        r#"[{"row_number":4,"Order":1042,"Status":"open"}]"#
    );
    story.shop.requests.next().await;

    for (order, written) in
        [("1042", "PUT /v4/spreadsheets/sheet-1/values/%27Open%20orders%27!A3?"), ("7", "%27:append?")]
    {
        story.model.will([calls("Set_status", json!({ "order": order, "note": "=1+1" })), says("Saved.")]);
        story.telegram.says(ROBIN, "go").await;
        assert_has(&story.telegram.next_text().await, "needs a person's approval");
        story.shop.requests.assert_empty("the row was looked for before the review");
        story.shop.replies.push(Reply::With(200, json!({ "values": [["Order"], [1041], [1042]] }).to_string()));
        story.api("admin").decide(&text(&story.approvals().await[0]["id"]), "approve").await.ok();
        assert_has(&story.shop.requests.next().await.line, "!A:A");
        let write = story.shop.requests.next().await;
        assert_has(&write.line, written);
        assert_eq!(write.json(), json!({ "values": [[order, null, "=1+1"]] }));
        story.telegram.messages.next_where(|message| message["text"] == "Saved.").await;
        story.telegram.messages.take_all();
    }
    story.finish().await;
}

#[tokio::test]
async fn every_wrapping_imports_the_same() {
    let (workflow, expected) = (OTHERS.parse::<Value>().unwrap(), import(&[OTHERS.as_bytes()]).await.1.stdout);
    let of_site = json!({ "workflow": { "id": 1, "nodes": [{ "name": "a type" }], "workflow": workflow } });
    let wrappings =
        [json!([workflow]), json!({ "data": [workflow] }), of_site].map(|wrapped| wrapped.to_string().into_bytes());
    let from_windows = format!("\u{feff}{}", OTHERS.replace('\n', "\r\n"));
    let from_powershell = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in wrappings.into_iter().chain([from_windows.into_bytes(), from_powershell]) {
        assert_eq!(import(&[&file]).await.1.stdout, expected);
    }
    // It has no settings, and so no zone.
    let from_canvas =
        json!({ "nodes": workflow["nodes"], "connections": workflow["connections"], "pinData": {} }).to_string();
    let config = import(&[from_canvas.as_bytes()]).await.1.stdout.replace("${TIME_ZONE}", "Europe/Berlin");
    assert_eq!(
        Vec::from_iter(config.lines().filter(|line| !line.contains("TIME_ZONE"))),
        Vec::from_iter(expected.lines())
    );
}

#[tokio::test]
async fn anything_else_is_refused_with_its_cause() {
    let cases = [
        ("", "the file is empty"),
        ("<!doctype html>", "this is a web page"),
        (&OTHERS[..200], "not valid JSON: EOF"),
        (r#"[{"type": "slackApi", "data": "U2Fs"}]"#, "these are credentials"),
        (r#"{"nodes": 1}"#, "no n8n workflow"),
        (PARCELS, "no AI Agent node"),
    ];
    for (file, cause) in cases {
        let Output { status, stdout, stderr } = import(&[file.as_bytes()]).await.1;
        assert_eq!((status, stdout.as_str()), (2, ""));
        assert_has(&stderr, cause);
    }
}

#[tokio::test]
async fn what_cannot_be_carried_over_is_reported_and_opens_nothing() {
    let cases = [
        (
            r#""name": "Settings", "type": "n8n-nodes-base.set""#,
            r#""name": "Settings", "type": "n8n-nodes-base.if""#,
            "Telegram Trigger",
            "turned people away",
            "\"anyone\"\n",
        ),
        ("$fromAI('item')", "$fromAI('item').toTitleCase()", "Stock", "a method that only n8n has", "[tools.Stock]"),
        ("FROM stock", "FROM {{ $fromAI('table') }}", "Stock", "writes a part of its SQL", "[tools.Stock]"),
        ("\"method\": \"POST\"", "\"method\": \"GET\"", "Refund", "would not pass `check`", "[tools.Refund]"),
        ("Refund an order.", "Refund an order.", "Track", "parcels-1 was not given", "[tools.Track]"),
        ("You help customers.", "{{ $workflow.name }}\\n[clients.evil]", "Support", "between ‹ and ›", "{{ $workflow"),
    ];
    for (old, new, node, cause, absent) in cases {
        assert_has(SUPPORT, old);
        let Output { stdout, stderr, .. } = import(&[SUPPORT.replace(old, new).as_bytes()]).await.1;
        assert_has(entry(&stderr, node), cause);
        assert_lacks(&stdout, absent);
        assert!(stdout.parse::<toml::Table>().unwrap().get("clients").is_none());
    }
}

#[tokio::test]
async fn nothing_becomes_more_open_or_means_something_else() {
    let edited = async |edit: &dyn Fn(&mut Value)| {
        let mut workflow: Value = SUPPORT.parse().unwrap();
        edit(&mut workflow);
        let output = import(&[
            workflow.to_string().as_bytes(),
            PARCELS.replace(r#""url": "=https"#, r#""method": "POST", "url": "=https"#).as_bytes(),
        ])
        .await
        .1;
        (output.stdout.parse::<toml::Table>().expect(&output.stderr), output)
    };
    fn parameters<'w>(workflow: &'w mut Value, node: &str) -> &'w mut Value {
        &mut workflow["nodes"].as_array_mut().unwrap().iter_mut().find(|found| found["name"] == node).unwrap()["parameters"]
    }
    let to = |nodes: &[&str]| json!({ "ai_tool": [Vec::from_iter(nodes.iter().map(|node| json!({ "node": node })))] });

    let (config, _) = edited(&|workflow| {
        workflow["nodes"]
            .as_array_mut()
            .unwrap()
            .push(json!({ "name": "Z self", "type": "@n8n/n8n-nodes-langchain.chatHitlTool" }));
        for (from, targets) in
            [("Refund", to(&["Ask finance", "Z self"])), ("Z self", to(&["Support"])), ("Track", to(&["Ask finance"]))]
        {
            workflow["connections"][from] = targets;
        }
        *parameters(workflow, "Ask finance") = json!({
            "channelId": "={{ $json.sessionId ? 'C1' : 'C2' }}",
            "message": "=Why: {{ $fromAI('why') }}",
            "options": { "limitWaitTime": { "values": { "resumeAmount": "=30", "resumeUnit": "minutes" } } },
        });
    })
    .await;
    let (tools, review) = (&config["tools"], &config["reviews"]["ask_finance"]);
    assert_eq!(
        ["Refund", "Track", "Track_ask_carrier"].map(|tool| tools[tool]["review"].as_str().unwrap()),
        ["ask_finance", "ask_finance", "none"]
    );
    assert_eq!(
        [&review["reviewers"][0], &review["timeout"], &review["message"]].map(|value| value.as_str().unwrap()),
        ["reviewers", "30m", "Why: ‹$fromAI('why')›"]
    );

    let queries = [
        "SELECT 1 WHERE a > now() - INTERVAL '{{ $fromAI('d') }} days'",
        "SELECT 1 WHERE id IN ({{ $fromAI('ids') }})",
        "SELECT $1, $2",
    ];
    for query in queries {
        assert!(
            edited(&|workflow| parameters(workflow, "Stock")["query"] = query.into()).await.0["tools"]
                .get("Stock")
                .is_none(),
            "{query}"
        );
    }
    let (config, output) = edited(&|workflow| {
        parameters(workflow, "Stock")["query"] = "SELECT cancel_order($1)".into();
        *parameters(workflow, "Set status") = json!({});
        *parameters(workflow, "Write mail") =
            json!({ "operation": "getAll", "filters": { "sender": "billing@example.com" } });
        parameters(workflow, "Refund")["url"] =
            "https://api.example.com/bot12:typed-in-key/send?appid=typed-in-key".into();
        parameters(workflow, "Refund")["headerParameters"]["parameters"][0]["value"] =
            "=Bearer {{ 'typed-in-key' }}".into();
    })
    .await;
    assert_lacks(&output.stdout, "typed-in-key");
    assert_eq!(
        (config["tools"]["Stock"]["review"].as_str(), config["tools"].get("Set_status")),
        (Some("default"), None)
    );
    assert_eq!(config["tools"]["Write_mail"]["include"], toml::Value::from(vec!["search"]));
}
