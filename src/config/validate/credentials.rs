//! The requests that name a credential.

use super::Checks;
use crate::config::ToolKind;

impl Checks<'_, '_> {
    pub(super) fn credentials(&mut self) {
        let config = self.config;
        for (section, name, kind) in config.kinds() {
            let ToolKind::Http(http) = kind else { continue };
            let advice = "only a tool's card shows its address, so this one must be fixed. Remove `hosts`.";
            self.require(section == "tools" || http.hosts.is_none(), &[section, name, "hosts"], advice);
            let (Some(named), path) = (&http.credential, [section, name, "credential"]) else { continue };
            self.refers(&path, "credential", named, config.credentials.keys());
            let Some(header) = config.credentials.get(named).map(|credential| credential.header_name()) else {
                continue;
            };
            let is_free = http.headers.keys().all(|own| !own.eq_ignore_ascii_case(header));
            self.require(is_free, &path, &format!("this sets the header {header}. Remove that from `headers`."));
        }
    }
}
