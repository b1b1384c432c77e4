//! The JavaScript engine. It only ever runs the operator's config; data reaches it as parsed JSON.

use super::Expression;
use crate::domain::{Given, Json, Object, Origin};
use jiff::Timestamp;
use rquickjs::{CatchResultExt, CaughtError, Context, Ctx, Function, Persistent, Runtime, Value};
use serde::Serialize;
use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

const MEMORY_LIMIT: usize = 32 << 20;
const STACK_LIMIT: usize = 512 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// The names that expressions can read.
#[derive(Clone, Debug, Default)]
pub struct Scope(Object);

impl Scope {
    pub const OF_RUN: [&str; 6] = ["$user", "$session", "$context", "$input", "$agent", "$now"];

    /// `$input` is only set if the message had data.
    pub fn of_run(origin: &Origin, given: &Given, now: Timestamp) -> Self {
        Self(given.input.iter().map(|input| ("$input".into(), input.clone())).collect())
            .with("$user", &origin.requester)
            .with("$session", &origin.session)
            .with("$context", &given.context)
            .with("$agent", &serde_json::json!({ "name": origin.agent }))
            .with("$now", &given.at.unwrap_or(now))
    }

    pub fn with_each(mut self, values: &Object) -> Self {
        self.0.extend(values.clone());
        self
    }

    /// A value that is nested too deeply is left out, so that reading it is an error.
    pub fn with(mut self, name: &str, value: &impl Serialize) -> Self {
        if let Ok(value) = Json::of(value) {
            self.0.insert(name.to_owned(), value);
        }
        self
    }
}

/// This thread's JavaScript context. Making one takes ten times as long as evaluating ten rules, so it is kept.
struct Realm {
    /// Takes a scope, and gives the function that evaluates source in it. It must be dropped before the context.
    open: Persistent<Function<'static>>,
    context: Context,
}

