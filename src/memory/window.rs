//! Keeping the window within its budget. No exchange is dropped, and nothing that a person said is cut.

use crate::domain::text::shortened;
use crate::domain::{Exchange, tokens_in};

/// In characters. It leaves room for every word of the gate's own.
const KEPT_OF_A_RESULT: usize = 1000;
const CUT: &str =
    "\n[This old result has been shortened. If you need the rest and the tool only reads, call it again.]";

/// Shortens big results, the oldest first, until the exchanges have at most `most_tokens`.
pub(super) fn fit(exchanges: &mut [Exchange], most_tokens: usize) {
    let mut excess = exchanges.iter().map(Exchange::tokens).sum::<usize>().saturating_sub(most_tokens);
    let tool_uses = exchanges.iter_mut().flat_map(|exchange| &mut exchange.steps).flat_map(|step| &mut step.tool_uses);
    for result in tool_uses.filter_map(|tool_use| tool_use.result.as_mut()) {
        let short = shortened(result, KEPT_OF_A_RESULT) + CUT;
        if excess > 0 && short.len() < result.len() {
            excess = excess.saturating_sub(tokens_in(result) - tokens_in(&short));
            *result = short;
        }
    }
}
