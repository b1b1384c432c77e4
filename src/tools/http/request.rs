//! The request of an `http` tool, as a card shows it and as it is sent.

use crate::config::{Hosts, HttpTool};
use crate::domain::text::url_encoded;
use crate::domain::{CallId, Json, Object};
use crate::template::{Part, Shape, Template, Values};
use crate::tools::add_fixed;
use crate::tools::credentials::Header;
use indexmap::IndexMap;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Request};
use std::borrow::Cow;
use url::Url;

/// The target, and the values that the config supplies.
pub(in crate::tools) fn describe(tool: &HttpTool, values: Values) -> Result<(String, Object), String> {
    let mut fixed = Object::new();
    match body(tool, values).as_deref() {
        Some(Shape::Object(fields)) => {
            fields.iter().for_each(|(name, shape)| add_fixed(&mut fixed, name.clone(), name, shape, values));
        }
        Some(whole) => add_fixed(&mut fixed, "body".into(), "body", whole, values),
        None => {}
    }
    tool.form.iter().for_each(|(name, shape)| add_fixed(&mut fixed, name.clone(), name, shape, values));
    fixed.extend(tool.text.as_ref().map(|text| ("text".into(), Json::String(text.text(values)))));
    for (name, shape) in &tool.query {
        add_fixed(&mut fixed, format!("query {name}"), name, shape, values);
    }
    // A header without an expression is the same in every call, and is most often a credential.
    for (name, template) in tool.headers.iter().filter(|(_, template)| {
        template.expressions().next().is_some() && !matches!(template.value(values), Json::Null)
    }) {
        fixed.insert(format!("header {name}"), Json::String(template.text(values)));
    }
    headers(tool, values)?;
    Ok((format!("{} {}", <&str>::from(tool.method), url(tool, values)?), fixed))
}

fn body<'t>(tool: &'t HttpTool, values: Values) -> Option<Cow<'t, Shape>> {
    tool.body
        .as_ref()
        .map(|body| if tool.omit_null { Cow::Owned(body.without_nulls(values)) } else { Cow::Borrowed(body) })
}

/// The address without `query`. Each value from an expression stays within its path segment or query value.
fn url(tool: &HttpTool, values: Values) -> Result<String, String> {
    if let Some(hosts) = &tool.hosts {
        return chosen_url(tool, hosts, &tool.url.text(values));
    }
    let (mut url, mut filled_at) = (String::new(), Vec::new());
    for part in &tool.url.parts {
        if let Part::Expression(_) = part {
            filled_at.push(url.len());
            url += &url_encoded(&part.text(values));
        } else {
            url += &part.text(values);
        }
    }
    let path = url.split(['?', '#']).next().unwrap_or_default();
    for at in filled_at.into_iter().filter(|&at| at <= path.len()) {
        let start = path[..at].rfind('/').map_or(0, |slash| slash + 1);
        // No encoding keeps these from naming another resource.
        if matches!(path[start..].split('/').next(), Some("" | "." | "..")) {
            return Err("a value in the address cannot be empty, `.` or `..`".into());
        }
    }
    Ok(url)
}

/// In the form in which it is sent, so that a look-alike name shows as what it is.
fn chosen_url(tool: &HttpTool, hosts: &Hosts, text: &str) -> Result<String, String> {
    let url =
        Url::parse(text).map_err(|cause| format!("this is no whole address, such as https://example.com/: {cause}"))?;
    hosts.check(&url)?;
    // Many servers take the first of two values, and some ignore case or brackets in a name.
    let stem = |name: &str| name.split('[').next().map(str::to_lowercase);
    let is_fixed = |name: &str| tool.query.keys().any(|fixed| stem(fixed) == stem(name));
    if let Some((name, _)) = url.query_pairs().find(|(name, _)| is_fixed(name)) {
        return Err(format!("the address cannot have `{name}`, which this tool sets itself"));
    }
    match url.scheme() == "http" && tool.has_secrets() && hosts.networks.is_empty() {
        true => Err("this tool signs in, so the address must start with https://".into()),
        false => Ok(url.into()),
    }
}

pub(in crate::tools) fn headers(tool: &HttpTool, values: Values) -> Result<HeaderMap, String> {
    let header = |(name, template): (&String, &Template)| {
        let value = HeaderValue::try_from(template.text(values)).ok();
        let header = HeaderName::try_from(name).ok().zip(value);
        header.ok_or(format!("the header {name} cannot hold a line break or a control character"))
    };
    tool.headers.iter().filter(|(_, template)| !matches!(template.value(values), Json::Null)).map(header).collect()
}

/// An array repeats its name, and null leaves the name out.
fn pairs(fields: &IndexMap<String, Shape>, values: Values) -> Vec<(String, String)> {
    let pairs = fields.iter().flat_map(|(name, shape)| {
        let items = match shape.value(values) {
            Json::Null => Vec::new(),
            Json::Array(items) => items,
            single => vec![single],
        };
        items.into_iter().map(|item| (name.clone(), item.text().into_owned()))
    });
    pairs.collect()
}

pub(super) fn build(
    client: &Client,
    tool: &HttpTool,
    values: Values,
    key: Option<CallId>,
    credential: Option<&Header>,
) -> Result<Request, String> {
    let method = <&str>::from(tool.method).parse::<Method>().map_err(|error| error.to_string())?;
    let mut request = client.request(method, url(tool, values)?).query(&pairs(&tool.query, values));
    if let Some(key) = key {
        request = request.header("Idempotency-Key", format!("\"{key}\""));
    }
    if let Some(Header { name, value, .. }) = credential {
        request = request.header(name, value.expose());
    }
    if let Some(text) = &tool.text {
        request = request.body(text.text(values));
    }
    if let Some(body) = body(tool, values) {
        request = request.header(CONTENT_TYPE, "application/json").body(body.value(values).to_string());
    }
    if !tool.form.is_empty() {
        request = request.form(&pairs(&tool.form, values));
    }
    // The config's headers replace ours of the same name.
    request.headers(headers(tool, values)?).build().map_err(super::cause_of)
}
