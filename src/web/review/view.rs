//! All that a reviewer is shown of one approval.

use super::{Pressed, Visit, edit_form, resolve};
use crate::approval::{self, Audience, Ballot, Refusal};
use crate::domain::{Approval, Call};
use crate::store::{ApprovalFilter, Term};
use crate::web::access::Right;
use crate::web::auth::Staff;
use crate::web::dashboard::{self, attention};
use crate::web::problem::Problem;
use anyhow::Context;
use minijinja::{Value, context};
use std::collections::HashMap;

const EARLIER_SHOWN: usize = 5;

/// A press that was refused. The page keeps what was typed.
pub(in crate::web) struct Rebuff {
    pub(super) problem: Problem,
    pub(super) pressed: Pressed,
}

pub(in crate::web) async fn describe(visit: &Visit, call: &Call, rebuff: Option<Rebuff>) -> Result<Value, Problem> {
    let (gate, approval) = (&visit.web.gate, call.approval.as_ref().context("the call has no approval")?);
    let card = approval::card(call, Audience::Reviewer, &visit.wording, &gate.config, gate.store.clock().now());
    let buttons = card.iter().flat_map(|card| &card.buttons);
    let description =
        gate.tool_of(&call.origin.agent, &call.frozen.tool).await.ok().map(|tool| tool.description.clone());
    let of_staff = match &visit.staff {
        Some(staff) => for_staff(staff, call, approval).await?,
        None => context! {},
    };
    Ok(context! {
        card,
        description,
        reviews => approval.reviews,
        has_grounds => !approval.grounds.is_empty(),
        requester => approval::requester_of(&call.origin.requester, &visit.wording),
        asked_at => call.created_at,
        expires_at => approval.expires_at,
        votes => approval.votes,
        labels => HashMap::<_, _>::from_iter(buttons.map(|button| (<&str>::from(button.action), &button.label))),
        photos => approval.photos.len(),
        page => visit.page,
        ..minijinja::value::merge_maps([choices(visit, call, rebuff).await?, of_staff])
    })
}

/// What they can do about it.
async fn choices(visit: &Visit, call: &Call, rebuff: Option<Rebuff>) -> Result<Value, Problem> {
    let (gate, person, via) = (&visit.web.gate, &visit.person, visit.via());
    let (config, now, pauses) = (&gate.config, gate.store.clock().now(), gate.pauses().await?);
    let may_vote = approval::may_vote(call, person, via, config, now);
    let obstacle = may_vote.clone().and_then(|()| approval::may_approve(call, person, config, &pauses, now)).err();
    let may_edit = matches!(obstacle, None | Some(Refusal::Repeat)) && approval::may_edit(call, person, config);
    let pressed = rebuff.as_ref().map(|rebuff| &rebuff.pressed);
    // Changes to a version that has since been replaced would undo the newer one unseen.
    let typed = pressed.filter(|pressed| pressed.digest == call.digest).map(|pressed| &pressed.edits);
    let explained = |obstacle: Refusal| obstacle.message(call, person, &visit.wording, config, now);
    Ok(context! {
        voter => person,
        may_reject => may_vote.is_ok(),
        may_approve => obstacle.is_none(),
        may_ask => approval::may_ask(call, person, via, config, now).is_ok(),
        may_raise_again => approval::may_raise_again(call, person, via, config, now).is_ok(),
        editable => may_edit.then(|| edit_form::inputs(call, typed)),
        is_editing => typed.is_some_and(|typed| !typed.is_empty()),
        obstacle => obstacle.filter(|_| call.pending_approval().is_some()).map(explained),
        refusal => rebuff.as_ref().map(|rebuff| &rebuff.problem.detail),
        reason => pressed.and_then(|pressed| pressed.reason.as_ref()),
        reason_hint => approval::reason_hint(call, &visit.wording, config),
        longest_reason => Ballot::LONGEST_REASON,
    })
}

/// The story of a call, from the user's message to the agent's answer, and its requester's other requests.
async fn for_staff(staff: &Staff, call: &Call, approval: &Approval) -> Result<Value, Problem> {
    let unresolved = resolve::forms(&staff.web, call, &staff.name).await?;
    let (mut db, is_erased) = (staff.web.gate.store.read().await?, call.origin.is_erased());
    let mut run = if staff.has(Right::Transcripts) && !is_erased { db.run(call.run_id).await? } else { None };
    if let Some(root) = run.as_ref().filter(|run| run.task().is_some()).map(|run| run.root()) {
        run = db.run(root).await?;
    }
    let run = run.map(|run| {
        let (began, ended) = (run.created_at, run.ended_at);
        context! { id => run.id, began, ended, input => run.input.text(), output => run.output, error => run.error }
    });
    let (terms, limit) = (vec![vec![Term::requester(&call.origin.requester.account())]], EARLIER_SHOWN as u32 + 1);
    let filter = ApprovalFilter { visibility: staff.visibility(), terms, limit, ..ApprovalFilter::default() };
    let others = db.approvals_nearby(&filter).await?.0;
    let others = others.iter().filter(|other| other.id != call.id).take(EARLIER_SHOWN);
    let failing = db.cards_of(call.id).await?.into_iter().filter(|card| card.error.is_some());
    let events = db.events_of(&call.id.to_string()).await?;
    Ok(context! {
        run,
        unresolved,
        is_erased,
        id => approval.id,
        account => call.origin.requester.account(),
        others => dashboard::rows(staff, others),
        events => Vec::from_iter(events.iter().map(|event| context! { detail => event.summary(), ..Value::from_serialize(event) })),
        result => call.result,
        notice => approval::notice_for_user(call, &staff.web.gate.config),
        undelivered => Vec::from_iter(failing.map(|card| attention::of_delivery(staff, &card))),
    })
}
