//! A TOML value whose strings are templates, such as a request body.

use super::{Engine, Expression, Part, Template, Values};
use crate::domain::{Json, Object};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Shape {
    Constant(Json),
    Text(Template),
    Array(Vec<Shape>),
    Object(IndexMap<String, Shape>),
}

/// Values that take the place of the model's arguments, by their keys.
pub type Fixed = IndexMap<String, Shape>;

impl From<Expression> for Shape {
    fn from(expression: Expression) -> Self {
        Self::Text(Template { parts: vec![Part::Expression(expression)] })
    }
}

impl Shape {
    pub fn fix(&mut self, fixed: &Fixed) -> Result<(), String> {
        match self {
            _ if let Some(value) = self.bare_key().and_then(|key| fixed.get(key)) => *self = value.clone(),
            Self::Constant(_) => {}
            Self::Text(template) => template.fix(fixed)?,
            Self::Array(items) => items.iter_mut().try_for_each(|item| item.fix(fixed))?,
            Self::Object(fields) => fields.values_mut().try_for_each(|field| field.fix(fixed))?,
        }
        Ok(())
    }

    /// `None` if it holds a secret, which no expression may see.
    pub(super) fn as_javascript(&self) -> Option<String> {
        let quoted = |text: &String| Json::String(text.clone()).to_string();
        let of_part = |part: &Part| match part {
            Part::Text(text) => Some(quoted(text)),
            Part::Expression(expression) => Some(format!("({}\n)", expression.source())),
            Part::Variable(_) | Part::Secret { .. } => None,
        };
        let list =
            |items: &mut dyn Iterator<Item = Option<String>>| Some(items.collect::<Option<Vec<_>>>()?.join(", "));
        Some(match self {
            Self::Constant(value) => format!("({value})"),
            Self::Text(Template { parts }) if let [only] = &parts[..] => of_part(only)?,
            Self::Text(Template { parts }) => format!("([{}].join(''))", list(&mut parts.iter().map(of_part))?),
            Self::Array(items) => format!("([{}])", list(&mut items.iter().map(Self::as_javascript))?),
            Self::Object(fields) => {
                let mut fields =
                    fields.iter().map(|(name, field)| Some(format!("{}: {}", quoted(name), field.as_javascript()?)));
                format!("({{{}}})", list(&mut fields)?)
            }
        })
    }

    pub fn value(&self, values: Values) -> Json {
        match self {
            Self::Constant(value) => value.clone(),
            Self::Text(template) => template.value(values),
            Self::Array(items) => Json::Array(items.iter().map(|item| item.value(values)).collect()),
            Self::Object(fields) => {
                Json::Object(fields.iter().map(|(name, field)| (name.clone(), field.value(values))).collect())
            }
        }
    }

    /// A null is left out, unless an API requires the argument and takes null for it.
    pub fn is_left_out(&self, values: Values) -> bool {
        let mut arguments =
            self.bare_key().into_iter().flat_map(|_| self.expressions()).flat_map(Expression::parameters);
        matches!(self.value(values), Json::Null)
            && !arguments.any(|argument| argument.schema.is_some() && argument.default.is_none())
    }

    /// Without the fields whose value is null, at every depth of the config's own tables.
    pub fn without_nulls(&self, values: Values) -> Self {
        match self {
            Self::Array(items) => Self::Array(items.iter().map(|item| item.without_nulls(values)).collect()),
            Self::Object(fields) => {
                let kept = fields.iter().filter(|(_, field)| !field.is_left_out(values));
                Self::Object(kept.map(|(name, field)| (name.clone(), field.without_nulls(values))).collect())
            }
            other => other.clone(),
        }
    }

    /// Evaluates it and fills it in. Blocks if there are expressions.
    pub fn render_in(&self, engine: &Engine) -> Result<Json, String> {
        let computed = Values::compute(self.expressions(), || Ok(engine.clone()))?;
        Ok(self.value(Values::masked(&Object::new(), &computed)))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.templates().into_iter().flat_map(Template::expressions)
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Text(template) => vec![template],
            Self::Array(items) => items.iter().flat_map(Self::templates).collect(),
            Self::Object(fields) => fields.values().flat_map(Self::templates).collect(),
        }
    }

    /// At every depth.
    pub fn field_names(&self) -> Vec<String> {
        match self {
            Self::Constant(_) | Self::Text(_) => Vec::new(),
            Self::Array(items) => items.iter().flat_map(Self::field_names).collect(),
            Self::Object(fields) => fields.keys().cloned().chain(fields.values().flat_map(Self::field_names)).collect(),
        }
    }

    /// Visits every template, with the name of the field that holds it.
    pub fn for_each_template(&mut self, name: &str, visit: &mut impl FnMut(&str, &mut Template)) {
        match self {
            Self::Constant(_) => {}
            Self::Text(template) => visit(name, template),
            Self::Array(items) => items.iter_mut().for_each(|item| item.for_each_template(name, visit)),
            Self::Object(fields) => fields.iter_mut().for_each(|(name, field)| field.for_each_template(name, visit)),
        }
    }

    /// The model's argument, if this is nothing else.
    pub fn bare_key(&self) -> Option<&str> {
        if let Self::Text(template) = self { template.whole_expression()?.bare_key() } else { None }
    }
}

impl TryFrom<toml::Value> for Shape {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        use toml::Value;
        Ok(match value {
            Value::String(text) => Self::Text(Template::parse(&text)?),
            Value::Datetime(time) => Self::Constant(Json::String(time.to_string())),
            Value::Array(items) => Self::Array(items.into_iter().map(Self::try_from).collect::<Result<_, _>>()?),
            Value::Table(fields) => {
                let fields = fields.into_iter().map(|(name, field)| Ok((name, Self::try_from(field)?)));
                Self::Object(fields.collect::<Result<_, String>>()?)
            }
            Value::Float(number) if !number.is_finite() => return Err(format!("JSON has no `{number}`.")),
            other => Self::Constant(Json::of(&other).map_err(|error| error.to_string())?),
        })
    }
}
