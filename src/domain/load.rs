//! How much of something this process has in hand, and for whom.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Default)]
pub struct Load(Arc<Mutex<Weights>>);

#[derive(Default)]
struct Weights {
    total: usize,
    by_holder: HashMap<String, usize>,
}

/// Counts towards a [`Load`] until it is dropped.
#[must_use]
pub struct Share {
    load: Load,
    holder: String,
    weight: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("The server has too much to do just now, and has stored nothing of this request. Send it again shortly.")]
pub struct Overloaded;

impl Load {
    fn weights(&self) -> MutexGuard<'_, Weights> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn total(&self) -> usize {
        self.weights().total
    }

    pub fn by_holder(&self) -> HashMap<String, usize> {
        self.weights().by_holder.clone()
    }

    pub fn of(&self, holder: &str) -> usize {
        self.weights().by_holder.get(holder).copied().unwrap_or(0)
    }

    pub fn add(&self, holder: &str, weight: usize) -> Share {
        self.add_within(holder, weight, usize::MAX, usize::MAX).expect("no load reaches the largest number")
    }

    /// Refuses once the total, or the holder's own part of it, has reached its limit.
    pub fn add_within(&self, holder: &str, weight: usize, in_all: usize, for_one: usize) -> Result<Share, Overloaded> {
        let Weights { total, by_holder } = &mut *self.weights();
        let held = by_holder.entry(holder.into()).or_default();
        if *total >= in_all || *held >= for_one {
            return Err(Overloaded);
        }
        (*total, *held) = (*total + weight, *held + weight);
        Ok(Share { load: self.clone(), holder: holder.into(), weight })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let Weights { total, by_holder } = &mut *self.load.weights();
        *total -= self.weight;
        by_holder.get_mut(&self.holder).into_iter().for_each(|held| *held -= self.weight);
    }
}
