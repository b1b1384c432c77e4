//! `kind = "http"`.

use super::KeyError;
use crate::config::{Hosts, hiding, values};
use crate::domain::Object;
use crate::template::{Environment, Fixed, Handling, Part, Secrets, Shape, Template, Values};
use indexmap::IndexMap;
use reqwest::header::HeaderName;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};
use url::Url;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpTool {
    #[serde(default)]
    pub method: Method,
    pub url: Template,
    #[serde(default)]
    pub headers: IndexMap<String, Template>,
    #[serde(default)]
    pub query: IndexMap<String, Shape>,
    /// Sent as JSON.
    pub body: Option<Shape>,
    /// Leaves the fields of `body` out that are null.
    #[serde(default)]
    pub omit_null: bool,
    /// Sent as it is.
    pub text: Option<Template>,
    /// Sent as a web form is.
    #[serde(default)]
    pub form: IndexMap<String, Shape>,
    /// A name under `[credentials]`.
    pub credential: Option<String>,
    /// With these, `url` is one expression.
    pub hosts: Option<Hosts>,
    /// The paths of the answer's fields that are kept. Without any, all.
    #[serde(default)]
    pub pick: Vec<String>,
    /// What the model is given in place of a JSON answer, which it reads as `$response`.
    pub result: Option<Shape>,
    #[serde(default)]
    pub raw_html: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(try_from = "String")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Method {
    #[default]
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
}

impl TryFrom<String> for Method {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map_err(|_| format!("`{name}` is not a method. Use GET, HEAD, POST, PUT, PATCH or DELETE."))
    }
}

impl Method {
    pub fn is_safe(self) -> bool {
        matches!(self, Self::Get | Self::Head)
    }
}

impl HttpTool {
    pub(super) fn templates(&self) -> Vec<&Template> {
        let nested = self.query.values().chain(self.form.values()).chain(&self.body).flat_map(Shape::templates);
        [&self.url].into_iter().chain(self.headers.values()).chain(&self.text).chain(nested).collect()
    }

    pub(in crate::config) fn fix(&mut self, fixed: &Fixed) -> Result<(), String> {
        self.query
            .values_mut()
            .chain(self.form.values_mut())
            .chain(&mut self.body)
            .try_for_each(|shape| shape.fix(fixed))?;
        [&mut self.url]
            .into_iter()
            .chain(self.headers.values_mut())
            .chain(&mut self.text)
            .try_for_each(|text| text.fix(fixed))
    }

    pub(in crate::config) fn complete(&mut self, environment: &Environment) -> Result<(), KeyError> {
        hiding::resolve_url(&mut self.url, environment);
        if self.hosts.is_none() {
            self.fixed_start().map_err(|cause| ("url", cause))?;
        }
        for (name, value) in &mut self.headers {
            if HeaderName::try_from(name).is_err() {
                return Err((
                    "headers",
                    format!("`{name}` cannot be the name of a header. Use letters, digits and `-`."),
                ));
            }
            hiding::resolve_header(name, value, environment);
        }
        self.check_body()?;
        for (name, shape) in self.query.iter_mut().chain(&mut self.form) {
            shape.for_each_template(name, &mut |name, value| hiding::resolve_query(name, value, environment));
        }
        if let Some(result) = &mut self.result {
            result.for_each_template("", &mut |_, text| text.resolve(environment, |_| Handling::Shown));
        }
        if let Some(body) = &mut self.body {
            body.for_each_template("body", &mut |name, value| hiding::resolve_field(name, value, environment));
        }
        if self
            .pick
            .iter()
            .any(|path| path.split('.').any(|name| name.is_empty() || name.ends_with("[]") || name == "$"))
        {
            return Err((
                "pick",
                "write a field like `id` or `items.name`. A path passes through lists by itself.".into(),
            ));
        }
        self.hosts.as_ref().map_or(Ok(()), |hosts| self.check_hosts(hosts))
    }

    fn check_body(&self) -> Result<(), KeyError> {
        let bodies = [("body", self.body.is_some()), ("form", !self.form.is_empty()), ("text", self.text.is_some())];
        match Vec::from_iter(bodies.into_iter().filter_map(|(key, is_set)| is_set.then_some(key)))[..] {
            [one, other, ..] => Err((other, format!("a request has a `{one}` or a `{other}`. Remove one."))),
            [key] if self.method.is_safe() => {
                Err((key, "a GET or HEAD request has no body. Set `method = \"POST\"`, or use `query`.".into()))
            }
            _ if self.text.as_ref().is_some_and(|text| text.whole_expression().is_none()) => Err((
                "text",
                "nothing here is encoded for you, so write one expression that gives the whole body.".into(),
            )),
            _ if self.result.is_some() && !self.pick.is_empty() => {
                Err(("result", "an answer has `pick` or a `result`. Remove one.".into()))
            }
            _ => Ok(()),
        }
    }

    fn check_hosts(&self, hosts: &Hosts) -> Result<(), KeyError> {
        if self.url.whole_expression().is_none() {
            Err(("url", "with `hosts`, this must be one expression that gives the whole address.".into()))
        } else if hosts.allow.is_empty() || hosts.allow.iter().any(|name| name.contains('/')) {
            Err(("hosts", "`allow` lists names, such as \"example.com\", \"*.example.com\" or \"*\".".into()))
        } else if hosts.is_open() && self.has_secrets() {
            Err((
                "hosts",
                "the model could send this tool's credential to anyone. List the hosts that may have it.".into(),
            ))
        } else {
            Ok(())
        }
    }

    pub fn has_secrets(&self) -> bool {
        self.credential.is_some() || self.templates().into_iter().flat_map(Template::secrets).next().is_some()
    }

    pub(super) fn field_names(&self) -> Vec<String> {
        let body = match &self.body {
            Some(Shape::Object(fields)) => fields.keys().cloned().collect(),
            other => Vec::from_iter(other.as_ref().map(|_| "body".into())),
        };
        let text = self.text.as_ref().map(|_| "text".into());
        self.query.keys().chain(self.form.keys()).chain(self.headers.keys()).cloned().chain(body).chain(text).collect()
    }

    /// The address up to the first expression. The scheme and the host must be complete by then.
    pub fn fixed_start(&self) -> Result<Url, String> {
        let none = Object::new();
        let values = Values { secrets: Secrets::Revealed, ..Values::masked(&none, &none) };
        let fixed_parts = self.url.parts.iter().take_while(|part| !matches!(part, Part::Expression(_)));
        let start: String = fixed_parts.map(|part| part.text(values)).collect();
        let host_is_open =
            start.is_empty() || start.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '?']));
        if self.url.expressions().next().is_some() && host_is_open {
            return Err(
                "an expression cannot choose the host. Write the address up to a `/`, then the expression, or add `hosts`.".into()
            );
        }
        values::web_url(&start)
    }
}
