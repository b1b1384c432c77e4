//! The header that each credential gives, with a token that is fetched and renewed where it needs one.

mod exchange;
mod grant;

use crate::config::{Config, Credential};
use crate::domain::Secret;
use crate::store::Store;
use exchange::{Exchange, Token};
use reqwest::Client;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::Mutex;

pub(super) struct Credentials {
    config: Arc<Config>,
    store: Store,
    /// Whoever renews one holds its lock, so that a burst of calls asks once.
    tokens: HashMap<String, Mutex<Option<Token>>>,
}

pub(super) struct Header {
    pub name: String,
    pub value: Secret,
    /// Whether another can be had if the target refuses this one.
    pub is_renewable: bool,
}

impl Credentials {
    pub fn new(config: Arc<Config>, store: Store) -> Arc<Self> {
        let tokens = config.credentials.keys().map(|name| (name.clone(), Mutex::default())).collect();
        Arc::new(Self { config, store, tokens })
    }

    /// `refused` is an earlier one that the target did not take.
    pub async fn header(
        self: &Arc<Self>,
        name: &str,
        http: &Client,
        refused: Option<Header>,
    ) -> Result<Header, String> {
        if let Some((name, value)) = self.config.credentials[name].fixed_header() {
            return Ok(Header { name: name.into(), value, is_renewable: false });
        }
        let (this, credential, http) = (self.clone(), name.to_owned(), http.clone());
        // A call that runs out of time must not drop a renewal whose refresh token is already spent.
        let token =
            tokio::spawn(async move { this.token(&credential, &http, refused.map(|header| header.value)).await });
        let token = token.await.map_err(|error| error.to_string()).flatten();
        let token = token.map_err(|cause| format!("the credential {name} got no token: {cause}"))?;
        Ok(Header { name: "authorization".into(), value: Secret::new(token.header), is_renewable: true })
    }

    async fn token(&self, name: &str, http: &Client, refused: Option<Secret>) -> Result<Token, String> {
        let (mut latest, clock) = (self.tokens[name].lock().await, self.store.clock());
        let is_good = |token: &Token| {
            token.good_until > clock.now() && refused.as_ref().is_none_or(|refused| refused.expose() != token.header)
        };
        if let Some(token) = latest.take().filter(is_good) {
            return Ok(latest.insert(token).clone());
        }
        let exchange = Exchange { http, clock };
        let token = match &self.config.credentials[name] {
            Credential::Google(google) => exchange.as_service_account(google).await,
            Credential::Oauth2(oauth) => match &oauth.refresh_token {
                Some(first) => grant::renew(&self.store, oauth, first, &exchange, is_good).await,
                None => exchange.as_client(oauth, None).await,
            },
            _ => Err("its kind has none".into()),
        };
        Ok(latest.insert(token?).clone())
    }
}
