//! Where an approval's cards and reminders go.

use super::panel::{Panel, may_be_requester, panels, reviews_open_to};
use crate::config::Config;
use crate::domain::{Address, Call, REQUESTER};
use jiff::Timestamp;

/// Every place where someone whose vote is wanted now can be reached. Nobody is asked about their own request,
/// unless it is to confirm it.
pub fn recipients(call: &Call, config: &Config, now: Timestamp) -> Vec<Address> {
    let shows_draft_to_user = |address: &Address| {
        call.frozen.answer().is_some() && call.origin.reply_to.as_ref().is_some_and(|chat| chat.to == address.to)
    };
    let addresses = panels(call, config).into_iter().flat_map(|panel| of_panel(&panel, call, config, now));
    Address::each_place_once(addresses.filter(|address| !shows_draft_to_user(address)))
}

fn of_panel(panel: &Panel, call: &Call, config: &Config, now: Timestamp) -> Vec<Address> {
    if panel.review.notify.is_empty() && !panel.review.names_requester() {
        return Vec::new();
    }
    let awaited: Vec<_> = panel.waiting_for(now).into_iter().map(|awaited| awaited.person).collect();
    let in_chat = call.origin.reply_to.clone().filter(|_| awaited.contains(&REQUESTER));
    let mut addresses = Vec::from_iter(in_chat.map(|chat| Address { person: Some(REQUESTER.into()), ..chat }));
    for notify in panel.review.notify.iter().filter(|_| awaited.iter().any(|&person| person != REQUESTER)) {
        let own_address = |person: &str| config.address_of(person, &notify.channel);
        if let Some(to) = &notify.to {
            let place = Address { channel: notify.channel.clone(), to: to.clone(), ..Address::default() };
            match config.people_of(panel.review).filter_map(own_address).find(|own| own.is_same_place(&place)) {
                Some(own) if own.person.as_ref().is_some_and(|person| may_be_requester(call, person, config)) => {}
                own => addresses.push(own.unwrap_or(place)),
            }
        }
        // A stand-in, or someone it was escalated to, may not be in the reviewers' channel.
        let is_written_to =
            |person: &&str| notify.to.is_none() || !config.names_include(&panel.review.reviewers, person);
        addresses.extend(awaited.iter().copied().filter(is_written_to).filter_map(own_address));
    }
    addresses
}

/// Whether an address is a shared one, or that of someone who may still see the approval.
pub fn is_reviewers(address: &Address, call: &Call, config: &Config, now: Timestamp) -> bool {
    address.person.as_ref().is_none_or(|person| {
        let open = reviews_open_to(person, config, now);
        call.approval.iter().flat_map(|approval| &approval.reviews).any(|review| open.contains(review))
            && config.is_in_reach(person, &call.origin)
    })
}
