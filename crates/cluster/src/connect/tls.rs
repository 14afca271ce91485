//! Builds the TLS configuration for a server, with a client certificate if there is one.

use std::sync::Arc;

use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, InconsistentKeys};

use super::ConnectError;
use super::settings::{Pem, Server};
use super::verifier::Verifier;

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but needs no C++ toolchain")]
pub fn crypto() -> CryptoProvider {
    // The first group is used if the server has it. By default that is P-384, which costs both ends many times more.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    CryptoProvider { kx_groups, ..rustls::crypto::ring::default_provider() }
}

pub fn config(server: &Server, client: Option<&(Pem, Pem)>) -> Result<ClientConfig, ConnectError> {
    let unusable = |error| ConnectError::Unusable(format!("cannot set up TLS: {error}"));
    let provider = Arc::new(crypto());
    let verifier: Arc<dyn ServerCertVerifier> = match &server.authority {
        Some(authority) => Arc::new(Verifier::trusting(authority)?),
        None if server.insecure => Arc::new(Verifier::insecure()),
        None => {
            Arc::new(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(unusable)?)
        }
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    Ok(match client {
        Some((certificate, key)) => {
            let identity = SingleCertAndKey::from(identity(certificate, key)?);
            builder.with_client_cert_resolver(Arc::new(identity))
        }
        None => builder.with_no_client_auth(),
    })
}

fn identity(certificate: &Pem, key: &Pem) -> Result<CertifiedKey, ConnectError> {
    let unusable = |cause: &str| ConnectError::Unusable(format!("the client key {cause}"));
    let key = sections(key, "the client key")?.into_iter().find_map(|section| {
        let der = section.contents().to_vec();
        match section.tag() {
            "PRIVATE KEY" => Some(PrivateKeyDer::Pkcs8(der.into())),
            "RSA PRIVATE KEY" => Some(PrivateKeyDer::Pkcs1(der.into())),
            "EC PRIVATE KEY" => Some(PrivateKeyDer::Sec1(der.into())),
            _ => None,
        }
    });
    let key = key.ok_or_else(|| unusable("holds no unencrypted private key in PEM format"))?;
    let key = crypto().key_provider.load_private_key(key).map_err(|_| {
        unusable("is not supported; use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")
    })?;
    let identity = CertifiedKey::new(certificates(certificate, "the client certificate")?, key);
    // Other errors mean only that rustls cannot parse the certificate, as with X.509 version 1.
    // It is the server that has to accept it, so it is sent all the same.
    if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(unusable("does not belong to the client certificate"));
    }
    Ok(identity)
}

/// The certificates in `source`, of which there must be one. `what` names it in an error.
pub fn certificates(
    source: &Pem,
    what: &str,
) -> Result<Vec<CertificateDer<'static>>, ConnectError> {
    let certificates: Vec<_> = (sections(source, what)?.into_iter())
        .filter(|section| section.tag() == "CERTIFICATE")
        .map(|section| section.into_contents().into())
        .collect();
    if certificates.is_empty() {
        return Err(ConnectError::Unusable(format!("{what} holds no certificate in PEM format")));
    }
    Ok(certificates)
}

fn sections(source: &Pem, what: &str) -> Result<Vec<pem::Pem>, ConnectError> {
    pem::parse_many(source.read(what)?)
        .map_err(|_| ConnectError::Unusable(format!("{what} is not valid PEM; copy it again")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_certificate_needs_its_own_key() {
        let [ours, theirs] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
        let error = |key: String| {
            let [certificate, key] = [ours.cert.pem(), key].map(|text| Pem::Inline(text.into()));
            identity(&certificate, &key).err().map(|error| error.to_string())
        };
        assert_eq!(error(ours.signing_key.serialize_pem()), None);
        assert!(error(theirs.signing_key.serialize_pem()).unwrap().contains("does not belong to"));
        assert!(error(ours.cert.pem()).unwrap().contains("holds no unencrypted private key"));
    }
}
