//! The page templates and assets in `templates/`, built into the binary.

use super::guards::text_of;
use super::problem::Problem;
use crate::domain::text::{shortened, utc, visible};
use crate::domain::{Clock, sha256};
use crate::template::Wording;
use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use jiff::Timestamp;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, Value, context};
use std::sync::Arc;

macro_rules! built_in {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../templates/", $folder, "/", $name)))),*]
    };
}

const PAGES: &[(&str, &str)] = built_in!("pages":
    "layout.html", "dashboard.html", "parts.html", "problem.html", "sign_in.html", "sign_in_link.html",
    "inbox.html", "approvals.html", "approval.html", "review.html", "timeline.html", "attention.html", "server.html",
    "runs.html", "run.html", "conversation.html", "agents.html", "charts.html", "setup.html", "slack_manifest.yaml",
    "chat.html", "chat_lines.html", "composer.html", "handoff.html"
);
const ASSETS: &[(&str, &str)] = built_in!("assets":
    "base.css", "dashboard.css", "review.css", "agents.css", "charts.css", "chat.css", "icon.svg",
    "dashboard.js", "live.js", "keys.js", "diff.js", "chat.js", "connection.js"
);

pub(super) struct Pages(Environment<'static>);

impl Pages {
    pub fn new(clock: Clock) -> Self {
        let mut pages = Environment::new();
        pages.set_loader(|name| Ok(find(PAGES, name).map(Into::into)));
        pages.set_trim_blocks(true);
        pages.set_lstrip_blocks(true);
        pages.add_filter("visible", |text: &str| visible(text));
        pages.add_filter("shortened", |text: &str, limit: usize| shortened(text, limit));
        pages.add_filter("markdown", |text: &str| Value::from_safe_string(super::chat::markdown::to_html(text)));
        pages.add_filter("utc", |time: &str| time.parse::<Timestamp>().map(utc).ok());
        pages.add_filter("money", |billionths: i64| money(billionths));
        pages.add_filter("elapsed", |milliseconds: i64| elapsed(milliseconds));
        pages.add_function("now", move || clock.now().to_string());
        Self(pages)
    }

    /// A template says a phrase with `t("name", placeholder=value)`.
    pub fn render(&self, name: &str, wording: &Arc<Wording>, context: Value) -> Result<Html<String>, Problem> {
        let (language, wording) = (&wording.language, wording.clone());
        let t = Value::from_function(move |phrase: &str, values: Kwargs| {
            let texts = values.args().map(|key| Ok((key, values.get::<Value>(key)?.to_string())));
            let texts = texts.collect::<Result<Vec<_>, Error>>()?;
            Ok::<_, Error>(
                wording.phrase(phrase, &Vec::from_iter(texts.iter().map(|(key, text)| (*key, text.as_str())))),
            )
        });
        let page = self.0.get_template(name).and_then(|page| page.render(context! { t, language, ..context }));
        Ok(Html(page.map_err(anyhow::Error::from)?))
    }
}

fn find(files: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    files.iter().find(|(known, _)| *known == name).map(|(_, content)| *content)
}

/// A single request often costs less than a cent.
fn money(billionths: i64) -> String {
    let amount = billionths as f64 / 1e9;
    format!("{amount:.*}", if billionths == 0 || amount >= 1.0 { 2 } else { 4 })
}

fn elapsed(milliseconds: i64) -> String {
    match milliseconds {
        ..1000 => format!("{milliseconds} ms"),
        1000..120_000 => format!("{:.1} s", milliseconds as f64 / 1e3),
        120_000..7_200_000 => format!("{} min", milliseconds / 60_000),
        _ => format!("{:.1} h", milliseconds as f64 / 36e5),
    }
}

pub(super) async fn asset(Path(name): Path<String>, headers: HeaderMap) -> Result<Response, Problem> {
    let content = find(ASSETS, &name).ok_or_else(|| Problem::not_found("There is no such file."))?;
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    let version = format!("\"{}\"", &sha256(content)[..16]);
    let is_known = text_of(&headers, "if-none-match") == Some(&version);
    let headers = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-cache"), (ETAG, &version)];
    Ok(if is_known { (StatusCode::NOT_MODIFIED, headers).into_response() } else { (headers, content).into_response() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_that_a_page_names_exists() {
        let wording = Wording::default();
        let calls = PAGES
            .iter()
            .flat_map(|(_, page)| ["{ t(\"", " t(\"", "(t(\"", "=t(\""].map(|start| page.split(start).skip(1)));
        let names =
            calls.flatten().filter_map(|rest| rest.split_once('"')).filter(|(_, after)| !after.starts_with(" ~"));
        let missing = Vec::from_iter(names.filter(|(name, _)| wording.phrase(name, &[]) == *name));
        assert_eq!(missing, []);
    }
}
