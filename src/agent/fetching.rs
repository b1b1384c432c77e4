//! Getting a message's files from the channel that keeps them. That is left to the run, so that a slow download holds
//! up no other chat.

use super::budgets;
use crate::domain::{FileContent, Run, SendError, Senders};
use crate::files;
use crate::gate::{Gate, RunEnd};
use crate::store::Tx;
use anyhow::Result;
use futures_util::future::join_all;
use std::time::Duration;

const PAUSES_BETWEEN_TRIES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

/// The inner error ends the run.
pub(super) async fn fetch_files(gate: &Gate, senders: &Senders, run: &mut Run) -> Result<Result<(), RunEnd>> {
    if !run.files.iter().any(|file| matches!(file.content, FileContent::AtChannel { .. })) {
        return Ok(Ok(()));
    }
    let wording = gate.config.wording_for(&run.origin.requester);
    let refused = |refusal: files::Refusal| RunEnd::Said(refusal.message(wording));
    let fetched = async {
        files::check(&run.files).map_err(refused)?;
        let each = join_all(run.files.iter().map(async |file| {
            let FileContent::AtChannel { channel, id, .. } = &file.content else { return Ok(file.clone()) };
            let failure =
                |error| RunEnd::Failed(gate.config.scrubber.scrub(format!("a file could not be fetched: {error}")));
            let bytes = download(senders, channel, id).await.map_err(failure)?;
            files::read(&run.origin.conversation, file.name.clone(), bytes).await.map_err(refused)
        }));
        let fetched = each.await.into_iter().collect::<Result<Vec<_>, _>>()?;
        files::check(&fetched).map_err(refused).map(|()| fetched)
    };
    let fetched = match fetched.await {
        Ok(fetched) if budgets::has_room_for(gate, &run.origin, &fetched).await? => fetched,
        Ok(_) => return Ok(Err(refused(files::Refusal::TooManyImagesToday))),
        Err(end) => return Ok(Err(end)),
    };
    let (origin, stored) = (run.origin.clone(), fetched.clone());
    gate.store.write(async move |tx: &mut Tx| tx.insert_images(&origin, &stored).await).await?;
    run.files = fetched;
    Ok(Ok(()))
}

async fn download(senders: &Senders, channel: &str, id: &str) -> Result<Vec<u8>, SendError> {
    let channel = senders.get(channel).ok_or(SendError::refused("its channel is no longer in the config"))?;
    for pause in PAUSES_BETWEEN_TRIES {
        match channel.fetch_file(id).await {
            Err(error) if !error.is_final => tokio::time::sleep(pause).await,
            fetched => return fetched,
        }
    }
    channel.fetch_file(id).await
}