thread_local! {
    static REALM: Realm = Realm::new();
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

impl Realm {
    fn new() -> Self {
        let runtime = Runtime::new().expect("memory for a JavaScript runtime");
        runtime.set_memory_limit(MEMORY_LIMIT);
        runtime.set_max_stack_size(STACK_LIMIT);
        runtime
            .set_interrupt_handler(Some(Box::new(|| DEADLINE.get().is_some_and(|deadline| Instant::now() > deadline))));
        let context = Context::full(&runtime).expect("memory for a JavaScript context");
        let set_up = |ctx: Ctx| ctx.eval::<Function, _>(include_str!("scope.js"))?.call(());
        Self { open: context.with(set_up).expect("scope.js is valid"), context }
    }

    fn run<T>(deadline: Instant, job: impl FnOnce(&Ctx, &Self) -> rquickjs::Result<T>) -> Result<T, String> {
        let explained = |error: CaughtError| match error {
            CaughtError::Exception(exception) => exception.message().unwrap_or_default(),
            other => other.to_string(),
        };
        REALM.with(|realm| {
            DEADLINE.set(Some(deadline));
            realm.context.with(|ctx| job(&ctx, realm).catch(&ctx).map_err(explained))
        })
    }
}

/// Evaluates expressions in one scope, within one time limit. That blocks, so keep it off the async threads.
#[derive(Clone)]
pub struct Engine {
    evaluate: Persistent<Function<'static>>,
    /// As JSON.
    scope: Rc<str>,
    deadline: Instant,
}

impl Engine {
    pub fn new(scope: &Scope) -> Result<Self, String> {
        let (scope, deadline) =
            (serde_json::to_string(&scope.0).map_err(|error| error.to_string())?, Instant::now() + TIME_LIMIT);
        let evaluate =
            Realm::run(deadline, |ctx, realm| realm.open.clone().restore(ctx)?.call((ctx.json_parse(&*scope)?,)))?;
        Ok(Self { evaluate, scope: scope.into(), deadline })
    }

    /// Does `work` with a new engine, on a thread that may block.
    pub async fn run<T: Send + 'static>(
        scope: Scope,
        work: impl FnOnce(&Self) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        tokio::task::spawn_blocking(move || work(&Self::new(&scope)?)).await.map_err(|error| error.to_string())?
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Json, String> {
        let source = expression.source();
        // A model or a reviewer may read this, and a whole program would bury the cause.
        let start = source.split_once('\n').map_or(source.into(), |(first_line, _)| format!("{first_line} …"));
        self.json_of(source).or_else(|cause| self.value_at(source).ok_or(format!("`{start}`: {cause}")))
    }

    /// A plain path, such as `$body.order.id`, needs no JavaScript, which refuses a number that it cannot hold.
    fn value_at(&self, path: &str) -> Option<Json> {
        path.split('.').try_fold(self.scope.parse().ok()?, |value, name| match value {
            Json::Object(mut fields) => fields.swap_remove(name),
            _ => None,
        })
    }

    pub fn is_true(&self, condition: &Expression) -> Result<bool, String> {
        condition.as_condition(self.evaluate(condition)?)
    }

    fn json_of(&self, source: &str) -> Result<Json, String> {
        let text = Realm::run(self.deadline, |ctx, _| {
            let value: Value = self.evaluate.clone().restore(ctx)?.call((source,))?;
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
}

pub(super) fn check_syntax(source: &str) -> Result<(), String> {
    Realm::run(Instant::now() + TIME_LIMIT, |ctx, _| ctx.eval::<Value, _>(format!("() => ({source}\n)")).map(drop))
}

/// Evaluates source that reads no names.
pub(super) fn constant(source: &str) -> Result<Json, String> {
    Engine::new(&Scope::default())?.json_of(source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_left_over_from_one_scope_for_the_next() {
        let first = Engine::new(&Scope::default().with("$user", &"alice")).unwrap();
        let stashes = [
            "kept = $user",
            "globalThis.kept = $user",
            "({})['__proto__'].kept = $user",
            "Math.kept = $user",
            "[].map.kept = $user",
            "(0, eval)('var kept = 1')",
        ];
        for stash in stashes {
            assert!(first.json_of(stash).is_err(), "{stash}");
        }
        assert_eq!(constant("typeof $user + typeof kept + typeof {}.kept").unwrap().text(), "undefined".repeat(3));
    }

    #[test]
    fn a_context_does_not_fill_up_with_all_that_it_has_ever_evaluated() {
        let long = "x".repeat(100_000);
        for number in 0..400 {
            assert_eq!(
                constant(&format!("'{long}'.length + {number}")).unwrap().to_string(),
                (100_000 + number).to_string()
            );
        }
    }

    #[test]
    fn a_name_that_is_a_vast_number_passes_through_alone() {
        let engine = Engine::new(&Scope::default().with("$item", &u64::MAX)).unwrap();
        let value_of = |source: &str| engine.evaluate(&source.to_owned().try_into().unwrap());
        assert_eq!(
            (value_of("$item").unwrap().to_string(), value_of("$item + 1").is_err()),
            (u64::MAX.to_string(), true)
        );
    }

    #[test]
    fn one_expression_cannot_change_what_the_next_sees() {
        let engine =
            Engine::new(&Scope::default().with("$call", &serde_json::json!({ "amount": 5, "tags": [2, 1] }))).unwrap();
        for change in ["$call.amount = 5000", "delete $call.amount", "$call.tags.sort()", "$call = 1"] {
            assert!(engine.json_of(change).is_err(), "{change}");
        }
        assert_eq!(engine.json_of("$call").unwrap().to_string(), r#"{"amount":5,"tags":[2,1]}"#);
    }

    #[test]
    fn a_context_outlives_an_expression_that_breaks_a_limit() {
        let hurried = Engine { deadline: Instant::now(), ..Engine::new(&Scope::default()).unwrap() };
        assert_eq!(hurried.json_of("(() => { for (;;); })()").unwrap_err(), "interrupted");
        assert_eq!(constant("'x'.repeat(1 << 26).split('')").unwrap_err(), "out of memory");
        assert!(constant("(function deeper() { return 1 + deeper(); })()").is_err());
        assert_eq!(constant("[1, 2].map(n => n * 2)").unwrap().to_string(), "[2,4]");
    }
}
