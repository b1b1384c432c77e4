//! Passing a reviewer's question to the requester, and their answer and photos back to the card.

use super::endings::finish;
use super::{Gate, Refused, RunEnd, consequences, handoffs};
use crate::approval::{self, Refusal};
use crate::config::Config;
use crate::domain::{ApprovalId, Call, Content, EventKind, Nudge, Origin, Photo, REQUESTER, Run, RunRecord};
use crate::store::Tx;
use anyhow::Result;
use serde_json::json;

impl Gate {
    pub async fn ask(
        &self,
        id: ApprovalId,
        by: String,
        via: &'static str,
        question: String,
    ) -> Result<Result<Call, Refused>> {
        self.act_on(id, by, async move |tx, config, call, by| {
            if let Err(refusal) = approval::ask(call, by, via, &question, config, tx.now()) {
                return Ok(Err(refusal));
            }
            // The answer would not say which question it is for.
            if tx.waiting_calls(&call.origin.conversation).await?.iter().any(approval::awaits_answer) {
                return Ok(Err(Refusal::NoQuestions));
            }
            tx.audit(call.id, EventKind::Asked, Some(by), format!("via {via}"))
                .with_values(&call.origin.requester.id, json!({ "text": question }));
            consequences::save_approval(tx, config, call, None).await?;
            if let Some((chat, (_, text))) =
                call.origin.reply_to.as_ref().zip(approval::questions_for_user(call, config).pop())
            {
                tx.send(chat, Content::Plain(text)).await?;
            }
            Ok(Ok(()))
        })
        .await
    }

    /// Ends a claimed run if its message answers a reviewer's question, and returns whether it does.
    pub async fn take_answer(&self, run: &Run) -> Result<bool> {
        let waiting = self.store.read().await?.waiting_calls(&run.origin.conversation).await?;
        let Some(id) = approval::answered_by(&waiting, run) else { return Ok(false) };
        let (config, run) = (self.config.clone(), run.clone());
        let answer = async move |tx: &mut Tx| {
            tx.lock(&run.origin.conversation).await?;
            let Some(mut call) = tx.approval(id).await? else { return Ok(false) };
            if !approval::answer(&mut call, &run) {
                return Ok(false);
            }
            tx.audit(call.id, EventKind::Answered, Some(REQUESTER), "")
                .with_values(&run.origin.requester.id, json!({ "text": run.input.text() }));
            if let Some(handoff) = handoffs::open_in(tx, &config, &run.origin).await? {
                handoffs::forward(tx, &config, handoff, &run).await?;
            }
            let wanted = consequences::save_approval(tx, &config, &mut call, None).await?;
            consequences::remind(tx, &config, &call, &wanted, Nudge::Answered).await?;
            let thanks = RunEnd::Said(config.wording_for(&run.origin.requester).phrase("question_answered", &[]));
            finish(tx, &config, RunRecord::new(run, Vec::new()), thanks).await.map(|()| true)
        };
        self.store.write(answer).await
    }
}

/// Keeps photos for the requests that are still to come, and adds them to those that are pending.
pub async fn keep_photos(tx: &mut Tx, config: &Config, origin: &Origin, photos: &[Photo]) -> Result<()> {
    for photo in photos {
        tx.insert_photo(&origin.conversation, photo).await?;
    }
    for mut call in if photos.is_empty() { Vec::new() } else { tx.waiting_calls(&origin.conversation).await? } {
        let pending = call.approval.as_mut().filter(|approval| approval.is_pending());
        if pending.is_some_and(|approval| approval.add_photos(photos)) {
            consequences::save_approval(tx, config, &mut call, None).await?;
        }
    }
    Ok(())
}
