//! Each operation of the catalogue, against cases that were written from its vendor's description.

use crate::support::*;
use countersign::config::catalogue;

fn set(name: &str, rest: &str) -> String {
    let signs_in = catalogue::entry(name).unwrap().signs_in.map_or("", |_| "credential = 'vendor'");
    format!("kind = 'catalogue'\nname = '{name}'\n{signs_in}\n{rest}")
}

fn plan() -> Plan {
    Story::plan().section("[credentials.vendor]\nkind = 'bearer'\ntoken = 'the-vendors-token'")
}

#[tokio::test]
async fn each_operation_sends_what_its_vendor_describes() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("catalogue.json")).unwrap();
    for name in catalogue::names() {
        let cases = Vec::from_iter(cases.iter().filter(|case| case["entry"] == name));
        for operation in catalogue::entry(name).unwrap().tools.keys() {
            assert!(
                cases.iter().any(|case| case["operation"] == *operation && case["request"].is_object()),
                "{name} {operation} has no case"
            );
        }
        let fixed: String = cases[0]["with"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| format!("with.{key} = {value}\n"))
            .collect();
        let story = plan()
            .tool("it", &set(name, &format!("base_url = '${{WORLD}}/shop/base-path'\nreview = 'finance'\n{fixed}")))
            .start([])
            .await;
        for (user, case) in cases.into_iter().enumerate() {
            let call = calls(&format!("it_{}", text(&case["operation"])), case["arguments"].clone());
            if let Some(refusal) = case["refused"].as_str() {
                let result = story.result_of(&user.to_string(), call).await;
                assert_has(result.rsplit("`: ").next().unwrap(), refusal);
                continue;
            }
            story.shop.replies.push(if case["answer"].is_null() {
                Reply::With(204, String::new())
            } else {
                Reply::With(200, case["answer"].to_string())
            });
            let run = story.attempt(&user.to_string(), call).await;
            if run["status"] == "waiting" {
                story.model.will([says("Done.")]);
                story.api("dana").decide(&approval_of(&run), "approve").await.ok();
            }
            let result = story.model.last_result();
            let request = story.shop.requests.take_all().pop().unwrap_or_else(|| panic!("{case}: {result}"));
            assert_eq!(comparable(&request.line, &request.body), expected(&case["request"]), "{case}");
            assert_eq!(
                result.parse().unwrap_or(if result.starts_with("HTTP 204") { Value::Null } else { result.into() }),
                case["result"],
                "{case}"
            );
        }
        story.finish().await;
    }
}

fn comparable(line: &str, body: &str) -> Value {
    let (start, query) = line.split_once('?').unwrap_or((line, ""));
    let mut query = Vec::from_iter(url::form_urlencoded::parse(query.as_bytes()));
    query.sort();
    json!([start.replace("/base-path", ""), query, body.parse().unwrap_or(json!((!body.is_empty()).then_some(body)))])
}

fn expected(request: &Value) -> Value {
    let mut query: Vec<(String, String)> = serde_json::from_value(request["query"].clone()).unwrap();
    query.sort();
    json!([format!("{} {}", text(&request["method"]), text(&request["path"])), query, request["body"]])
}

#[tokio::test]
async fn a_webhook_that_is_pasted_whole_stays_off_the_card() {
    let story = plan()
        .tool("crm", &set("bitrix24", "base_url = '${WORLD}/shop/rest/1/pastedsecret/'\nreview = 'finance'"))
        .start([])
        .await;
    let cases: Vec<Value> = serde_json::from_str(include_str!("catalogue.json")).unwrap();
    let case = cases.iter().find(|case| case["entry"] == "bitrix24" && case["operation"] == "add_comment").unwrap();
    story.approved_result_of("robin", calls("crm_add_comment", case["arguments"].clone())).await;
    assert_has(&story.shop.requests.next().await.line, "POST /rest/1/pastedsecret/crm.");
    assert_lacks(&story.database.dump().await, "pastedsecret");
    story.finish().await;
}

#[tokio::test]
async fn an_entry_says_what_it_lacks() {
    let mut mistakes = Vec::new();
    for tool in [
        set("google-sheets", ""),
        set("amocrm", ""),
        "kind = 'catalogue'\nname = 'gmail'".into(),
        "kind = 'catalogue'\nname = 'google-sheet'".into(),
    ] {
        mistakes.push(plan().tool("it", &tool).mistakes().await);
    }
    insta::assert_snapshot!(mistakes.join("\n"), @r#"
    tools.it.with: list_sheets needs `spreadsheet`, which the model must not choose. Add it here: The id in the spreadsheet's address.
    tools.it.name: `base_url` is missing. Write it like "https://NAME.amocrm.ru".
    tools.it.name: `credential` is missing. A `google` credential with the mailbox as its `subject`, or an `oauth2` one, with the scope https://www.googleapis.com/auth/gmail.modify.
    tools.it.name: the catalogue has no `google-sheet`. Did you mean `google-sheets`?
    "#);
}
