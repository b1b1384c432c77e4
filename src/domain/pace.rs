//! Rate limits.

use std::num::NonZeroU32;
use std::time::Duration;

/// One turn `every` so often, of which `burst` can be saved up.
#[derive(Clone, Debug)]
pub struct Pace {
    /// Of what it limits. All processes count together.
    pub name: String,
    pub every: Duration,
    pub burst: u32,
}

impl Pace {
    pub fn once_in(every: Duration, name: String) -> Self {
        Self { name, every, burst: 1 }
    }

    /// For a service that takes `usual` messages a minute, unless the config knows better. Such services allow short
    /// bursts.
    pub fn of_sends(name: String, usual: u32, configured: Option<NonZeroU32>) -> Self {
        let a_minute = configured.map_or(usual, NonZeroU32::get);
        Self { name, every: Duration::from_secs(60) / a_minute, burst: (a_minute / 300).max(5).min(a_minute) }
    }
}

/// What a service allows of one kind of send.
#[derive(Default)]
pub struct Paces {
    /// To one chat or channel. Thousands may be waiting for their turn.
    pub of_place: Option<Pace>,
    /// To all of them together. It is fast enough for a send to wait it out.
    pub overall: Option<Pace>,
}

impl Paces {
    /// The figures are sends a minute, to one place and in all. A `configured` one replaces the first, and lifts the second.
    pub fn of_bot(bot: &str, place: &str, (to_one, in_all): (u32, u32), configured: Option<NonZeroU32>) -> Self {
        Self {
            of_place: Some(Pace::of_sends(format!("{bot} {place}"), to_one, configured)),
            overall: Some(Pace::of_sends(bot.into(), in_all, configured.filter(|a_minute| a_minute.get() > in_all))),
        }
    }
}
