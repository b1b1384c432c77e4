//! What lookups have found, by the names of the lookups.

use super::{Json, Object};

/// Each field of each fact under a name such as `order.total`. `is_wanted` gets the two parts.
pub fn facts_by_path(facts: &Object, is_wanted: impl Fn(&str, &str) -> bool) -> Object {
    let mut paths = Object::new();
    for (lookup, fact) in facts {
        let mut fact = fact.clone();
        fact.retain_fields(&|field| is_wanted(lookup, field));
        match fact {
            Json::Object(fields) => {
                paths.extend(fields.into_iter().map(|(field, value)| (format!("{lookup}.{field}"), value)))
            }
            whole => drop(paths.insert(lookup.clone(), whole)),
        }
    }
    paths
}
