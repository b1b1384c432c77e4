//! `kind = "openapi"`: each operation of an OpenAPI 3 document as an `http` tool.

use super::schemas::{Arguments, Inlined, Property, Schemas};
use super::{Operations, Set, base_of};
use crate::config::kinds::KeyError;
use crate::config::load::unreadable;
use crate::config::{Credential, HttpTool, Method, Tool, ToolKind, values};
use crate::domain::Json;
use crate::domain::text::{made_plain, shortened};
use crate::template::{Environment, Expression, Part, Shape, Template};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// In characters. OpenAI takes no more.
const LONGEST_DESCRIPTION: usize = 1024;
/// Those that the specification says to ignore, the one that every write gets, and those that would make it another
/// request.
const OUR_HEADERS: &str = "accept content-type authorization idempotency-key host cookie content-length \
                           transfer-encoding x-http-method-override x-http-method x-method-override";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenApi {
    spec: PathBuf,
    /// Without it, the document's first server.
    base_url: Option<Template>,
    credential: Option<String>,
    #[serde(default)]
    headers: IndexMap<String, Template>,
}

struct Operation<'d> {
    method: Method,
    path: &'d str,
    /// What all operations on the path share.
    item: &'d Value,
    own: &'d Value,
}

impl OpenApi {
    pub(super) fn operations(
        &self,
        set: &Set,
        credentials: &IndexMap<String, Credential>,
        environment: &Environment,
        folder: &Path,
    ) -> Result<Operations, KeyError> {
        if values::web_url(&self.spec.to_string_lossy()).is_ok() {
            return Err(("spec", "this must be a file, so that no tool changes unseen. Download the document.".into()));
        }
        let document = read(&folder.join(&self.spec)).map_err(|cause| ("spec", cause))?;
        let (schemas, server) = (Schemas(&document), first_server(&document).map(Template::literal));
        let advice = "the document names no server with a whole address. Add `base_url`.";
        let base = base_of(self.base_url.as_ref().or(server.as_ref()).ok_or(("spec", advice.into()))?, environment)?;
        let all = operations_in(schemas);
        if let Some(mistake) = set.misnamed(all.iter().map(|(name, _)| name)).next() {
            return Err(mistake);
        }
        let elsewhere =
            document["paths"].as_object().into_iter().flatten().filter(|(_, item)| schemas.leads_outside(item));
        let elsewhere = elsewhere.filter(|_| set.include.is_empty());
        let mut chosen =
            Operations::from_iter(elsewhere.map(|(path, _)| (path.clone(), Err("it is in another file".into()))));
        let inlined = Inlined::default();
        let credential = self.credential.as_ref().and_then(|name| credentials.get(name));
        for (name, operation) in all.into_iter().filter(|(name, _)| set.chooses(name)) {
            let start = HttpTool {
                method: operation.method,
                url: base.clone(),
                credential: self.credential.clone(),
                headers: self.headers.clone(),
                omit_null: true,
                ..HttpTool::default()
            };
            let tool = match () {
                () if chosen.contains_key(&name) => Err("two operations have this name".into()),
                () if self.base_url.is_none()
                    && [operation.item, operation.own].iter().any(|level| level.get("servers").is_some()) =>
                {
                    Err("it has a server of its own, which needs a set with that `base_url`".into())
                }
                () => operation.request(
                    start,
                    credential,
                    Arguments::new(schemas, set.fixed_for(Some(&name)), inlined.clone()),
                ),
            };
            chosen.insert(name, tool.map(|http| Tool::plain(operation.description(), ToolKind::Http(Box::new(http)))));
        }
        Ok(chosen)
    }
}

fn read(file: &Path) -> Result<Value, String> {
    let text = std::fs::read_to_string(file).map_err(|error| unreadable(file, error).to_string())?;
    let text = text.trim_start_matches('\u{feff}');
    let from_yaml = || -> anyhow::Result<Value> {
        let mut yaml: yaml_serde::Value = yaml_serde::from_str(&with_vast_bounds_as_floats(text))?;
        yaml.apply_merge()?;
        Ok(serde_json::to_value(yaml)?)
    };
    let document = match text.trim_start().starts_with('{') {
        true => serde_json::from_str(text).map_err(|error| format!("this is not valid JSON: {error}."))?,
        false => from_yaml().map_err(|error| format!("this is not valid YAML: {error}."))?,
    };
    match document["openapi"].to_string().trim_matches('"') {
        version if version.starts_with('3') => Ok(document),
        _ if document.get("swagger").is_some() => {
            Err("this is Swagger 2. Convert it to OpenAPI 3, with swagger2openapi for one.".into())
        }
        _ => Err("this is no OpenAPI 3 document, which starts with `openapi: 3.…`.".into()),
    }
}

