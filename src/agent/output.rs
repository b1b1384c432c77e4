//! An agent's structured `output`: reading it from the model's answer, and what follows from it.

use crate::config::{Agent, Output};
use crate::domain::{Json, Run, ToolUse};
use crate::template::{Engine, Scope};

pub(super) const MOST_REPAIRS: usize = 2;

/// The error says what is wrong, for the model and in the end for an admin.
pub(super) fn read(settings: &Output, answer: &str) -> Result<Json, String> {
    let value = match parse(answer)? {
        Json::Object(mut fields) if settings.is_list() && fields.len() == 1 && fields.contains_key(Output::ITEMS) => {
            fields.swap_remove(Output::ITEMS).unwrap_or(Json::Null)
        }
        value => value,
    };
    settings.schema.check(&value).map(|()| value)
}

/// Models like to put their thoughts, a sentence or a code fence around it.
fn parse(answer: &str) -> Result<Json, String> {
    answer.parse().or_else(|whole_is_no_json| {
        let answer = answer.split_once("</think>").map_or(answer, |(_, after)| after);
        let fenced = answer.split("```").nth(1).and_then(|code| code.trim_start_matches("json").parse().ok());
        let span =
            answer.find(['{', '[']).zip(answer.rfind(['}', ']'])).and_then(|(start, end)| answer.get(start..=end));
        let found = fenced.map(Ok).or(span.map(str::parse)).unwrap_or(Err(whole_is_no_json));
        found.map_err(|error| format!("it is not JSON ({error})"))
    })
}

pub(super) fn request_for_repair(faults: &str) -> String {
    format!("[That answer was not valid: {faults}. Give it again, as nothing but JSON that follows the schema.]")
}

/// What a person is sent, and the calls of every route whose condition holds.
pub(super) async fn follow(agent: &Agent, run: &Run, output: &Json) -> Result<(String, Vec<ToolUse>), String> {
    let reply = agent.output.as_ref().and_then(|settings| settings.reply.clone());
    let (routes, as_code) = (agent.routes.clone(), format!("```json\n{output:#}\n```"));
    if reply.is_none() && routes.is_empty() {
        return Ok((as_code, Vec::new()));
    }
    let follow = move |engine: &Engine| {
        let mut calls = Vec::new();
        for route in routes {
            let failure = |cause| format!("the route to {} failed: {cause}", route.call);
            if route.when.as_ref().map_or(Ok(true), |when| engine.is_true(when)).map_err(failure)? {
                let arguments = route.with.as_ref().map(|with| with.render_in(engine)).transpose().map_err(failure)?;
                let arguments = arguments.map_or("{}".into(), |arguments| arguments.to_string());
                calls.push(ToolUse::of(route.call, arguments));
            }
        }
        let reply = reply.map_or(Ok(as_code), |reply| reply.render_in(|| Ok(engine.clone())));
        Ok((reply.map_err(|cause| format!("the output's `reply` failed: {cause}"))?, calls))
    };
    Engine::run(Scope::of_run(&run.origin, &run.given, run.created_at).with("$output", output), follow).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_found_in_what_models_put_around_it() {
        let answers = [
            r#" {"a": "```"} "#,
            "Here [1] it is:\n```json\n{\"a\": \"x\"}\n```\nAnything else?",
            "<think>Perhaps {\"b\": 1}?</think> Sure: {\"a\": \"x\"}.",
        ];
        assert_eq!(
            answers.map(|answer| parse(answer).unwrap().to_string()),
            [r#"{"a":"```"}"#, r#"{"a":"x"}"#, r#"{"a":"x"}"#]
        );
        assert!(parse(r#"Either {"a": 1} or {"a": 2}"#).is_err());
        assert!(parse("} and {").is_err());
    }

    #[test]
    fn fuzzed_answers_are_read_or_refused() {
        crate::fuzz::fuzz(
            &["Here é:\n```json\n{\"a\": [1, \"}\"]}\n```\nDone.", "<think>{</think> [{\"a\": 1}]"],
            parse,
        );
    }
}
