//! Passing a reviewer's question to the requester, and their answer and photos back to the card.

use super::runs::finish;
use super::{Gate, Refused, RunEnd, consequences};
use crate::approval;
use crate::config::Config;
use crate::domain::{ApprovalId, Call, Content, EventKind, Nudge, Origin, Photo, REQUESTER, Reply, Run, RunRecord};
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

    /// Ends a claimed run whose message answers a question. Returns false, changing nothing, if the approval has
    /// ended meanwhile.
    pub async fn answer(&self, id: ApprovalId, run: &Run) -> Result<bool> {
        let (config, run) = (self.config.clone(), run.clone());
        let answer = async move |tx: &mut Tx| {
            tx.lock(&run.origin.conversation).await?;
            let reply = Reply { at: run.created_at, text: run.input.text().unwrap_or_default().into() };
            let Some(mut call) = tx.approval(id).await? else { return Ok(false) };
            if !approval::answer(&mut call, &run.origin.requester, reply.clone()) {
                return Ok(false);
            }
            tx.audit(call.id, EventKind::Answered, Some(REQUESTER), "")
                .with_values(&run.origin.requester.id, json!({ "text": reply.text }));
            let wanted = consequences::save_approval(tx, &config, &mut call, None).await?;
            consequences::remind(tx, &config, &call, &wanted, Nudge::Answered).await?;
            let thanks = RunEnd::Said(config.wording.phrase("question_answered", &[]));
            finish(tx, &config, RunRecord { run, calls: Vec::new() }, thanks).await.map(|()| true)
        };
        self.store.write(answer).await
    }
}

/// Keeps photos for the requests that are still to come, and adds them to those that are pending.
pub async fn keep_photos(tx: &mut Tx, config: &Config, origin: &Origin, photos: &[Photo]) -> Result<()> {
    for photo in photos {
        tx.insert_photo(&origin.conversation, photo).await?;
    }
    for run in if photos.is_empty() { Vec::new() } else { tx.runs_with_waiting_calls(&origin.conversation).await? } {
        for mut call in tx.calls_of_run(run).await? {
            if call
                .approval
                .as_mut()
                .filter(|approval| approval.is_pending())
                .is_some_and(|approval| approval.add_photos(photos))
            {
                consequences::save_approval(tx, config, &mut call, None).await?;
            }
        }
    }
    Ok(())
}
