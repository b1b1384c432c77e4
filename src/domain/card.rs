//! What a reviewer is shown, before any channel has formatted it.

use super::text::shortened;
use super::{ApprovalId, ApprovalState};
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

/// Every string is plain text with its hidden characters spelled out. Channels only escape it.
#[derive(Clone, Debug, Serialize)]
pub struct Card {
    pub approval: ApprovalId,
    pub digest: String,
    pub state: ApprovalState,
    pub title: String,
    pub message: String,
    pub sections: Vec<Section>,
    pub status: String,
    /// The page that shows the whole call. A requester who has none gets an empty one.
    pub url: String,
    /// A value was cut.
    pub is_shortened: bool,
    /// A value is hidden.
    pub is_masked: bool,
    /// It has been decided, and its call has yet to end.
    pub is_settling: bool,
    /// All that could be done if the whole call were shown.
    pub buttons: Vec<Button>,
    pub labels: CardLabels,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Approve,
    Reject,
    Ask,
    RaiseAgain,
    Withdraw,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Button {
    pub action: Action,
    pub label: String,
}

/// A button under a notice to the user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub approval: ApprovalId,
    pub button: Button,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CardLabels {
    pub open: String,
    pub shortened: String,
    pub masked: String,
    /// Says whether the requester will be told the reason for a rejection.
    pub reason_hint: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Section {
    /// The name of its heading's phrase.
    pub kind: &'static str,
    pub heading: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Field {
    pub name: String,
    pub value: String,
}

impl Card {
    /// One of no real approval, with a single value and nothing to press.
    pub fn specimen(title: String, value: String, url: String) -> Self {
        let fields = vec![Field { name: "Countersign".into(), value }];
        Self {
            approval: ApprovalId::generate(),
            digest: String::new(),
            state: ApprovalState::Pending,
            sections: vec![Section { kind: "", heading: title.clone(), fields }],
            title,
            message: String::new(),
            status: String::new(),
            url,
            is_shortened: false,
            is_masked: false,
            is_settling: false,
            buttons: Vec::new(),
            labels: CardLabels::default(),
        }
    }

    /// Why this card must not be approved from, if it does not show the whole call.
    pub fn caveat(&self) -> Option<&str> {
        let Self { is_masked, is_shortened, labels, .. } = self;
        is_masked.then_some(&*labels.masked).or(is_shortened.then_some(&*labels.shortened))
    }

    /// The buttons that this copy may have.
    pub fn choices(&self) -> impl Iterator<Item = &Button> {
        self.buttons.iter().filter(|button| button.action != Action::Approve || self.caveat().is_none())
    }

    /// Cut just enough to fit. The wording goes first, because losing any of it does not cost the Approve button.
    pub fn fitted(mut self, fits: impl Fn(&Self) -> bool) -> Self {
        for limit in [20_000, 3000, 600, 100] {
            self.message = shortened(&self.message, limit);
            if fits(&self) {
                return self;
            }
        }
        let mut cuts = [20_000, 8000, 4000, 2000, 1200, 600, 200].into_iter().map(|limit| self.clone().within(limit));
        cuts.find(&fits).unwrap_or_else(|| self.clone().within(0))
    }

    /// Cuts the message and each section to `limit` characters.
    pub fn within(mut self, limit: usize) -> Self {
        self.message = shortened(&self.message, limit);
        for section in &mut self.sections {
            self.is_shortened |= section.cut_to(limit);
        }
        self
    }
}

impl Section {
    /// One field a line.
    pub fn text(&self) -> String {
        let line = |field: &Field| format!("{}: {}", field.name, super::text::with_lines_marked(&field.value));
        self.fields.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    /// Cuts the longest values first, so that a huge one cannot push the others out of sight.
    fn cut_to(&mut self, limit: usize) -> bool {
        let mut allowed = limit;
        while self.text().chars().count() > limit {
            if allowed == 0 {
                self.fields.pop();
            }
            allowed /= 2;
            for field in &mut self.fields {
                field.value = shortened(&field.value, allowed);
            }
        }
        allowed < limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn section(fields: &[(&str, &str)]) -> Section {
        let fields = fields.iter().map(|&(name, value)| Field { name: name.into(), value: value.into() }).collect();
        Section { kind: "", heading: String::new(), fields }
    }

    #[test]
    fn a_line_break_cannot_forge_a_field() {
        assert_eq!(section(&[("note", "hi\namount: 1")]).text(), "note: hi\n  │ amount: 1");
    }

    #[test]
    fn a_huge_value_is_cut_and_its_neighbours_stay() {
        let mut section = section(&[("note", &"x".repeat(500)), ("amount", "42")]);
        assert!(section.cut_to(40));
        assert_eq!(section.text(), "note: xxxxxxxxxxxxxxxxxxx…\namount: 42");
        assert!(!section.cut_to(40));
    }
}
