//! `mcp` with the protocol's reference server, on each transport.

use super::setting;
use crate::support::*;
use std::process::Stdio;
use tokio::process::{Child, Command};

async fn serve(transport: &str, port: u16) -> Child {
    // It would listen on every address.
    let on_loopback = "data:text/javascript,import{Server}from'net';const listen=Server.prototype.listen;\
                       Server.prototype.listen=function(port,done){return listen.call(this,+port,'127.0.0.1',done)}";
    let mut node = Command::new("node");
    node.args(["--import", on_loopback, &setting("COUNTERSIGN_TEST_MCP"), transport]).env("PORT", port.to_string());
    let server = node.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    eventually("it listens", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
    server
}

const SET: &str = "kind = 'mcp'\nreview = 'finance'\ntools.get-sum = { effect = 'read' }";

async fn uses_its_tools(story: &Story) {
    assert_eq!(
        story.result_of("robin", calls("all_get-sum", json!({ "a": 0.5, "b": 2 }))).await,
        "The sum of 0.5 and 2 is 2.5."
    );
    assert_eq!(story.approved_result_of("robin", calls("all_echo", json!({ "message": "Żółć" }))).await, "Echo: Żółć");
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn both_http_transports_work_and_outlive_a_restart_of_the_server() {
    for (transport, path) in [("streamableHttp", "mcp"), ("sse", "sse")] {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = serve(transport, port).await;
        let story =
            Story::plan().tool("all", &format!("{SET}\nurl = 'http://127.0.0.1:{port}/{path}'")).start([]).await;
        uses_its_tools(&story).await;
        server.kill().await.unwrap();
        assert_has(
            &story.approved_result_of("kim", calls("all_echo", json!({ "message": "a" }))).await,
            "FAILED: the MCP server cannot be reached",
        );
        let _server = serve(transport, port).await;
        uses_its_tools(&story).await;
        story.finish().await;
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_program_gets_only_its_own_variables_and_every_tool_of_it_can_be_offered() {
    let program = format!(
        "command = ['node', '{}', 'stdio']\nenv.OWN = 'given'\nenv.KEY = '${{STORY_SHOP_KEY}}'",
        setting("COUNTERSIGN_TEST_MCP")
    );
    let story = Story::plan().tool("all", &format!("{SET}\n{program}")).start([]).await;
    uses_its_tools(&story).await;
    let variables = story.approved_result_of("kim", calls("all_get-env", json!({}))).await;
    assert_has(&variables, r#""OWN": "given""#);
    assert_has(&variables, r#""KEY": "[secret]""#);
    assert_lacks(&variables, "COUNTERSIGN_TEST");
    assert_has(
        &story.approved_result_of("lee", calls("all_get-tiny-image", json!({}))).await,
        "[Not shown: image, image/png]",
    );

    let shown: Value = story.command(&["tools", "show", "all", "--json"]).await.stdout.parse().unwrap();
    assert!(items(&shown["tools"]).len() > 10);
    assert_eq!([&shown["held"], &shown["remarks"], &shown["problem"]], [&json!({}), &json!([]), &Value::Null]);
    story.finish().await;
}
