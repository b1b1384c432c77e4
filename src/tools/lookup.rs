//! Running a lookup. It needs no permit, because it cannot write.

use super::{LARGEST_RESULT, Tools, clickhouse};
use crate::config::{Lookup, ToolKind};
use crate::domain::text::is_longer;
use crate::domain::{Effect, Json, Object, Outcome};
use crate::template::{Secrets, Values};
use futures_util::FutureExt;

impl Tools {
    /// `None` if there is no such record. `computed` holds the values of the lookup's expressions.
    pub async fn look_up(
        &self,
        lookup: &Lookup,
        parameters: &Object,
        computed: &Object,
    ) -> Result<Option<Json>, String> {
        let values = Values { parameters, computed, secrets: Secrets::Revealed };
        let rows_of = |outcome| match outcome {
            Outcome::Succeeded(rows) => Ok(Some(rows)),
            failure => Err(failure.into_text()),
        };
        let text = match &lookup.kind {
            ToolKind::Http(http) => self.http.fetch(http, values, lookup.timeout).await,
            ToolKind::Sql(sql) => {
                rows_of(self.databases.execute(sql, values, Effect::Read, lookup.timeout).boxed().await)
            }
            ToolKind::Clickhouse(server) => {
                rows_of(clickhouse::execute(&self.http, server, values, Effect::Read, lookup.timeout).boxed().await)
            }
            _ => Err("this kind cannot look anything up".into()),
        };
        let scrub = |text| self.config.scrubber.scrub(text);
        let Some(text) = text.map_err(scrub)?.map(scrub) else { return Ok(None) };
        // Half a list would give a rule a wrong sum.
        if is_longer(&text, LARGEST_RESULT) {
            return Err(format!("it found more than {LARGEST_RESULT} characters"));
        }
        match text.parse().map_err(|error| format!("its answer is not JSON: {error}"))? {
            Json::Null => Ok(None),
            Json::Array(mut records) if !lookup.many => match records.len() {
                0 | 1 => Ok(records.pop()),
                count => Err(format!("it found {count} records and not one. If that is meant, set `many = true`")),
            },
            found => Ok(Some(found)),
        }
    }
}
