//! The bearer token for each request, renewed when it has expired.

use std::path::PathBuf;

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::ConnectError;
use super::oidc::OidcUser;
use super::plugin::{Credential, Invocation};

#[derive(Clone)]
pub struct Token {
    pub secret: String,
    pub expires: Option<Timestamp>,
}

impl Token {
    pub fn from_credential(credential: &Credential) -> Option<Self> {
        Some(Self { secret: credential.token.clone()?, expires: credential.expires })
    }

    pub fn is_valid(&self) -> bool {
        self.expires.is_none_or(|end| Timestamp::now() < end)
    }
}

pub enum TokenSource {
    Fixed(String),
    /// A file that may change, as a pod's token does. `fallback` serves while it cannot be read.
    File {
        path: PathBuf,
        fallback: Option<String>,
    },
    Plugin(Invocation),
    Oidc(OidcUser),
}

impl TokenSource {
    async fn fetch(&self) -> Result<Token, ConnectError> {
        match self {
            Self::Fixed(secret) => Ok(Token { secret: secret.clone(), expires: None }),
            Self::File { path, fallback } => {
                let secret = std::fs::read_to_string(path).or_else(|error| {
                    let cause = format!("cannot read the token file {}: {error}", path.display());
                    fallback.clone().ok_or(ConnectError::Unusable(cause))
                })?;
                let expires = Timestamp::now() + std::time::Duration::from_mins(1);
                Ok(Token { secret, expires: Some(expires) })
            }
            Self::Plugin(invocation) => {
                let invocation = invocation.clone();
                let ran = tokio::task::spawn_blocking(move || invocation.run()).await;
                let credential =
                    ran.map_err(|error| ConnectError::Unusable(error.to_string()))??;
                Token::from_credential(&credential).ok_or_else(|| {
                    ConnectError::Unusable("the credential plugin no longer prints a token".into())
                })
            }
            Self::Oidc(user) => user.token().await,
        }
    }
}

/// Keeps a source's token while it is valid. Requests wait for one renewal together.
pub struct TokenCache {
    source: TokenSource,
    current: Mutex<Option<Token>>,
}

impl TokenCache {
    pub fn new(source: TokenSource, first: Option<Token>) -> Self {
        Self { source, current: Mutex::new(first) }
    }

    pub async fn secret(&self) -> Result<String, ConnectError> {
        let mut current = self.current.lock().await;
        let token = match current.take().filter(Token::is_valid) {
            Some(token) => token,
            None => self.source.fetch().await?,
        };
        Ok(current.insert(token).secret.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_is_fetched_again_only_once_it_has_expired() {
        for (expires, expected) in
            [(None, "first"), (Some(Timestamp::MAX), "first"), (Some(Timestamp::MIN), "next")]
        {
            let first = Token { secret: "first".into(), expires };
            let cache = TokenCache::new(TokenSource::Fixed("next".into()), Some(first));
            assert_eq!(cache.secret().await.unwrap(), expected);
        }
    }
}
