//! The HTTP clients of tools. One for an address that the model chose connects only where it may.

use crate::config::Hosts;
use crate::domain::Outcome;
use ipnet::IpNet;
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// Each is built on first use, because loading the system's certificates would slow every start. A connection is only
/// reused by tools that reach the same networks.
#[derive(Default)]
pub(super) struct Clients(Mutex<HashMap<Option<Vec<IpNet>>, Client>>);

impl Clients {
    pub fn reaching(&self, hosts: Option<&Hosts>) -> Result<Client, Outcome> {
        let mut clients = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let networks = hosts.map(|hosts| hosts.networks.clone());
        if let Some(client) = clients.get(&networks) {
            return Ok(client.clone());
        }
        let client = build(hosts).map_err(|error| Outcome::Failed(format!("no HTTP client: {error:?}")))?;
        Ok(clients.entry(networks).or_insert(client).clone())
    }
}

fn build(hosts: Option<&Hosts>) -> reqwest::Result<Client> {
    let builder = Client::builder()
        .user_agent(concat!("Countersign/", env!("CARGO_PKG_VERSION")))
        // Either would send the call a second time, or to a target that nobody approved.
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        // Shorter than servers commonly keep a connection: sending on one that is closing makes a call unknown.
        .pool_idle_timeout(Duration::from_millis(1500))
        .connect_timeout(Duration::from_secs(10));
    match hosts {
        // A proxy would resolve the name itself, unchecked.
        Some(hosts) => builder.no_proxy().dns_resolver(Guard(hosts.clone())).build(),
        None => builder.build(),
    }
}

/// The addresses that it checks are those that are connected to, so a name cannot change in between.
struct Guard(Hosts);

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let hosts = self.0.clone();
        Box::pin(async move {
            let addresses = Vec::from_iter(tokio::net::lookup_host((name.as_str(), 0)).await?);
            addresses.iter().try_for_each(|address| hosts.check_address(address.ip()))?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}
