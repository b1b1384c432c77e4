//! An MCP server over Streamable HTTP that lists one tool a page.

use super::queue::Queue;
use super::{Value, json, text};
use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use std::sync::{Arc, Mutex};

pub const MCP_TOKEN: &str = "the-mcp-servers-token";

pub struct Mcp {
    pub url: String,
    pub state: Mutex<McpState>,
    /// The `params` of each.
    pub calls: Queue<Value>,
    /// For the next calls: `result`, `error`, or an HTTP `status`.
    pub replies: Queue<Value>,
}

#[derive(Default)]
pub struct McpState {
    pub tools: Vec<Value>,
    pub is_down: bool,
    /// It speaks 2026-07-28 alone.
    pub is_stateless: bool,
    /// The only one that it knows.
    pub session: u32,
}

impl Mcp {
    /// Has `issues.list` and `close_issue`.
    pub async fn start() -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = McpState {
            tools: vec![Self::tool("issues.list", "List issues."), Self::tool("close_issue", "Close one.")],
            ..McpState::default()
        };
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let mcp = Arc::new(Self { url, state: state.into(), calls: Queue::default(), replies: Queue::default() });
        let routes = axum::Router::new().route("/mcp", axum::routing::post(handle)).with_state(mcp.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        mcp
    }

    pub fn tool(name: &str, description: &str) -> Value {
        let properties =
            json!({ "owner": { "type": "string" }, "id": { "$ref": "#/$defs/id" }, "$top": { "type": "number" } });
        let schema = json!({ "type": "object", "properties": properties, "required": ["owner"], "$defs": { "id": { "type": "integer", "minimum": 1 } } });
        json!({ "name": name, "description": description, "inputSchema": schema, "annotations": { "readOnlyHint": true } })
    }

    pub fn set(&self) -> String {
        format!("kind = 'mcp'\nurl = '{}'\nheaders.Authorization = 'Bearer {MCP_TOKEN}'\nreview = 'finance'", self.url)
    }

    pub fn change(&self, change: impl FnOnce(&mut McpState)) {
        change(&mut self.state.lock().unwrap());
    }
}

async fn handle(State(mcp): State<Arc<Mcp>>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let (state, method) = (mcp.state.lock().unwrap(), text(&request["method"]));
    let header = |name: &str| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let refusal = |status, code: i32| {
        (status, Json(json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": "Refused" } })))
            .into_response()
    };
    let has_version =
        request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == header("mcp-protocol-version");
    let mut result = match method.as_str() {
        _ if state.is_down => return StatusCode::BAD_GATEWAY.into_response(),
        _ if header("authorization") != format!("Bearer {MCP_TOKEN}") => {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response();
        }
        _ if !header("accept").contains("text/event-stream") => return refusal(StatusCode::NOT_ACCEPTABLE, -32000),
        _ if state.is_stateless && (header("mcp-method") != method || !has_version) => {
            return refusal(StatusCode::BAD_REQUEST, -32020);
        }
        "server/discover" if state.is_stateless => {
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } })
        }
        "initialize" => {
            json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "stand-in", "version": "1" } })
        }
        _ if !state.is_stateless && header("mcp-session-id").is_empty() => {
            return refusal(StatusCode::BAD_REQUEST, -32000);
        }
        _ if !state.is_stateless && header("mcp-session-id") != state.session.to_string() => {
            return refusal(StatusCode::NOT_FOUND, -32001);
        }
        // The cursor of the second page is empty.
        "tools/list" => {
            let page = request["params"]["cursor"].as_str().map_or(0, |cursor| cursor.len() + 1);
            json!({ "tools": Vec::from_iter(state.tools.get(page)), "nextCursor": (page + 1 < state.tools.len()).then(|| "x".repeat(page)) })
        }
        "tools/call" => {
            mcp.calls.push(request["params"].clone());
            match mcp.replies.pop() {
                Some(reply) if reply["status"].is_u64() => return StatusCode::BAD_GATEWAY.into_response(),
                Some(reply) if reply["error"].is_object() => {
                    return Json(json!({ "jsonrpc": "2.0", "id": request["id"], "error": reply["error"] }))
                        .into_response();
                }
                reply => reply.map_or(json!({ "content": [{ "type": "text", "text": "It is done." }] }), |reply| {
                    reply["result"].clone()
                }),
            }
        }
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    if state.is_stateless {
        (result["resultType"], result["ttlMs"], result["cacheScope"]) =
            ("complete".into(), 3_600_000.into(), "private".into());
    }
    let session = (!state.is_stateless).then(|| [("mcp-session-id", state.session.to_string())]);
    (session, Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))).into_response()
}
