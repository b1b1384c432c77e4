//! A string from the config, split into its parts once. Values are put in and never scanned again.

use super::{Engine, Environment, Expression, Fixed, Scope, Shape, Variable, js};
use crate::domain::{Json, Object, Secret};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Serialize)]
pub enum Part {
    Text(String),
    /// Becomes `Text` or `Secret` when the config is loaded.
    Variable(Variable),
    Secret {
        name: String,
        #[serde(skip)]
        value: Secret,
        /// A hash of the value, if a change of it is a change of the tool.
        pin: Option<String>,
    },
    Expression(Expression),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Handling {
    Shown,
    /// Hidden, and free to be replaced by a new one.
    Secret,
    /// Hidden, but otherwise like any fixed value.
    PinnedSecret,
}

/// What fills a template's holes.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    /// The model's arguments.
    pub parameters: &'a Object,
    /// The results of expressions, by their source.
    pub computed: &'a Object,
    pub secrets: Secrets,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Masked,
    Revealed,
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::split(text, true)
    }

    pub fn literal(text: String) -> Self {
        Self { parts: vec![Part::Text(text)] }
    }

    /// For a value that may hold variables but no expressions: `{{` is ordinary text.
    pub fn parse_plain(text: &str) -> Result<Self, String> {
        Self::split(text, false)
    }

    fn split(mut rest: &str, has_expressions: bool) -> Result<Self, String> {
        let mut template = Self::default();
        while let Some(first) = rest.chars().next() {
            let (part, after) = if let Some(after) = rest.strip_prefix("$${") {
                (Part::Text("${".into()), after)
            } else if let Some(inside) = rest.strip_prefix("${").filter(|inside| !inside.starts_with('{')) {
                Variable::read(inside).map(|(variable, after)| (Part::Variable(variable), after))?
            } else if let Some(inside) = rest.strip_prefix("{{").filter(|_| has_expressions) {
                read_expression(inside).map(|(expression, after)| (Part::Expression(expression), after))?
            } else {
                let skip = first.len_utf8();
                let (text, after) = rest.split_at(rest[skip..].find(['$', '{']).map_or(rest.len(), |at| at + skip));
                (Part::Text(text.into()), after)
            };
            template.push(part);
            rest = after;
        }
        Ok(template)
    }

    pub fn push(&mut self, part: Part) {
        match (self.parts.last_mut(), part) {
            (Some(Part::Text(before)), Part::Text(text)) => *before += &text,
            (_, part) => self.parts.push(part),
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.parts.iter().filter_map(|part| if let Part::Variable(variable) = part { Some(variable) } else { None })
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.parts.iter().filter_map(|part| if let Part::Expression(inner) = part { Some(inner) } else { None })
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.parts.iter().filter_map(|part| if let Part::Secret { value, .. } = part { Some(value) } else { None })
    }

    /// Replaces each variable with its value.
    pub fn resolve(&mut self, environment: &Environment, handling: impl Fn(&Variable) -> Handling) {
        for part in std::mem::take(&mut self.parts) {
            self.push(match &part {
                Part::Variable(variable) => match (variable.value(environment).unwrap_or_default(), handling(variable))
                {
                    (value, Handling::Shown) => Part::Text(value.into()),
                    (value, hidden) => Part::secret(&variable.name, value, hidden),
                },
                _ => part,
            });
        }
    }

    /// Each stays an expression, so that its value is encoded for its place, unless it is the whole text.
    pub fn fix(&mut self, fixed: &Fixed) -> Result<(), String> {
        if let Some(Shape::Text(whole)) = self.whole_expression().and_then(|only| fixed.get(only.bare_key()?)) {
            *self = whole.clone();
            return Ok(());
        }
        self.parts
            .iter_mut()
            .try_for_each(|part| if let Part::Expression(inner) = part { inner.fix(fixed) } else { Ok(()) })
    }

    /// The expression, if there is nothing else.
    pub fn whole_expression(&self) -> Option<&Expression> {
        self.expressions().next().filter(|_| self.parts.len() == 1)
    }

    /// One whole expression keeps its JSON type. Anything else is a string.
    pub fn value(&self, values: Values) -> Json {
        match self.whole_expression() {
            Some(expression) => values.of(expression).clone(),
            None => Json::String(self.text(values)),
        }
    }

    pub fn text(&self, values: Values) -> String {
        self.parts.iter().map(|part| part.text(values)).collect()
    }

    /// With each expression as its source.
    pub fn source(&self) -> String {
        let none = Object::new();
        let source_of = |part: &Part| match part {
            Part::Expression(expression) => format!("{{{{ {} }}}}", expression.source()),
            other => other.text(Values::masked(&none, &none)).into(),
        };
        self.parts.iter().map(source_of).collect()
    }

    /// Evaluates and fills in wording, such as a prompt. Blocks if there are expressions.
    pub fn render(&self, scope: impl FnOnce() -> Scope) -> Result<String, String> {
        self.render_in(|| Engine::new(&scope()))
    }

    pub fn render_in(&self, engine: impl FnOnce() -> Result<Engine, String>) -> Result<String, String> {
        let computed = Values::compute(self.expressions(), engine)?;
        Ok(self.text(Values::masked(&Object::new(), &computed)))
    }

    /// For what tells one user or conversation from another. A part that is blank, null or an object would give
    /// many the same text.
    pub fn render_key(&self, engine: &Engine) -> Result<String, String> {
        let computed = Values::compute(self.expressions(), || Ok(engine.clone()))?;
        for (source, value) in &computed {
            match value {
                Json::String(text) if text.trim().is_empty() => return Err(format!("`{source}` is empty")),
                Json::String(_) | Json::Number(_) => {}
                other => return Err(format!("`{source}` is {}, and not a string or a number", other.type_name())),
            }
        }
        Ok(self.text(Values::masked(&Object::new(), &computed)))
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

/// An expression ends at the first `}}` that has valid JavaScript before it, so it may hold `}}` itself.
fn read_expression(text: &str) -> Result<(Expression, &str), String> {
    let mut ends = text.match_indices('}').map(|(at, _)| at).filter(|&at| text[at..].starts_with("}}")).peekable();
    let first = *ends.peek().ok_or("`{{` is never closed. Add `}}`.")?;
    let end = ends.find(|&end| js::check_syntax(&text[..end]).is_ok()).unwrap_or(first);
    Ok((Expression::parse(&text[..end])?, &text[end + 2..]))
}

impl Part {
    pub fn secret(name: &str, value: &str, handling: Handling) -> Self {
        let value = Secret::new(value);
        Self::Secret { name: name.into(), pin: (handling == Handling::PinnedSecret).then(|| value.hash()), value }
    }

    pub fn text<'a>(&'a self, values: Values<'a>) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Variable(variable) => format!("${{{}}}", variable.name).into(),
            Self::Secret { value, .. } if values.secrets == Secrets::Revealed => value.expose().into(),
            Self::Secret { name, .. } => format!("${{secret:{name}}}").into(),
            Self::Expression(expression) => values.of(expression).text(),
        }
    }
}

