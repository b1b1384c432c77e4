//! How long the gate takes to check, freeze and route one call, by the number of its tool's rules. Only the last
//! rule matches, so all are evaluated.

use countersign::app;
use countersign::config::Config;
use countersign::domain::{Given, Input, Origin, Requester, Run, ToolUse};
use std::time::{Duration, Instant};

const CALLS: usize = 5000;
const CONDITIONS: [&str; 5] = [
    "$tool.parameters.amount > 5000 + N",
    "!$user.verified && $tool.parameters.amount > N",
    "['web', 'telegram'].includes($user.channel) && $agent.name === 'agent-N'",
    "/^VIP-N/.test($tool.parameters.order_id)",
    "$tool.fixed.currency !== 'EUR' || $tool.parameters.order_id.startsWith('X-N')",
];

fn config(rules: usize) -> String {
    let missing = (1..rules).map(|number| CONDITIONS[number % CONDITIONS.len()].replace('N', &number.to_string()));
    let conditions = missing.chain((rules > 0).then(|| "$tool.parameters.amount > 10".into()));
    let rules: String = conditions.map(|when| format!("{{ when = \"{when}\", then = 'default' }},")).collect();
    format!(
        r#"
        models.main = {{ provider = "openai-compatible", base_url = "http://127.0.0.1:1", model = "unused" }}
        people.dana = {{}}
        reviews.default.reviewers = ["dana"]
        agents.support = {{ model = "main", tools = ["refund"] }}

        [tools.refund]
        kind = "http"
        description = "Refund an order."
        method = "POST"
        url = "http://127.0.0.1:1/refunds"
        rules = [{rules}]
        body.order_id = "{{{{ $fromAI('order_id') }}}}"
        body.amount = "{{{{ $fromAI('amount', '', 'number') }}}}"
        body.currency = "EUR"
        "#
    )
}

async fn time_calls(rules: usize) -> anyhow::Result<Vec<Duration>> {
    let folder = tempfile::tempdir()?;
    let gate =
        app::visit(Config::parse(&config(rules), &folder.path().join("config.toml"), &Default::default())?).await?;
    let origin = Origin::new("support", "terminal".into(), "", Requester::person("robin".into(), "terminal"));
    let run = Run::new(origin, Input::Text("Refund it.".into()), Given::default(), gate.store.clock().now());
    let mut times = Vec::with_capacity(CALLS);
    for order in 0..CALLS {
        let arguments = format!(r#"{{"order_id": "{order}", "amount": 49.5}}"#);
        let (call, began) = (ToolUse { name: "refund".into(), arguments, ..ToolUse::default() }, Instant::now());
        let proposal = gate.propose(&run, &call).await.map_err(anyhow::Error::msg)?;
        times.push(began.elapsed());
        anyhow::ensure!(
            rules == 0 || format!("{proposal:?}").contains("amount > 10"),
            "not the last rule: {proposal:?}"
        );
    }
    gate.store.close().await;
    times.sort();
    Ok(times)
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    println!("rules  median µs  p99 µs");
    for rules in [0, 1, 10, 100] {
        let times = time_calls(rules).await?;
        println!("{rules:5}  {:9}  {:6}", times[CALLS / 2].as_micros(), times[CALLS * 99 / 100].as_micros());
    }
    Ok(())
}
