//! Finds the credentials among a tool's values, so that they stay references even if nobody marked them.

use crate::domain::Secret;
use crate::template::{Environment, Part, Template, Variable};
use std::ops::Range;

/// Whether a field, column or query parameter of this name holds a credential.
fn is_credential_field(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    ["apikey", "apitoken", "token", "accesstoken", "authtoken", "secret", "clientsecret", "password"]
        .contains(&name.as_str())
}

fn is_credential_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["auth", "cookie", "key", "token", "secret", "password", "signature"].iter().any(|word| name.contains(word))
}

pub(super) fn resolve_field(name: &str, template: &mut Template, environment: &Environment) {
    template.resolve(environment, |variable| variable.is_secret() || is_credential_field(name));
    if is_credential_field(name) {
        hide_literal(name, template);
    }
}

pub(super) fn resolve_header(name: &str, template: &mut Template, environment: &Environment) {
    template.resolve(environment, |_| true);
    if is_credential_header(name) {
        hide_literal(name, template);
    }
}

fn hide_literal(name: &str, template: &mut Template) {
    if let [Part::Text(text)] = &template.parts[..] {
        template.parts = vec![Part::Secret { name: name.into(), value: Secret::new(text) }];
    }
}

pub(super) fn resolve_url(url: &mut Template, environment: &Environment) {
    url.resolve(environment, Variable::is_secret);
    for part in std::mem::take(&mut url.parts) {
        let Part::Text(text) = part else {
            url.push(part);
            continue;
        };
        let mut shown_from = 0;
        for (name, span) in password_in(&text).into_iter().chain(query_credentials_in(&text)) {
            url.push(Part::Text(text[shown_from..span.start].into()));
            shown_from = span.end;
            url.push(Part::Secret { name: name.into(), value: Secret::new(&text[span]) });
        }
        url.push(Part::Text(text[shown_from..].into()));
    }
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
        ((name == "key" || is_credential_field(name)) && !value.is_empty()).then_some((name, at..at + value.len()))
    })
}
