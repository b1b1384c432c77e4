//! The page templates and assets in `templates/`, built into the binary.

use super::Web;
use super::problem::Problem;
use crate::domain::text::{shortened, visible};
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use axum::routing::get;
use jiff::Timestamp;
use minijinja::{Environment, Value};

macro_rules! built_in {
    ($folder:literal: $($name:literal),*) => {
        [$(($name, include_str!(concat!("../../templates/", $folder, "/", $name)))),*]
    };
}

const PAGES: &[(&str, &str)] = &built_in!("pages":
    "layout.html", "problem.html", "sign_in.html", "dashboard.html", "approval.html", "resolve.html", "switches.html",
    "handoff.html", "composer.html", "photos.html", "fields.html",
    "chat.html", "chat_lines.html"
);

pub(super) struct Pages(Environment<'static>);

impl Pages {
    pub fn new() -> Self {
        let mut pages = Environment::new();
        pages.set_loader(|name| {
            Ok(PAGES.iter().find(|(known, _)| *known == name).map(|(_, source)| source.to_string()))
        });
        pages.set_trim_blocks(true);
        pages.set_lstrip_blocks(true);
        pages.add_filter("visible", |text: &str| visible(text));
        pages.add_filter("shortened", |text: &str, limit: usize| shortened(text, limit));
        pages.add_filter("markdown", |text: &str| Value::from_safe_string(super::markdown::to_html(text)));
        pages.add_filter("words", |name: &str| name.replace('_', " "));
        pages.add_filter("utc", |time: &str| {
            time.parse().map(|time: Timestamp| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()).ok()
        });
        Self(pages)
    }

    pub fn render(&self, name: &str, context: Value) -> Result<Html<String>, Problem> {
        let page = self.0.get_template(name).and_then(|page| page.render(context));
        Ok(Html(page.map_err(anyhow::Error::from)?))
    }
}

pub(super) fn assets() -> Router<Web> {
    let types = ["text/css; charset=utf-8", "text/javascript; charset=utf-8", "image/svg+xml"];
    let assets = built_in!("assets": "style.css", "chat.js", "icon.svg").into_iter().zip(types);
    assets.fold(Router::new(), |router, ((name, content), kind)| {
        router.route(&format!("/assets/{name}"), get(([(CONTENT_TYPE, kind)], content)))
    })
}
