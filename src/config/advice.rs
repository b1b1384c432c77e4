//! What is allowed in a config, but probably not meant.

use super::{ChannelConfig, Config, Review, Rule, Tool};
use crate::domain::Effect;
use crate::template::Expression;
use std::collections::BTreeSet;

/// They say nothing about what a tool is for.
const FILLER: &str = "a an the this that it its to of for and or in on with by from is be can you use used when call \
    calls tool function api endpoint request http get post does do run runs perform performs handle handles execute \
    some something thing things stuff data info information various useful helper general misc needed action todo";
const MOST_TOOLS: usize = 128;
const FEWEST_TELLING_WORDS: usize = 2;
/// Of the words in either description, the share that is in both.
const NEARLY_IDENTICAL: f64 = 0.8;
const KEY_PREFIXES: [&str; 13] = [
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "ghp_",
    "github_pat_",
    "glpat-",
    "AKIA",
    "AIza",
    "eyJ",
];

impl Config {
    pub fn advice(&self) -> Vec<String> {
        let mut advice: Vec<_> = (self.vague_descriptions().chain(self.similar_descriptions()))
            .chain(self.secrets_in_prompts())
            .chain(self.rules_that_do_nothing())
            .chain(self.denials_that_come_late())
            .chain(self.reviewers_without_an_address())
            .chain(self.shared_rules_that_fail())
            .chain(self.reviews_that_the_requester_settles())
            .chain(self.writes_with_nowhere_to_go())
            .chain(self.memory_keys_that_may_meet())
            .chain(self.too_many_tools())
            .chain(
                self.sets
                    .iter()
                    .flat_map(|(name, set)| set.left_out.iter().map(move |why| format!("tools.{name}: {why}"))),
            )
            .collect();
        let mut seen = BTreeSet::new();
        advice.retain(|line| seen.insert(line.clone()));
        advice
    }

    fn too_many_tools(&self) -> impl Iterator<Item = String> {
        self.agents.iter().filter(|(_, agent)| agent.tools.len() >= MOST_TOOLS).map(|(name, agent)| {
            format!("agents.{name}.tools: these are {} tools, and many providers take {MOST_TOOLS} at most. Choose some with `include`.", agent.tools.len())
        })
    }

    fn vague_descriptions(&self) -> impl Iterator<Item = String> {
        let is_vague = |name: &str, tool: &Tool| {
            let telling = telling_words(&tool.description);
            // A script without spaces makes a whole sentence one word.
            let is_sentence = telling.iter().any(|word| !word.is_ascii() && word.chars().count() > 5);
            !is_sentence && (telling.len() < FEWEST_TELLING_WORDS || telling.is_subset(&telling_words(name)))
        };
        // A set's descriptions are someone else's.
        self.tools.iter().filter(move |(name, tool)| tool.set.is_none() && is_vague(name, tool)).map(|(name, _)| {
            format!("tools.{name}.description: this is vague. Say what the tool does and when the model should use it.")
        })
    }

    fn similar_descriptions(&self) -> Vec<String> {
        let mut found = Vec::new();
        for agent in self.agents.values() {
            let tools: Vec<_> = self
                .tools_of(agent)
                .take(agent.tools.len())
                .filter(|(_, tool)| tool.set.is_none())
                .map(|(name, tool)| (name, telling_words(&tool.description)))
                .collect();
            for (index, (name, words)) in tools.iter().enumerate().filter(|(_, (_, words))| !words.is_empty()) {
                let is_similar = |theirs: &BTreeSet<String>| {
                    let shared = words.intersection(theirs).count();
                    shared as f64 >= NEARLY_IDENTICAL * (words.len() + theirs.len() - shared) as f64
                };
                found.extend(tools[..index].iter().find(|(_, theirs)| is_similar(theirs)).map(|(other, _)| {
                    format!("tools.{name}.description: this is nearly that of {other}, so the model may mix the two up. Say how they differ.")
                }));
            }
        }
        found
    }

