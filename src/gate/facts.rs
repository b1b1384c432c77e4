//! Running the lookups of a call or an agent.

use super::Gate;
use super::workbench::Workbench;
use crate::approval;
use crate::config::Agent;
use crate::domain::{Json, Object, Run, SkipReason};
use crate::template::{Engine, Expression, Scope, Values};

/// Why a call cannot be frozen.
pub(super) enum Lack {
    Identity,
    /// The lookup of this name found nothing.
    Record(String),
    /// With what went wrong.
    Answer(String),
}

impl Lack {
    /// The model is not told how a lookup failed, which may describe the systems behind it.
    pub fn as_skip(&self) -> (SkipReason, Option<String>) {
        match self {
            Self::Identity => (SkipReason::Unverified, None),
            Self::Record(lookup) => (SkipReason::NotFound, Some(lookup.clone())),
            Self::Answer(_) => (SkipReason::LookupFailed, None),
        }
    }

    /// For a reviewer.
    pub fn explained(self) -> String {
        match self {
            Self::Identity => "the requester is not verified".into(),
            Self::Record(lookup) => format!("the lookup {lookup} finds nothing"),
            Self::Answer(cause) => cause,
        }
    }
}

impl Gate {
    /// Fills in `bench.facts`. Each lookup can read those before it.
    pub(super) async fn find_facts(&self, bench: &mut Workbench, parameters: &Object) -> Result<(), Lack> {
        if approval::lacks_identity(bench.tool(), &bench.origin.requester, &self.config) {
            return Err(Lack::Identity);
        }
        for name in bench.tool().lookups.clone() {
            let found =
                self.look_up(&name, bench.scope(parameters, &Object::new()), parameters).await.map_err(Lack::Answer)?;
            let or_null = self.config.lookups[&name].optional.then_some(Json::Null);
            bench.facts.insert(name.clone(), found.or(or_null).ok_or(Lack::Record(name))?);
        }
        Ok(())
    }

    /// What an agent is told at the start of a turn. A lookup that fails, or needs a customer and has none, is left
    /// out: the agent can answer without it, and every call looks up its own facts.
    pub async fn facts_for(&self, agent: &Agent, run: &Run) -> Object {
        let (mut found, mut told) = (Object::new(), Object::new());
        for name in &agent.lookups {
            let lookup = &self.config.lookups[name];
            if run.origin.requester.customer.is_none() && lookup.kind.expressions().any(Expression::needs_customer) {
                continue;
            }
            let scope = Scope::of_run(&run.origin, &run.given, run.created_at).with_each(&found);
            let Ok(Some(mut fact)) = self.look_up(name, scope, &Object::new()).await else { continue };
            found.insert(name.clone(), fact.clone());
            fact.retain_fields(&|field| lookup.shows(field));
            told.insert(name.clone(), fact);
        }
        told
    }

    async fn look_up(&self, name: &str, scope: Scope, parameters: &Object) -> Result<Option<Json>, String> {
        let (config, lookup) = (self.config.clone(), name.to_owned());
        let compute = move || Values::compute(config.lookups[&lookup].kind.expressions(), || Engine::new(&scope));
        let found = async {
            let computed = tokio::task::spawn_blocking(compute).await.map_err(|error| error.to_string())??;
            self.tools.look_up(&self.config.lookups[name], parameters, &computed).await
        };
        found
            .await
            .map_err(|cause| format!("the lookup {name} failed: {cause}"))
            .inspect_err(|cause| tracing::warn!("{cause}"))
    }
}
