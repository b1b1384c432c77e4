//! The JavaScript engine. It only ever runs the operator's config; data reaches it as parsed JSON.

use super::Expression;
use crate::domain::{Json, Object, Origin};
use jiff::Timestamp;
use rquickjs::{CatchResultExt, CaughtError, Context, Ctx, Function, Runtime, Value};
use serde::Serialize;
use std::time::{Duration, Instant};

const MEMORY_LIMIT: usize = 32 << 20;
const STACK_LIMIT: usize = 512 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// The names that expressions can read.
#[derive(Clone, Debug, Default)]
pub struct Scope(Object);

impl Scope {
    /// `$user`, `$context`, `$agent` and `$now`.
    pub fn of_run(origin: &Origin, context: &Object, now: Timestamp) -> Self {
        Self::default()
            .with("$user", &origin.requester)
            .with("$context", context)
            .with("$agent", &serde_json::json!({ "name": origin.agent }))
            .with("$now", &now)
    }

    /// A value that is nested too deeply is left out, so that reading it is an error.
    pub fn with(mut self, name: &str, value: &impl Serialize) -> Self {
        if let Ok(value) = Json::of(value) {
            self.0.insert(name.to_owned(), value);
        }
        self
    }
}

/// A fresh JavaScript context. Evaluating blocks, so keep it off the async threads.
#[derive(Clone)]
pub struct Engine(Context);

impl Engine {
    pub fn new(scope: &Scope) -> Result<Self, String> {
        let engine = Self::empty();
        engine.with_time_limit();
        let scope = serde_json::to_string(&scope.0).map_err(|error| error.to_string())?;
        engine
            .run(|ctx| ctx.eval::<Function, _>(include_str!("scope.js"))?.call::<_, ()>((ctx.json_parse(scope)?,)))?;
        Ok(engine)
    }

    fn with_time_limit(&self) -> &Self {
        let deadline = Instant::now() + TIME_LIMIT;
        self.0.runtime().set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline)));
        self
    }

    fn empty() -> Self {
        let runtime = Runtime::new().expect("memory for a JavaScript runtime");
        runtime.set_memory_limit(MEMORY_LIMIT);
        runtime.set_max_stack_size(STACK_LIMIT);
        Self(Context::full(&runtime).expect("memory for a JavaScript context"))
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Json, String> {
        self.json_of(expression.source()).map_err(|cause| format!("`{}`: {cause}", expression.source()))
    }

    pub fn is_true(&self, condition: &Expression) -> Result<bool, String> {
        condition.as_condition(self.evaluate(condition)?)
    }

    fn json_of(&self, source: &str) -> Result<Json, String> {
        let text = self.run(|ctx| {
            let value: Value = ctx.eval(format!("({source}\n)"))?;
            // JSON would turn NaN and the infinities into null.
            if value.as_float().is_some_and(|number| !number.is_finite()) {
                return Ok(None);
            }
            ctx.json_stringify(value)?.map(|text| text.to_string()).transpose()
        })?;
        text.ok_or("it gives undefined, or a number that is not finite")?
            .parse()
            .map_err(|error: serde_json::Error| error.to_string())
    }

    fn run<T>(&self, job: impl FnOnce(&Ctx) -> rquickjs::Result<T>) -> Result<T, String> {
        self.0.with(|ctx| {
            job(&ctx).catch(&ctx).map_err(|error| match error {
                CaughtError::Exception(exception) => exception.message().unwrap_or_default(),
                other => other.to_string(),
            })
        })
    }
}

thread_local! {
    /// Reads the config's expressions. It never sees a user's data.
    static PARSER: Engine = Engine::empty();
}

pub(super) fn check_syntax(source: &str) -> Result<(), String> {
    PARSER.with(|parser| {
        parser.with_time_limit().run(|ctx| ctx.eval::<Value, _>(format!("() => ({source}\n)")).map(drop))
    })
}

/// Evaluates source that reads no names.
pub(super) fn constant(source: &str) -> Result<Json, String> {
    PARSER.with(|parser| parser.with_time_limit().json_of(source))
}
