//! `kind = "note"`: a fact about the user, which the agent is given in every later conversation with them.

use super::the_text;
use crate::domain::text::is_longer;
use crate::domain::{Call, Object, Outcome};
use crate::store::{Store, Tx};

/// In characters.
const LONGEST_NOTE: usize = 1000;

pub(super) fn describe(parameters: &Object) -> Result<(String, Object), String> {
    match is_longer(&the_text(parameters)?, LONGEST_NOTE) {
        true => Err(format!("a note can have at most {LONGEST_NOTE} characters")),
        false => Ok(("The agent's long-term memory of this user".into(), Object::new())),
    }
}

pub(super) async fn save(store: &Store, call: &Call) -> Outcome {
    let (call, note) = (call.clone(), the_text(&call.frozen.parameters).unwrap_or_default());
    match store.write(async move |tx: &mut Tx| tx.insert_note(&call, &note).await).await {
        Ok(()) => Outcome::Succeeded("Saved.".into()),
        Err(error) => Outcome::Unknown(error.root_cause().to_string()),
    }
}