/// Generators write the largest 64-bit number rounded up, and the YAML parser refuses that as an integer.
fn with_vast_bounds_as_floats(yaml: &str) -> String {
    let is_vast = |number: &str| {
        number.len() >= 20
            && number.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
            && number.parse::<u64>().is_err()
    };
    let line = |line: &str| match line.trim_end().split_once("imum: ") {
        Some((_, number)) if is_vast(number) => format!("{}.0\n", line.trim_end()),
        _ => line.into(),
    };
    yaml.split_inclusive('\n').map(line).collect()
}

fn first_server(document: &Value) -> Option<String> {
    let server = &document["servers"][0];
    let variables = server["variables"].as_object().into_iter().flatten();
    let url = variables.fold(server["url"].as_str()?.to_owned(), |url, (name, variable)| {
        url.replace(&format!("{{{name}}}"), variable["default"].as_str().unwrap_or_default())
    });
    values::web_url(&url).is_ok().then_some(url)
}

fn operations_in(schemas: Schemas<'_>) -> Vec<(String, Operation<'_>)> {
    let paths = schemas.0["paths"].as_object().into_iter().flatten().filter(|(path, _)| path.starts_with('/'));
    let on_path = paths.flat_map(|(path, item)| {
        let item = schemas.resolve(item);
        item.as_object().into_iter().flatten().filter_map(move |(method, own)| {
            let name = own["operationId"].as_str().map_or_else(|| made_plain(&format!("{method} {path}")), Into::into);
            Some((name, Operation { method: method.parse().ok()?, path, item, own }))
        })
    });
    on_path.collect()
}

impl<'d> Operation<'d> {
    fn description(&self) -> String {
        let texts = Vec::from_iter(["summary", "description"].into_iter().filter_map(|key| self.own[key].as_str()));
        let text =
            if texts.is_empty() { format!("{} {}", <&str>::from(self.method), self.path) } else { texts.join("\n") };
        shortened(&text, LONGEST_DESCRIPTION)
    }

    fn request(
        &self,
        mut http: HttpTool,
        credential: Option<&Credential>,
        mut arguments: Arguments<'d>,
    ) -> Result<HttpTool, String> {
        let schemas = arguments.schemas;
        let declared = [self.item, self.own].into_iter().filter_map(|level| level["parameters"].as_array()).flatten();
        let declared = declared
            .map(|parameter| schemas.resolve(parameter))
            .map(|parameter| Some(((parameter["in"].as_str()?, parameter["name"].as_str()?), parameter)));
        let declared: IndexMap<_, _> =
            declared.collect::<Option<_>>().ok_or("one of its parameters is defined outside the document")?;
        let mut in_path = IndexMap::new();
        for ((place, name), parameter) in declared {
            let property = Property {
                name,
                schema: &parameter["schema"],
                is_required: place == "path" || parameter["required"] == true,
            };
            let is_ours = || {
                let own = http.headers.keys().map(String::as_str).chain(credential.map(Credential::header_name));
                own.chain(OUR_HEADERS.split(' ')).any(|ours| ours.eq_ignore_ascii_case(name))
            };
            match place {
                "header" if is_ours() => {}
                _ if parameter.get("content").is_some() && property.is_required => {
                    return Err(format!("its `{name}` is a document of its own"));
                }
                _ if parameter.get("content").is_some() => {}
                "query" => http.query.extend(pairs(&mut arguments, place, &property, parameter)?),
                "path" => drop(in_path.insert(name, joined(&mut arguments, place, &property, parameter))),
                "header" => drop(http.headers.insert(
                    name.into(),
                    Template { parts: vec![Part::Expression(joined(&mut arguments, place, &property, parameter))] },
                )),
                "cookie" if !property.is_required => {}
                _ => return Err(format!("it needs the {place} `{name}`")),
            }
        }
        // Some documents tell two operations on one path apart by a fragment.
        for (index, piece) in self.path.split('#').next().unwrap_or_default().split(['{', '}']).enumerate() {
            http.url.push(match index % 2 {
                0 => Part::Text(piece.into()),
                _ => {
                    Part::Expression(in_path.get(piece).cloned().ok_or(format!("it does not describe `{{{piece}}}`"))?)
                }
            });
        }
        self.add_body(&mut http, &mut arguments).map(|()| http)
    }