impl<'a> Values<'a> {
    pub fn masked(parameters: &'a Object, computed: &'a Object) -> Self {
        Self { parameters, computed, secrets: Secrets::Masked }
    }

    /// Evaluates each distinct expression once. The engine is only started if one needs it.
    pub fn compute<'e>(
        expressions: impl Iterator<Item = &'e Expression>,
        start: impl FnOnce() -> Result<Engine, String>,
    ) -> Result<Object, String> {
        let mut scripted = expressions.filter(|expression| expression.bare_key().is_none()).peekable();
        let mut computed = Object::new();
        if scripted.peek().is_some() {
            let engine = start()?;
            for expression in scripted {
                if !computed.contains_key(expression.source()) {
                    computed.insert(expression.source().to_owned(), engine.evaluate(expression)?);
                }
            }
        }
        Ok(computed)
    }

    pub fn of(&self, expression: &Expression) -> &'a Json {
        let value = match expression.bare_key() {
            Some(key) => self.parameters.get(key),
            None => self.computed.get(expression.source()),
        };
        value.unwrap_or(&Json::Null)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn render(text: &str) -> Result<String, String> {
        let user = json!({ "name": "{{ 7*7 }} ${HOME}", "tags": ["a", "b"], "big": 9_007_199_254_740_993_u64 });
        let mut template = Template::parse(text)?;
        template.resolve(&Environment::from([("CITY".into(), "{{ Oslo }}".into())]), |variable| {
            if variable.is_secret() { Handling::Secret } else { Handling::Shown }
        });
        template.render(|| Scope::default().with("$user", &user))
    }

    #[test]
    fn values_are_never_expanded_again() {
        assert_eq!(render("{{ $user.name }} in ${CITY}").unwrap(), "{{ 7*7 }} ${HOME} in {{ Oslo }}");
    }

    #[test]
    fn variables_have_defaults_and_an_escape() {
        assert_eq!(
            render("${NOPE:-x} $${CITY} ${{ 1 + 1 }} ${SHOP_KEY:-k}").unwrap(),
            "x ${CITY} $2 ${secret:SHOP_KEY}"
        );
    }

    #[test]
    fn an_expression_may_hold_braces_and_is_left_alone_by_variables() {
        assert_eq!(render("{{ JSON.stringify({a: {b: '}}'}}) }}!").unwrap(), r#"{"a":{"b":"}}"}}!"#);
        assert_eq!(render("{{ $user.tags.map(CITY => `${CITY}!`).join('') }}").unwrap(), "a!b!");
    }

    #[test]
    fn doubtful_values_are_errors() {
        assert_eq!(render("{{ $user.nmae }}").unwrap_err(), "`$user.nmae`: $user.nmae is not set");
        assert_eq!(render("{{ 0 / 0 }}").unwrap_err(), "`0 / 0`: it gives undefined, or a number that is not finite");
        assert!(render("{{ $user.big + 0 }}").unwrap_err().contains("too large"));
        assert_eq!(render("{{ $user.big }}").unwrap(), "9007199254740993");
    }

    #[test]
    fn from_ai_is_read_as_n8n_writes_it() {
        let template = Template::parse("{{ /*n8n*/ $fromai(`sum`, \"In euros (net)\", 'number', 10) }}").unwrap();
        let expression = template.whole_expression().unwrap();
        assert_eq!(expression.bare_key(), Some("sum"));
        assert_eq!(expression.parameters()[0].description, "In euros (net)");
        assert_eq!(Expression::parse("$fromAI('sum', 'x', 'number') * 100").unwrap().bare_key(), None);
    }

    #[test]
    fn fuzzed_templates_are_read_or_refused() {
        let samples = [
            "a ${NAME:-b} $${c} ${secret:D} {{ $fromAI('e', \"it's\", 'number', 5) }}",
            "{{ `x${ {a: '}}'}.a }` + /}/.source + $user.id }} {{ $tool.parameters.sum > 5 }}",
        ];
        crate::fuzz::fuzz(&samples, |text| {
            let template = Template::parse(text).ok()?;
            template.expressions().for_each(|it| {
                _ = (it.assigns(), it.fields_read("$user").count(), it.texts_compared_with("$user.id").count())
            });
            Some(template.source())
        });
    }
}
