//! What follows `/start` in a link that ties a Telegram account to a customer: `CUSTOMER-EXPIRES-SIGNATURE`.
//! Telegram allows 64 letters, digits, `_` and `-` there.

use super::Secret;
use super::text::is_plain_name;
use super::webhook::{Signer, signer};
use hmac::Mac;
use jiff::Timestamp;

/// Only the bot can check a guess, one message at a time, so 80 bits are plenty.
const SIGNATURE_BYTES: usize = 10;

#[derive(Clone, Debug)]
pub struct StartLink {
    pub customer: String,
    pub expires_at: Timestamp,
    signature: Vec<u8>,
}

impl StartLink {
    pub const LONGEST_CUSTOMER: usize = 34;

    /// `None` if the id does not fit into a link.
    pub fn signed(customer: &str, expires_at: Timestamp, secret: &Secret) -> Option<Self> {
        let mut link = Self {
            customer: customer.into(),
            expires_at: Timestamp::from_second(expires_at.as_second()).ok()?,
            signature: Vec::new(),
        };
        link.signature = link.mac(secret).finalize().into_bytes()[..SIGNATURE_BYTES].into();
        (is_plain_name(customer) && customer.len() <= Self::LONGEST_CUSTOMER).then_some(link)
    }

    /// `None` if the text does not have the form of one. It may still be forged.
    pub fn read(text: &str) -> Option<Self> {
        let [signature, expires, customer] = text.rsplitn(3, '-').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            customer: Some(customer).filter(|customer| is_plain_name(customer))?.into(),
            expires_at: Timestamp::from_second(u32::from_str_radix(expires, 16).ok()?.into()).ok()?,
            signature: hex::decode(signature).ok().filter(|bytes| bytes.len() == SIGNATURE_BYTES)?,
        })
    }

    pub fn is_signed_with(&self, secret: &Secret) -> bool {
        self.mac(secret).verify_truncated_left(&self.signature).is_ok()
    }

    fn mac(&self, secret: &Secret) -> Signer {
        signer(secret.expose().as_bytes(), &[self.signed_part().as_bytes()])
    }

    fn signed_part(&self) -> String {
        format!("{}-{:x}", self.customer, self.expires_at.as_second())
    }
}

/// The same for every way of spelling one link.
impl std::fmt::Display for StartLink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.signed_part(), hex::encode(&self.signature))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_link_is_signed_only_if_it_says_the_same() {
        let secret = Secret::new("a secret");
        let link = StartLink::signed("c-42", Timestamp::from_second(1_800_000_000).unwrap(), &secret).unwrap();
        crate::fuzz::fuzz(&[&link.to_string()], |text| {
            let signed = StartLink::read(text).filter(|read| read.is_signed_with(&secret));
            assert!(signed.is_none_or(|read| (&read.customer, read.expires_at) == (&link.customer, link.expires_at)));
        });
    }
}