    fn add_body(&self, http: &mut HttpTool, arguments: &mut Arguments<'d>) -> Result<(), String> {
        let schemas = arguments.schemas;
        let Some(body) =
            self.own.get("requestBody").filter(|_| !self.method.is_safe()).map(|body| schemas.resolve(body))
        else {
            return Ok(());
        };
        let content = body["content"].as_object().ok_or("its body is defined outside the document")?;
        if content.values().any(|form| schemas.leads_outside(&form["schema"])) {
            return Err("its body is defined outside the document".into());
        }
        let find = |is_it: fn(&str) -> bool| {
            content.iter().find(|(kind, _)| is_it(kind.split(';').next().unwrap_or_default()))
        };
        if let Some((kind, json)) =
            find(|kind| kind == "application/json").or(find(|kind| kind.ends_with("+json") || kind == "*/*"))
        {
            let (schema, properties) = (&json["schema"], schemas.properties(&json["schema"]));
            let mut argument =
                |property: &Property<'d>| Shape::from(Expression::argument(arguments.add("body", property, None), ""));
            let has_alternatives = ["oneOf", "anyOf"].iter().any(|keyword| {
                schemas
                    .keyword(schema, keyword)
                    .as_array()
                    .into_iter()
                    .flatten()
                    .any(|choice| !schemas.properties(choice).is_empty())
            });
            http.body = Some(match properties.is_empty() || has_alternatives {
                true => argument(&Property { name: "body", schema, is_required: true }),
                false => Shape::Object(
                    properties.iter().map(|property| (property.name.into(), argument(property))).collect(),
                ),
            });
            http.headers
                .extend(kind.ends_with("+json").then(|| ("Content-Type".into(), Template::literal(kind.clone()))));
        } else if let Some((_, form)) = find(|kind| kind == "application/x-www-form-urlencoded") {
            for property in schemas.properties(&form["schema"]) {
                http.form.extend(pairs(arguments, "body", &property, &form["encoding"][property.name])?);
            }
            if http.form.is_empty() && body["required"] == true {
                return Err("it does not list the fields of its form".into());
            }
        } else if !content.is_empty() {
            return Err(format!("its body is {}", Vec::from_iter(content.keys().map(String::as_str)).join(" or ")));
        }
        Ok(())
    }
}

/// One value, with the items of an array between separators. `declared` says which.
fn joined<'d>(arguments: &mut Arguments<'d>, place: &str, property: &Property<'d>, declared: &Value) -> Expression {
    let separator = match declared["style"].as_str() {
        Some("spaceDelimited") => " ",
        Some("pipeDelimited") => "|",
        _ => ",",
    };
    let is_array = arguments.schemas.is_of_type(property.schema, "array");
    let suffix = if is_array { format!("?.join({}) ?? null", Json::String(separator.into())) } else { String::new() };
    Expression::argument(arguments.add(place, property, declared["description"].as_str()), &suffix)
}

/// For a query or a form. Each property of an object is an argument of its own.
fn pairs<'d>(
    arguments: &mut Arguments<'d>,
    place: &str,
    property: &Property<'d>,
    declared: &Value,
) -> Result<Vec<(String, Shape)>, String> {
    let (schemas, name) = (arguments.schemas, property.name);
    let is_object = |schema| schemas.is_of_type(schema, "object") || !schemas.properties(schema).is_empty();
    let is_nested = |schema| {
        let choices = schemas.keyword(schema, "anyOf").as_array().into_iter().flatten();
        [schema]
            .into_iter()
            .chain(choices)
            .any(|schema| is_object(schema) || is_object(schemas.keyword(schema, "items")))
    };
    let (style, is_deep) = (declared["style"].as_str().unwrap_or("form"), declared["style"] == "deepObject");
    let explodes = declared["explode"].as_bool().unwrap_or(style == "form" || is_deep);
    if !is_nested(property.schema) {
        let value = match explodes {
            true => Expression::argument(arguments.add(place, property, declared["description"].as_str()), ""),
            false => joined(arguments, place, property, declared),
        };
        let brackets = if is_deep && schemas.is_of_type(property.schema, "array") { "[]" } else { "" };
        return Ok(vec![(format!("{name}{brackets}"), value.into())]);
    }
    let (nested, flat): (Vec<_>, Vec<_>) =
        schemas.properties(property.schema).into_iter().partition(|inner| is_nested(inner.schema));
    if flat.is_empty() || !explodes || nested.iter().any(|inner| inner.is_required) {
        return if property.is_required {
            Err(format!("OpenAPI does not say how to send its `{name}`"))
        } else {
            Ok(Vec::new())
        };
    }
    let pair = |inner: Property<'d>| {
        let sent_as = if is_deep { format!("{name}[{}]", inner.name) } else { inner.name.into() };
        let parameter = arguments.add_as(
            &sent_as,
            place,
            &Property { is_required: inner.is_required && property.is_required, ..inner },
            None,
        );
        (sent_as, Expression::argument(parameter, "").into())
    };
    Ok(flat.into_iter().map(pair).collect())
}
