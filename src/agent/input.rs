//! An agent's `input`: a message's data is validated, reshaped and masked, and then put into words for the model.

use super::Unfit;
use crate::config::InputConfig;
use crate::domain::{Given, Json, Object, Origin};
use crate::template::{Engine, Scope, Template};
use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use jiff::Timestamp;

const MASK: &str = "[masked]";
/// In bytes. Hiding anything shorter wherever it recurs would damage ordinary words.
const SHORTEST_ECHO: usize = 4;

/// What a program has sent besides words.
#[derive(Default)]
pub struct Data {
    pub value: Option<Json>,
    /// A webhook's `$body`.
    pub body: Option<Json>,
    /// A trigger's own wording, in place of the agent's.
    pub text: Option<Template>,
    /// When a trigger's event was due.
    pub at: Option<Timestamp>,
}

/// Returns what the model reads, and `$input`.
pub(super) async fn read(
    settings: Option<&InputConfig>,
    typed: &str,
    data: Option<Data>,
    origin: &Origin,
    given: &Given,
    now: Timestamp,
) -> Result<(String, Option<Json>), Unfit> {
    let Data { value, body, text, .. } = data.unwrap_or_default();
    let (typed, raw) = match value {
        None if settings.is_some() && text.is_none() => ("", Some(as_data(typed))),
        value => (typed, value),
    };
    if raw.is_none() && text.is_none() {
        return Ok((typed.into(), None));
    }
    let scope = |input: Option<Json>| Scope::of_run(origin, &Given { input, ..given.clone() }, now);
    if let Some(schema) = settings.and_then(|settings| settings.schema.as_ref()) {
        let checked = schema.check(raw.as_ref().unwrap_or(&Json::Null));
        checked.map_err(|faults| Unfit::Invalid(format!("The input is not valid: {faults}.")))?;
    }
    let unforeseen = |step| move |cause| Unfit::Unforeseen(format!("The input's `{step}` failed: {cause}."));
    let input = match settings.and_then(|settings| settings.reshape.clone()) {
        Some(shape) => Some(
            Engine::run(scope(raw.clone()), move |engine| shape.render_in(engine))
                .await
                .map_err(unforeseen("reshape"))?,
        ),
        None => raw.clone(),
    };
    let mask = Mask::new(settings.map_or(&[], |settings| &settings.mask), [&raw, &input, &body].into_iter().flatten());
    let shown = input.as_ref().map(|input| mask.applied(input, &[]));
    let words = match text.or(settings.and_then(|settings| settings.text.clone())) {
        Some(template) => {
            let scope = body.iter().fold(scope(shown), |scope, body| scope.with("$body", &mask.applied(body, &[])));
            let render = move |engine: &Engine| template.render_in(|| Ok(engine.clone()));
            Engine::run(scope, render).await.map_err(unforeseen("text"))?
        }
        None => shown.map(|shown| format!("{shown:#}")).unwrap_or_default(),
    };
    Ok((format!("{}\n\n{words}", mask.without_echoes(typed)).trim().into(), input))
}

/// What is typed to an agent that expects data.
fn as_data(typed: &str) -> Json {
    let object = typed.parse().ok().filter(|parsed| matches!(parsed, Json::Object(_)));
    object.unwrap_or_else(|| Json::Object(Object::from([("text".into(), Json::String(typed.into()))])))
}

/// Hides the named fields, such as `phone` or `customer.name`, at every depth, and their values wherever else they stand.
struct Mask<'a> {
    fields: &'a [String],
    echoes: Option<AhoCorasick>,
}

impl<'a> Mask<'a> {
    fn new<'j>(fields: &'a [String], sources: impl Iterator<Item = &'j Json>) -> Self {
        let (mask, mut values) = (Self { fields, echoes: None }, Vec::new());
        sources.for_each(|source| mask.gather(source, &mut Vec::new(), &mut values));
        let mut finder = AhoCorasick::builder();
        // Building any other kind can take quadratic time.
        finder
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest);
        let echoes =
            (!values.is_empty()).then(|| finder.build(values).expect("a request is far too small to overflow it"));
        Self { fields, echoes }
    }

    /// `path` holds the names of the fields that lead to a value.
    fn hides(&self, path: &[&str]) -> bool {
        self.fields.iter().any(|field| {
            let mut names = path.iter().rev();
            let is_whole_name = path.last().is_some_and(|name| name.eq_ignore_ascii_case(field));
            is_whole_name
                || field.rsplit('.').all(|part| names.next().is_some_and(|name| name.eq_ignore_ascii_case(part)))
        })
    }

    fn gather<'j>(&self, json: &'j Json, path: &mut Vec<&'j str>, values: &mut Vec<String>) {
        match json {
            Json::Array(items) => items.iter().for_each(|item| self.gather(item, path, values)),
            Json::Object(fields) => fields.iter().for_each(|(name, field)| {
                path.push(name);
                self.gather(field, path, values);
                path.pop();
            }),
            Json::String(_) | Json::Number(_) if (1..=path.len()).any(|depth| self.hides(&path[..depth])) => {
                values.extend(Some(json.text().trim().to_owned()).filter(|value| value.len() >= SHORTEST_ECHO));
            }
            _ => {}
        }
    }

    fn applied(&self, json: &Json, path: &[&str]) -> Json {
        let has_echo = || self.echoes.as_ref().is_some_and(|echoes| echoes.is_match(&*json.text()));
        let field = |(name, field): (&String, _)| (name.clone(), self.applied(field, &[path, &[name]].concat()));
        match json {
            _ if self.hides(path) => Json::String(MASK.into()),
            Json::Array(items) => Json::Array(items.iter().map(|item| self.applied(item, path)).collect()),
            Json::Object(fields) => Json::Object(fields.iter().map(field).collect()),
            Json::String(_) | Json::Number(_) if has_echo() => Json::String(self.without_echoes(&json.text())),
            other => other.clone(),
        }
    }

    fn without_echoes(&self, text: &str) -> String {
        let Some(echoes) = &self.echoes else { return text.into() };
        let mut masked = String::new();
        echoes.replace_all_with(text, &mut masked, |_, _, masked| {
            masked.push_str(MASK);
            true
        });
        masked
    }
}
