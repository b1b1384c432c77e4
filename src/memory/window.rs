//! Keeping the window within its budget. No exchange is dropped, and nothing that a person typed is cut.

use crate::domain::text::shortened;
use crate::domain::{Exchange, File, tokens_in};

/// In characters. It leaves room for every word of the gate's own.
const KEPT: usize = 1000;
const RESULT_CUT: &str =
    "\n[This old result has been shortened. If you need the rest and the tool only reads, call it again.]";
const DOCUMENT_CUT: &str = "\n[These old documents have been shortened. If you need the rest, ask for them again.]";

/// Shortens big results and documents, the oldest first, until the exchanges have at most `most_tokens`. The latest
/// documents stay whole, because the user is likely to be asking about them.
pub(super) fn fit(exchanges: &mut [Exchange], most_tokens: usize) {
    let mut excess = exchanges.iter().map(Exchange::tokens).sum::<usize>().saturating_sub(most_tokens);
    let mut shorten = |text: &mut String, from: usize, note: &str| {
        let short = shortened(&text[from..], KEPT) + note;
        if excess > 0 && short.len() < text.len() - from {
            excess = excess.saturating_sub(tokens_in(&text[from..]) - tokens_in(&short));
            text.replace_range(from.., &short);
        }
    };
    let documents_in = |exchange: &Exchange| exchange.user.find(File::TEXT_START);
    let latest_with_documents = exchanges.iter().rposition(|exchange| documents_in(exchange).is_some());
    for (index, exchange) in exchanges.iter_mut().enumerate() {
        if let Some(start) = documents_in(exchange).filter(|_| Some(index) != latest_with_documents) {
            shorten(&mut exchange.user, start, DOCUMENT_CUT);
        }
        let tool_uses = exchange.steps.iter_mut().flat_map(|step| &mut step.tool_uses);
        tool_uses.filter_map(|tool_use| tool_use.result.as_mut()).for_each(|result| shorten(result, 0, RESULT_CUT));
    }
}
