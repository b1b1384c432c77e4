//! Where an `http` tool may go if the model chooses its address.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;
use url::{Host, Url};
use wildmatch::WildMatch;

/// IANA's special-purpose ranges that the internet does not route, multicast, and the address at which Azure's
/// machines reach their host.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12
    192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
    ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hosts {
    /// Names, in which `*` stands for anything.
    pub(super) allow: Vec<String>,
    /// Those that it may reach besides the public internet.
    #[serde(default)]
    pub networks: Vec<IpNet>,
}

impl Hosts {
    /// Whether a stranger could own one of them.
    pub(super) fn is_open(&self) -> bool {
        let is_under_a_domain =
            |name: &str| name.strip_prefix("*.").is_some_and(|rest| rest.contains('.') && !rest.contains(['*', '?']));
        self.allow.iter().any(|name| name.contains(['*', '?']) && !is_under_a_domain(name))
    }

    fn allows_name(&self, name: &str) -> bool {
        self.allow.iter().any(|allowed| WildMatch::new_case_insensitive(allowed).matches(name.trim_end_matches('.')))
    }

    /// All that can be said before its name is resolved.
    pub fn check(&self, url: &Url) -> Result<(), String> {
        if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some() {
            return Err("the address must start with http:// or https://, and have no user name".into());
        }
        if !self.allows_name(url.host_str().unwrap_or_default()) {
            return Err(format!("this tool only reaches {}", self.allow.join(", ")));
        }
        match url.host() {
            Some(Host::Ipv4(address)) => self.check_address(address.into()),
            Some(Host::Ipv6(address)) => self.check_address(address.into()),
            _ => Ok(()),
        }
    }

    pub fn check_address(&self, address: IpAddr) -> Result<(), String> {
        static RANGES: LazyLock<Vec<IpNet>> =
            LazyLock::new(|| NOT_PUBLIC.split_whitespace().map(|range| range.parse().expect("a range")).collect());
        let address = match address {
            IpAddr::V6(address) => embedded_in(address).map_or(address.into(), IpAddr::V4),
            other => other,
        };
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        match is_in(&RANGES) && !is_in(&self.networks) {
            true => Err("this tool does not reach private, loopback or link-local addresses".into()),
            false => Ok(()),
        }
    }
}

/// A mapped address, and one that NAT64 translates, lead where their last four bytes do.
fn embedded_in(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let is_translated = matches!(address.segments(), [0x64, 0xff9b, 0, 0, 0, 0, _, _]);
    address.to_ipv4_mapped().or(is_translated.then(|| Ipv4Addr::from_bits(address.to_bits() as u32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(allowed: &str) -> Hosts {
        Hosts { allow: vec![allowed.into()], networks: vec!["10.7.0.0/16".parse().unwrap()] }
    }

    fn passes(allowed: &str, url: &str) -> bool {
        hosts(allowed).check(&url.parse().unwrap()).is_ok()
    }

    #[test]
    fn an_address_is_classified_however_it_is_written() {
        let refused = "127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0 10.8.0.1 172.31.255.255 192.168.1.1 169.254.1.1
            100.64.0.1 224.0.0.1 255.255.255.255 [::] [::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::7f00:1]
            [64:ff9b:1::1] [2002:7f00:1::] [2001::1] [fc00::1] [fe80::1] [fec0::1] [ff02::1]";
        for host in refused.split_whitespace() {
            assert!(!passes("*", &format!("http://{host}/")), "{host}");
        }
        let allowed = "1.1.1.1 172.32.0.1 100.128.0.1 10.7.3.4 [::ffff:10.7.3.4] [2606:4700::1] [64:ff9b::101:101]";
        for host in allowed.split_whitespace() {
            assert!(passes("*", &format!("http://{host}/")), "{host}");
        }
    }

    #[test]
    fn a_name_must_be_one_of_those_listed() {
        assert!(passes("*.example.com", "https://Docs.EXAMPLE.com./a"));
        for url in [
            "https://example.com.test/",
            "https://badexample.com/",
            "https://a.example.com@test/",
            "ftp://a.example.com/",
        ] {
            assert!(!passes("*.example.com", url), "{url}");
        }
    }

    #[test]
    fn a_pattern_that_a_stranger_could_match_is_open() {
        assert!(["*", "*.com", "*example.com", "example.*", "*.example.*"].iter().all(|name| hosts(name).is_open()));
        assert!(["example.com", "*.example.com"].iter().all(|name| !hosts(name).is_open()));
    }
}
