//! `countersign check` shows how each tool is gated, and finds ways round the gate.

use crate::support::*;
use insta::assert_snapshot;

const CONFIG: &str = r#"
[models.main]
provider = "openai-compatible"
base_url = "http://127.0.0.1:1/v1"
model = "any"

[people.dana]
[people.lee]

[reviews.finance]
reviewers = ["dana"]
escalate = { after = "2h", to = ["lee"] }

[allowances.small]
within = "1d"
calls = 3

[[rules]]
tools = ["*"]
when = "!$user.verified"
then = "deny"

[agents.support]
model = "main"
answer_review = "finance"
tools = ["read_page", "refund", "adjust"]

[agents.back_office]
model = "main"
tools = ["other"]

[tools.read_page]
kind = "http"
description = "Read the help centre's front page."
url = "https://shop.example.com/help"
untrusted = true

[tools.refund]
kind = "http"
description = "Refund an order to the customer's card."
method = "POST"
url = "https://shop.example.com/refunds"
headers = { Authorization = "Bearer the-shops-key" }
review = "finance"
rules = [{ when = "$user.channel === 'api'", then = "allow", allowances = ["small"] }]

[tools.adjust]
kind = "sql"
description = "Set every stock count to zero."
database = "sqlite://data/shop.db"
statement = "UPDATE stock SET count = 0"
review = "finance"

[tools.other]
description = "Write a line to the journal."
review = "none"
"#;
const ELSEWHERE: &str = "kind = 'http'\nmethod = 'POST'\nurl = 'https://logs.example.com/'";

async fn run(config: &str, arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("config.toml"), config).unwrap();
    countersign(folder.path(), arguments, "").await
}

#[tokio::test]
async fn it_shows_every_tool_with_its_effect_and_its_gate() {
    assert_snapshot!(run(&format!("{CONFIG}{ELSEWHERE}"), &["check"]).await.stdout, @r"
    Agent support, on the model main
      read_page  read   its results are untrusted; runs unreviewed, except:
                          denied if !$user.verified (shared rule)
      refund     write  needs the review finance, except:
                          denied if !$user.verified (shared rule)
                          allowed if $user.channel === 'api', up to 3 calls within 1d (small)
      adjust     write  needs the review finance, except:
                          denied if !$user.verified (shared rule)
      Each answer needs the review finance.
    Agent back_office, on the model main
      other  write  runs unreviewed, except:
                      denied if !$user.verified (shared rule)
    Review finance: 1 of dana, joined after 2h by lee, within 1d
    The config is valid.
    ");
}

#[tokio::test]
async fn an_unreviewed_write_with_the_reach_of_a_reviewed_one_fails_unless_it_is_intended() {
    let bypasses = [
        (
            "kind = 'http'\nmethod = 'PUT'\nurl = 'http://SHOP.example.com.:8080/credits'",
            "the host shop.example.com",
            "refund",
        ),
        (&format!("{ELSEWHERE}\nquery = {{ api_key = 'the-shops-key' }}"), "a credential", "refund"),
        (
            "kind = 'sql'\ndatabase = 'sqlite://./data/../data/shop.db'\nstatement = 'DELETE FROM stock'",
            "the database",
            "adjust",
        ),
    ];
    for (tool, shared, reviewed) in bypasses {
        let config = format!("{CONFIG}{tool}");
        let (checked, served) = (run(&config, &["check"]).await, run(&config, &["serve"]).await);
        assert_eq!((checked.status, served.status), (1, 2));
        for output in [&checked.stdout, &served.stderr] {
            assert_has(output, &format!("tools.other: this tool writes unreviewed, and shares {shared}"));
            assert_lacks(output, "the-shops-key");
        }
        let as_json: Value = run(&config, &["check", "--json"]).await.stdout.parse().unwrap();
        assert_eq!(as_json["bypasses"][0]["reviewed"], reviewed);
        assert_eq!(run(&format!("{config}\noverlaps = ['{reviewed}']"), &["check"]).await.status, 0);
    }
    let same_host = format!("{CONFIG}{}", ELSEWHERE.replace("logs", "shop"));
    let disguises = [
        same_host.replace("review = \"none\"", "review = 'finance'\nrules = [{ then = 'allow' }]"),
        format!("{same_host}\nrules = [{{ when = '1 > 0', then = 'allow' }}, {{ then = 'deny' }}]"),
        format!("{CONFIG}{ELSEWHERE}\n[agents.careful]\nmodel = 'main'\nreview = 'finance'\ntools = ['other']"),
    ];
    for config in disguises {
        assert_eq!(run(&config, &["check"]).await.status, 1, "{config}");
    }
    let language = "headers = { Accept-Language = '${LANGUAGE_OF_SHOP:-en-GB}', ";
    assert_eq!(
        run(&format!("{}{ELSEWHERE}\n{language} }}", CONFIG.replace("headers = { ", language)), &["check"])
            .await
            .status,
        0
    );
}

#[tokio::test]
async fn it_warns_of_vague_or_similar_descriptions_and_of_secrets_in_prompts() {
    let config = format!("{CONFIG}{ELSEWHERE}")
        .replace("Write a line to the journal.", "Use this tool to call the API.")
        .replace("Set every stock count to zero.", "Refunds the order to a customer's card")
        .replace("rules = [{", "rules = [{ when = '$tool.parameters.sum > 5', then = 'finance' }, { when = '$tool.parameters.sum > 9', then = 'deny' }, {")
        .replace("/refunds\"", "/refunds/{{ $fromAI('sum') }}\"")
        .replace("[agents.support]", "[agents.support]\nsystem = 'The discount password is SPRING2027x.'");
    let checked = run(&config, &["check"]).await;
    assert_eq!(checked.status, 0);
    assert_snapshot!(&checked.stdout[checked.stdout.find("Warning").unwrap()..], @r"
    Warning: tools.other.description: this is vague. Say what the tool does and when the model should use it.
    Warning: tools.adjust.description: this is nearly that of refund, so the model may mix the two up. Say how they differ.
    Warning: agents.support.system: this seems to hold a secret, and any user can get a model to repeat it. Move it into the tool that needs it.
    Warning: tools.refund.rules: a review by `sum` comes before a denial by it, and wins where both match. Put the denial first.
    The config is valid.
    ");
    let pasted = run(&config.replace("SPRING2027x", "the-shops-key"), &["check"]).await;
    assert_eq!(pasted.status, 2);
    assert_has(&pasted.stderr, "agents.support.system: this holds one of the config's own secrets");
}

#[tokio::test]
async fn no_command_reports_on_a_database_that_does_not_exist() {
    for command in [&["audit", "verify"][..], &["pause", "tool", "refund"]] {
        let output = run(&format!("{CONFIG}{ELSEWHERE}"), command).await;
        assert_eq!(output.status, 2);
        assert_has(&output.stderr, "There is no database at");
    }
}
