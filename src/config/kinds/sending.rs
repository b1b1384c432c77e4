//! `kind = "email"` and `kind = "message"`, which send through one of the `[channels]`.

use crate::template::{Environment, Handling, Shape};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmailTool {
    pub channel: String,
    to: Shape,
    cc: Option<Shape>,
    bcc: Option<Shape>,
    reply_to: Option<Shape>,
    subject: Shape,
    text: Shape,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MessageTool {
    pub channel: String,
    to: Shape,
    thread: Option<Shape>,
    text: Shape,
}

impl EmailTool {
    pub fn fields(&self) -> Vec<(&'static str, &Shape)> {
        let copies = [("cc", &self.cc), ("bcc", &self.bcc), ("reply_to", &self.reply_to)];
        let copies = copies.into_iter().filter_map(|(name, shape)| Some((name, shape.as_ref()?)));
        [("to", &self.to)].into_iter().chain(copies).chain([("subject", &self.subject), ("text", &self.text)]).collect()
    }

    pub(super) fn complete(&mut self, environment: &Environment) {
        let copies = [&mut self.cc, &mut self.bcc, &mut self.reply_to].into_iter().flatten();
        resolve([&mut self.to, &mut self.subject, &mut self.text].into_iter().chain(copies), environment);
    }
}

impl MessageTool {
    pub fn fields(&self) -> Vec<(&'static str, &Shape)> {
        let thread = self.thread.iter().map(|thread| ("thread", thread));
        [("to", &self.to)].into_iter().chain(thread).chain([("text", &self.text)]).collect()
    }

    pub(super) fn complete(&mut self, environment: &Environment) {
        resolve([&mut self.to, &mut self.text].into_iter().chain(&mut self.thread), environment);
    }
}

/// None of these can hold a secret.
fn resolve<'s>(shapes: impl Iterator<Item = &'s mut Shape>, environment: &Environment) {
    shapes.for_each(|shape| shape.for_each_template("", &mut |_, text| text.resolve(environment, |_| Handling::Shown)));
}