    /// The config's own secrets are an error there. This finds others by their looks.
    fn secrets_in_prompts(&self) -> impl Iterator<Item = String> {
        let prompts = self.agents.iter().map(|(name, agent)| (format!("agents.{name}.system"), agent.system.source()));
        let descriptions =
            self.tools.iter().map(|(name, tool)| (format!("tools.{name}.description"), tool.descriptions().join("\n")));
        prompts.chain(descriptions).filter(|(_, text)| seems_to_hold_secret(text)).map(|(path, _)| {
            format!("{path}: this seems to hold a secret, and any user can get a model to repeat it. Move it into the tool that needs it.")
        })
    }

    fn rules_that_do_nothing(&self) -> impl Iterator<Item = String> {
        let has_unreachable =
            |rules: &[Rule]| rules.iter().rev().skip(1).any(|rule| rule.always_matches() && rule.allowances.is_empty());
        self.tools
            .iter()
            .filter(move |(_, tool)| has_unreachable(&tool.rules) || has_unreachable(&tool.shared_rules))
            .map(|(name, _)| {
                format!(
                    "tools.{name}: one of its rules always matches, so it comes before all that follow it. Move it to the end."
                )
            })
    }

    fn denials_that_come_late(&self) -> impl Iterator<Item = String> {
        fn arguments(rule: &Rule) -> impl Iterator<Item = &str> {
            rule.when.iter().flat_map(|when| when.fields_read("$tool.parameters"))
        }
        self.tools.iter().filter_map(|(name, tool)| {
            let mut denials = tool.rules.iter().enumerate().filter(|(_, rule)| rule.then == Rule::DENY);
            let argument = denials.find_map(|(index, denial)| {
                let mut earlier = tool.rules[..index].iter().filter(|rule| rule.review().is_some()).flat_map(arguments);
                earlier.find(|&read| arguments(denial).any(|argument| argument == read))
            })?;
            Some(format!("tools.{name}.rules: a review by `{argument}` comes before a denial by it, and wins where both match. Put the denial first."))
        })
    }

    fn reviewers_without_an_address(&self) -> impl Iterator<Item = String> {
        let written_to = self
            .reviews
            .iter()
            .filter(|(_, review)| !review.notify.is_empty() && review.notify.iter().all(|notify| notify.to.is_none()));
        written_to.flat_map(|(name, review)| {
            let has_none = |person: &&str| review.notify.iter().all(|notify| self.address_of(person, &notify.channel).is_none());
            let advice = move |person| format!("reviews.{name}.notify: {person} has no address on these channels, and will only find requests on the dashboard.");
            self.people_of(review).filter(has_none).map(advice)
        })
    }

    fn shared_rules_that_fail(&self) -> impl Iterator<Item = String> {
        self.tools.iter().filter(|(_, tool)| tool.kind.mcp().is_none()).filter_map(|(name, tool)| {
            let is_guarded = |source: &str| ["$tool.name", "$tool.effect", " in $tool", "hasOwn"].iter().any(|guard| source.contains(guard));
            let conditions = tool.shared_rules.iter().flat_map(|rule| &rule.when).filter(|when| !is_guarded(when.source()));
            let mut read = conditions.flat_map(|when| when.fields_read("$tool.parameters"));
            let missing = read.find(|&field| tool.parameters.iter().all(|parameter| parameter.key != field))?;
            Some(format!(
                "tools.{name}: a shared rule reads `{missing}`, which this tool does not have, so its calls go to review. \
                 Start the rule with `'{missing}' in $tool.parameters &&`."
            ))
        })
    }

