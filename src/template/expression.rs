//! One piece of the operator's JavaScript.

use super::{Fixed, Parameter, js};
use crate::domain::Json;
use serde::{Deserialize, Serialize};

const FROM_AI: &str = "$fromai(";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression {
    /// Each `$fromAI` call is cut down to its key, so that rewording a description changes nothing here.
    source: String,
    #[serde(skip)]
    parameters: Vec<Parameter>,
    #[serde(skip)]
    is_bare: bool,
}

impl Expression {
    pub fn parse(written: &str) -> Result<Self, String> {
        let written = without_leading_comment(written.trim());
        js::check_syntax(written).map_err(|cause| format!("`{written}` is not a JavaScript expression: {cause}."))?;
        let (mut source, mut parameters, mut rest) = (String::new(), Vec::new(), written);
        while let Some(start) = rest.to_ascii_lowercase().find(FROM_AI) {
            let (parameter, after) = read_call(&rest[start + FROM_AI.len()..])?;
            source += &rest[..start];
            source += &call_of(&parameter);
            parameters.push(parameter);
            rest = after;
        }
        source += rest;
        let is_bare = matches!(&parameters[..], [only] if source == call_of(only));
        Ok(Self { source, parameters, is_bare })
    }

    /// The model's argument, followed by the JavaScript `suffix`.
    pub fn argument(parameter: Parameter, suffix: &str) -> Self {
        Self { source: call_of(&parameter) + suffix, parameters: vec![parameter], is_bare: suffix.is_empty() }
    }

    /// Puts values in the place of arguments.
    pub(super) fn fix(&mut self, fixed: &Fixed) -> Result<(), String> {
        let (mut source, mut rest, mut parameters) = (String::new(), self.source.as_str(), Vec::new());
        for parameter in &self.parameters {
            let call = call_of(parameter);
            let Some((before, after)) = rest.split_once(&call) else { break };
            (source, rest) = (source + before, after);
            if let Some(value) = fixed.get(&parameter.key) {
                source += &value.as_javascript().ok_or(format!(
                    "`{}` cannot be a secret, because the card shows what it is part of.",
                    parameter.key
                ))?;
                parameters.extend(value.expressions().flat_map(Self::parameters).cloned());
                self.is_bare = false;
            } else {
                source += &call;
                parameters.push(parameter.clone());
            }
        }
        (self.source, self.parameters) = (source + rest, parameters);
        Ok(())
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The names that follow `object.` in the source.
    pub fn fields_read<'e>(&'e self, object: &'e str) -> impl Iterator<Item = &'e str> {
        let after_dots = self.source.split(object).skip(1).filter_map(|rest| rest.strip_prefix('.'));
        after_dots.filter_map(|rest| {
            let (name, after) =
                rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
            // A method, such as `hasOwnProperty`, is no field.
            (!after.starts_with('(')).then_some(name)
        })
    }

    /// The quoted texts that `path` is tested against with `===` or `!==`.
    pub fn texts_compared_with<'e>(&'e self, path: &'e str) -> impl Iterator<Item = &'e str> {
        self.source.split(path).skip(1).filter_map(|rest| {
            let operand = rest.trim_start().strip_prefix(['=', '!'])?.trim_start_matches('=').trim_start();
            let quote = operand.chars().next().filter(|first| ['\'', '"'].contains(first))?;
            operand[1..].split(quote).next().filter(|text| !text.contains('\\'))
        })
    }

    /// Errs toward yes: the name may be in a string.
    pub fn mentions(&self, name: &str) -> bool {
        self.source.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).any(|word| word == name)
    }

    /// Whether it would fail for a user who is no customer.
    pub fn needs_customer(&self) -> bool {
        self.fields_read("$user").any(|field| field == "customer") && !self.source.contains("in $user")
    }

    /// Whether one of our values is followed by a single `=`.
    pub fn assigns(&self) -> bool {
        let after_path =
            |rest: &'_ str| rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_. ".contains(c)).to_owned();
        let mut followers = ["$tool.", "$user.", "$context.", "$input.", "$output.", "$body."]
            .iter()
            .flat_map(|root| self.source.split(root).skip(1))
            .map(after_path);
        followers.any(|rest| rest.starts_with('=') && !rest.starts_with("=="))
    }

    /// A name that is neither ours nor one of `lookups`.
    pub fn undefined_name(&self, lookups: &[String]) -> Option<String> {
        let names = ["$fromAI", "$tool"].into_iter().chain(js::Scope::OF_RUN);
        self.name_outside(&Vec::from_iter(names.chain(lookups.iter().map(String::as_str))))
    }

    /// It is found by a trial in which `names` can be read in any way, and count as each of a few numbers, so that
    /// more than one branch is taken.
    pub fn name_outside(&self, names: &[&str]) -> Option<String> {
        let (declared, count) = (names.join(", "), names.len());
        [0.0, 1.0, 1e12].into_iter().find_map(|number| {
            let any = format!(
                "(function any() {{ return new Proxy(() => 0, {{
                    get: (_, key) => key === Symbol.toPrimitive ? () => {number} : any(), apply: () => any() }}) }})()"
            );
            let trial = format!("((({declared}) => ({}\n))(...Array({count}).fill({any})), null)", self.source);
            js::constant(&trial).err()?.strip_suffix(" is not defined").map(Into::into)
        })
    }

    /// `value` is what this gave. Nothing but `true` and `false` will do.
    pub fn as_condition(&self, value: Json) -> Result<bool, String> {
        match value {
            Json::Bool(holds) => Ok(holds),
            other => Err(format!("`{}`: it gives {}, not true or false", self.source, other.type_name())),
        }
    }

    /// The key, if this is nothing but one `$fromAI` call. Its value then never passes through JavaScript.
    pub fn bare_key(&self) -> Option<&str> {
        self.parameters.first().filter(|_| self.is_bare).map(|parameter| parameter.key.as_str())
    }
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        Self::parse(&written)
    }
}

fn call_of(parameter: &Parameter) -> String {
    format!("$fromAI('{}')", parameter.key)
}

/// Reads `'key', 'description')…`. The call ends at the first `)` that has a list of constants before it.
fn read_call(text: &str) -> Result<(Parameter, &str), String> {
    for (end, _) in text.match_indices(')') {
        if let Ok(Json::Array(arguments)) = js::constant(&format!("[{}]", &text[..end])) {
            return Ok((Parameter::from_arguments(&arguments)?, &text[end + 1..]));
        }
    }
    Err("the arguments of $fromAI must be constants, as in $fromAI('amount', 'Amount to refund', 'number').".into())
}

/// n8n's editor puts a comment before the calls that it writes.
fn without_leading_comment(source: &str) -> &str {
    source.strip_prefix("/*").and_then(|rest| rest.split_once("*/")).map_or(source, |(_, code)| code.trim())
}
