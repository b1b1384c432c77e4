//! Rolling limits on what rules let through unreviewed.

use crate::config::Allowance;
use crate::domain::{Ground, Json, Requester, sha256};
use crate::template::Expression;

/// What one call would take from one allowance.
#[derive(Clone, Debug)]
pub struct Draw {
    pub allowance: String,
    /// Identifies the allowance and whose it is.
    pub account: String,
    /// In millionths.
    pub amount: i64,
}

/// What has been taken from an account within its allowance's window.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub calls: i64,
    pub amount: i64,
}

impl Draw {
    pub(super) fn new(
        name: &str,
        allowance: &Allowance,
        requester: &Requester,
        evaluate: impl Fn(&Expression) -> Result<Json, String>,
    ) -> Result<Self, String> {
        let holder = match &allowance.per {
            Some(per) => holder_in(per, evaluate(per)?)?,
            None => requester.id.clone(),
        };
        // Those who can get a new id at will share one account, or it would limit nothing.
        let holder = holder
            .replace(&requester.id, &if requester.is_disposable() { "anonymous".into() } else { requester.account() });
        // The model may spell one customer in several ways.
        let account = sha256(format!("{name} {}", holder.trim().to_lowercase()));
        let amount = allowance.amount.as_ref().map_or(Ok(0), |amount| amount_in(amount, evaluate(amount)?))?;
        Ok(Self { allowance: name.into(), account, amount })
    }

    /// Why the call needs a review after all, if it does not fit into what is left.
    pub fn overdraws(&self, allowance: &Allowance, spent: Spent) -> Option<Ground> {
        let has_calls_left = allowance.calls.is_none_or(|calls| spent.calls < calls.get().into());
        let total = allowance.total.and_then(Allowance::millionths);
        let has_amount_left = total.is_none_or(|total| spent.amount.saturating_add(self.amount) <= total);
        (!has_calls_left || !has_amount_left)
            .then(|| Ground::Overdrawn { allowance: self.allowance.clone(), limit: allowance.summary() })
    }
}

fn holder_in(expression: &Expression, value: Json) -> Result<String, String> {
    match value {
        Json::Null => Err(format!("`{}`: it gives null, which names nobody", expression.source())),
        value => Ok(value.text().into_owned()),
    }
}

/// A negative amount would refill the allowance.
fn amount_in(expression: &Expression, value: Json) -> Result<i64, String> {
    let number = if let Json::Number(digits) = &value { digits.get().parse().ok() } else { None };
    let fault = || format!("`{}`: it does not give a number from 0 to 1,000,000,000,000", expression.source());
    number.and_then(Allowance::millionths).ok_or_else(fault)
}
