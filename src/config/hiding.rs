//! Finds the credentials among a tool's values, so that they stay references even if nobody marked them.
//!
//! A value that only looks like a credential may be something else, such as `token = "USDC"`. So it is hidden,
//! but also pinned: if it changes, the tool's pending approvals are cancelled.

use crate::template::{Environment, Handling, Part, Shape, Template, Variable};
use indexmap::IndexMap;
use std::ops::Range;

/// Whether a field or column of this name holds a credential.
pub fn is_credential_field(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    ["token", "secret", "password", "apikey", "secretkey", "accesskey", "privatekey"]
        .iter()
        .any(|end| name.ends_with(end))
}

pub fn is_credential_in_query(name: &str) -> bool {
    is_credential_field(name) || ["key", "auth", "appid"].contains(&name)
}

pub fn is_credential_header(name: &str) -> bool {
    let words = ["authorization", "auth", "cookie", "key", "signature"];
    is_credential_field(name) || name.to_ascii_lowercase().split('-').any(|word| words.contains(&word))
}

fn handling(variable: &Variable, is_in_credential: bool) -> Handling {
    match (variable.is_marked_secret, is_in_credential || variable.is_secret()) {
        (true, _) => Handling::Secret,
        (false, true) => Handling::PinnedSecret,
        (false, false) => Handling::Shown,
    }
}

pub(super) fn resolve_field(name: &str, template: &mut Template, environment: &Environment) {
    resolve_value(name, is_credential_field(name), template, environment);
}

pub(super) fn resolve_fields(fields: &mut IndexMap<String, Shape>, environment: &Environment) {
    for (name, shape) in fields {
        shape.for_each_template(name, &mut |name, template| resolve_field(name, template, environment));
    }
}

pub(super) fn resolve_query(name: &str, template: &mut Template, environment: &Environment) {
    resolve_value(name, is_credential_in_query(name), template, environment);
}

fn resolve_value(name: &str, is_credential: bool, template: &mut Template, environment: &Environment) {
    template.resolve(environment, |variable| handling(variable, is_credential));
    if is_credential && template.expressions().next().is_none() {
        hide_literals(name, template);
    }
}

pub(super) fn resolve_header(name: &str, template: &mut Template, environment: &Environment) {
    template.resolve(environment, |_| Handling::Secret);
    if is_credential_header(name) {
        hide_literals(name, template);
    }
}

/// Text beside a variable, such as `Bearer `, is not the credential.
fn hide_literals(name: &str, template: &mut Template) {
    if template.secrets().next().is_some() {
        return;
    }
    for part in &mut template.parts {
        if let Part::Text(text) = part {
            *part = Part::secret(name, text, Handling::PinnedSecret);
        }
    }
}

pub(super) fn resolve_url(url: &mut Template, environment: &Environment) {
    url.resolve(environment, |variable| handling(variable, false));
    for part in std::mem::take(&mut url.parts) {
        let Part::Text(text) = part else {
            url.push(part);
            continue;
        };
        let password = password_in(&text).map(|(name, span)| (name, span, Handling::Secret));
        let in_query = query_credentials_in(&text).map(|(name, span)| (name, span, Handling::PinnedSecret));
        let mut shown_from = 0;
        for (name, span, handling) in password.into_iter().chain(in_query) {
            // An `&name=` within the password is part of it.
            if span.start >= shown_from {
                url.push(Part::Text(text[shown_from..span.start].into()));
                shown_from = span.end;
                url.push(Part::secret(name, &text[span], handling));
            }
        }
        url.push(Part::Text(text[shown_from..].into()));
    }
}

/// Where a database's address has one: after the user, or in the query.
pub(super) fn passwords_in(url: &str) -> Vec<Range<usize>> {
    let in_authority = password_in(url).map(|(_, span)| span);
    let end = in_authority.as_ref().map_or(0, |span| span.end);
    in_authority
        .into_iter()
        .chain(query_credentials_in(url).map(|(_, span)| span).filter(|span| span.start >= end))
        .collect()
}

pub(super) fn without_password(url: &str) -> String {
    let mut shown = url.to_owned();
    passwords_in(url).into_iter().rev().for_each(|span| shown.replace_range(span, "…"));
    shown
}

/// In a command line: passwords in addresses, and the values of options that are named like credentials.
pub(super) fn secrets_among(words: &[String]) -> Vec<&str> {
    let in_addresses = words.iter().flat_map(|word| passwords_in(word).into_iter().map(|span| &word[span]));
    let joined = words.iter().filter_map(|word| word.split_once('='));
    let apart = words.array_windows().filter(|[name, value]| name.starts_with('-') && !value.starts_with('-'));
    let named = joined.chain(apart.map(|[name, value]| (name.as_str(), value.as_str())));
    let values = named.filter(|(name, _)| is_credential_field(name)).map(|(_, value)| value);
    let headers = words.iter().filter_map(|word| word.split_once(':')).filter(|(name, _)| is_credential_header(name));
    in_addresses
        .chain(values)
        .chain(headers.map(|(_, value)| value.trim()))
        .filter(|secret| !secret.is_empty())
        .collect()
}

/// The password of `scheme://user:password@host`.
pub(super) fn password_in(url: &str) -> Option<(&str, Range<usize>)> {
    let start = url.find("://")? + "://".len();
    let authority = url[start..].split(['/', '?', '#']).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let at = start + user.len() + 1;
    Some(("password", at..at + password.len()))
}

fn query_credentials_in(url: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    url.match_indices(['?', '&']).filter_map(|(before, _)| {
        let (name, value) = url[before + 1..].split(['?', '&', '#']).next()?.split_once('=')?;
        let at = before + 1 + name.len() + 1;
        (is_credential_in_query(name) && !value.is_empty()).then_some((name, at..at + value.len()))
    })
}