    fn reviews_that_the_requester_settles(&self) -> impl Iterator<Item = String> {
        let is_doubtful =
            |review: &Review| review.names_requester() && review.reviewers.len() > 1 && review.quorum.get() == 1;
        self.reviews.iter().filter(move |(_, review)| is_doubtful(review)).map(|(name, _)| {
            format!("reviews.{name}: the requester can approve this alone. To need someone else too, set `quorum = 2`.")
        })
    }

    /// Each source numbers its sessions and users in its own way.
    fn memory_keys_that_may_meet(&self) -> impl Iterator<Item = String> {
        let of_channels =
            self.channels.values().filter(|channel| channel.addressing().is_some()).filter_map(ChannelConfig::agent);
        let of_clients = self.clients.values().flat_map(|client| &client.agents);
        let reached = of_channels.chain(of_clients).chain(self.triggers.values().map(|trigger| &trigger.agent));
        let reached = Vec::from_iter(reached.flat_map(|agent| self.team_of(agent)).map(|(name, _)| name));
        self.agents.iter().filter_map(move |(name, agent)| {
            let is_unique = |expression: &Expression| {
                expression.mentions("$context") || expression.fields_read("$user").any(|field| field != "external_id")
            };
            let may_meet = !agent.memory.key.as_ref()?.expressions().any(is_unique);
            (may_meet && reached.iter().filter(|&&other| other == name).count() > 1).then(|| {
                format!("agents.{name}.memory.key: several bots, clients or triggers reach this agent, and their sessions of one name would share a memory. Unless that is meant, add `$user.id`.")
            })
        })
    }

    fn writes_with_nowhere_to_go(&self) -> impl Iterator<Item = String> {
        self.agents.iter().filter(|(_, agent)| self.fallback_review(agent).is_none()).filter_map(|(name, agent)| {
            let (source, _) = self.tools_of(agent).find(|(_, tool)| tool.is_untrusted())?;
            let (writer, _) = self.tools_of(agent).find(|(_, tool)| tool.effect() == Effect::Write && agent.review_of(tool).is_none())?;
            Some(format!(
                "agents.{name}: once it has read from {source}, {writer} needs a review, and with none it is refused. Add [reviews.default]."
            ))
        })
    }
}

fn telling_words(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
    let telling = words.filter(|word| !word.is_empty() && FILLER.split_whitespace().all(|filler| filler != word));
    telling.map(|word| word.trim_end_matches('s').to_owned()).collect()
}

fn seems_to_hold_secret(text: &str) -> bool {
    let words: Vec<_> =
        text.split(|c: char| c.is_whitespace() || "\"'`:=,;()".contains(c)).filter(|word| !word.is_empty()).collect();
    let is_unguessable = |word: &str| word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic);
    let is_key = |word: &&str| {
        word.len() >= 20 && is_unguessable(word) && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
    };
    let is_label = |word: &str| {
        ["password", "passcode", "secret", "token", "key", "bearer"]
            .iter()
            .any(|label| word.to_lowercase().ends_with(label))
    };
    let is_labelled = |(index, word): (usize, &&str)| {
        let mut values = words[index + 1..].iter().skip_while(|&&word| word == "is");
        is_label(word) && values.next().is_some_and(|value| value.len() >= 8 && is_unguessable(value))
    };
    text.contains("PRIVATE KEY-----")
        || text.split_whitespace().any(|word| super::hiding::password_in(word).is_some())
        || words.iter().any(is_key)
        || words.iter().enumerate().any(is_labelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_shape_or_its_label() {
        let secrets = [
            "Use sk-proj-4f9a8b7c6d5e4f3a2b1c.",
            "The admin password is hunter2024!",
            "api_key=9f8e7d6c5b4a",
            "See postgres://bot:swordfish@db/shop",
        ];
        let harmless =
            ["Never ask for a password or token.", "The key is patience.", "Order numbers look like ORD-2027-000123."];
        assert_eq!(secrets.map(seems_to_hold_secret), [true; 4]);
        assert_eq!(harmless.map(seems_to_hold_secret), [false; 3]);
    }
}
