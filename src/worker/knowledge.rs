//! Keeps the index of one folder up to date.

use crate::domain::text::visible;
use crate::gate::Gate;
use crate::tools::knowledge::Effort;
use tokio_util::sync::CancellationToken;

pub async fn keep_index(gate: Gate, number: usize, stopping: CancellationToken) {
    let (library, clock, mut effort) = (&gate.tools.libraries[number], gate.store.clock(), Effort::Thorough);
    let folder = library.settings.folder.display();
    let work = async {
        loop {
            let pass = async {
                let report = library.update(effort, &|_, _, _| {}).await?;
                library.warm_up().await.map(|()| report)
            };
            let (report, ended) = (pass.await.map_err(|error| format!("{error:#}")), clock.now());
            let before = library.report.send_replace(Some(report.clone()));
            match report {
                Ok(report) if report.read + report.removed > 0 => {
                    tracing::info!(
                        "Indexed {folder}: {} files read, {} removed, {} passages in all.",
                        report.read,
                        report.removed,
                        report.passages
                    );
                    let known = before.and_then(Result::ok).unwrap_or_default().problems;
                    for (file, problem) in
                        report.problems.iter().filter(|(file, problem)| known.get(*file) != Some(problem))
                    {
                        tracing::warn!("{}", visible(&format!("In {folder}, {file}: {problem}.")));
                    }
                }
                Err(cause) if before != Some(Err(cause.clone())) => {
                    tracing::error!("Could not index {folder}: {cause}")
                }
                _ => {}
            }
            effort = Effort::Routine;
            clock.sleep(ended, library.refresh).await;
        }
    };
    stopping.run_until_cancelled(work).await;
}
