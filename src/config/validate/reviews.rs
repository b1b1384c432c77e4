//! `[reviews]`: each must have somebody behind it, and a way to reach them.

use super::Checks;
use crate::config::review::Notify;
use crate::config::{Review, Tool};
use crate::domain::REQUESTER;

impl Checks<'_, '_> {
    pub(super) fn reviews(&mut self) {
        for (name, review) in &self.config.reviews {
            self.reviewers(name, review);
            self.timers(name, review);
            self.masks(name, review);
            self.no_arguments(&["reviews", name, "message"], review.message.expressions());
            self.hours_exist(&["reviews", name, "hours"], &review.hours);
            let people = Vec::from_iter(self.config.people_of(review));
            review
                .notify
                .iter()
                .for_each(|notify| self.notify(&["reviews", name, "notify"], "reviewer", &people, notify));
        }
    }

    fn reviewers(&mut self, name: &str, review: &Review) {
        let (path, requester) = (["reviews", name, "reviewers"], REQUESTER.to_owned());
        for reviewer in &review.reviewers {
            let known = self.people_and_groups().map(|name| name as &String).chain([&requester]);
            self.refers(&path, "person, or group with a member, named", reviewer, known);
        }
        let people = self.config.people_named(&review.reviewers).count() + usize::from(review.names_requester());
        self.require(people > 0, &path, "nobody could decide this review. Name a person, or add one to the group.");
        let quorum = review.quorum.get();
        let advice =
            format!("{quorum} approvals are needed, but there are only {people} reviewers. Add some, or lower it.");
        self.require(people == 0 || people >= quorum, &["reviews", name, "quorum"], &advice);
    }

    fn timers(&mut self, name: &str, review: &Review) {
        let too_late = "the request would have timed out by then. Shorten this, or lengthen `timeout`.";
        if let Some(every) = review.remind_every {
            let path = ["reviews", name, "remind_every"];
            self.require(every < review.timeout, &path, too_late);
            let has_recipients = !review.notify.is_empty() || review.names_requester();
            self.require(has_recipients, &path, "a reminder would reach nobody. Add a channel to `notify`.");
        }
        if let Some(escalation) = &review.escalate {
            let path = ["reviews", name, "escalate"];
            self.require(escalation.after < review.timeout, &path, too_late);
            self.require(!escalation.to.is_empty(), &path, "`to` is empty. Name a person or a group.");
            for other in &escalation.to {
                self.refers(&path, "person, or group with a member, named", other, self.people_and_groups());
            }
        }
    }

    /// A misspelt name would hide nothing.
    fn masks(&mut self, name: &str, review: &Review) {
        let config = self.config;
        let is_fact = |field: &&String| config.lookups.contains_key(field.split('.').next().unwrap_or_default());
        let has_unknown_fields = config.agents.values().any(|agent| {
            config
                .tools_of(agent)
                .any(|(_, tool)| tool.kind.mcp().is_some() && agent.reviews_of(tool).any(|review| review == name))
        });
        for field in review.mask.iter().filter(|field| !is_fact(field) && !has_unknown_fields) {
            let tools = config.tools.values().chain(config.follow_ups.values()).chain([Tool::final_answer()]);
            let facts = config
                .lookups
                .keys()
                .map(|lookup| format!("{lookup}.{}", field.rsplit('.').next().unwrap_or_default()));
            let known: Vec<_> = tools.flat_map(Tool::field_names).chain([REQUESTER.into()]).chain(facts).collect();
            self.refers(&["reviews", name, "mask"], "field", field, &known);
        }
    }

    /// `people` are those whom an entry without `to` writes to, and `role` is what one of them is called.
    pub(super) fn notify(&mut self, path: &[&str], role: &str, people: &[&str], Notify { channel, to }: &Notify) {
        let config = self.config;
        let Some(found) = config.channels.get(channel) else {
            return self.refers(path, "channel", channel, config.channels.keys());
        };
        let (holds, mistake) = match (found.addressing(), to) {
            (None, _) => (
                false,
                format!("`{channel}` carries no cards. Name another, such as a Slack, Telegram or email channel."),
            ),
            (Some(ids), Some(to)) => ((ids.is_place)(to), format!("`to` for `{channel}` must be {}.", ids.place)),
            (Some(_), None) => (
                people.iter().any(|person| config.address_of(person, channel).is_some()),
                format!("no {role} has an address on `{channel}`. Add one under [people], or set `to`."),
            ),
        };
        self.require(holds, path, &mistake);
    }
}
