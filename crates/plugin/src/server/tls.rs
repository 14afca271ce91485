//! Mutual TLS that admits one client: the CLI that started this process.

use std::sync::Arc;

use p521::ecdsa::signature::Verifier;
use p521::pkcs8::DecodePublicKey;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, PeerIncompatible,
    SignatureScheme,
};
use tokio_rustls::TlsAcceptor;

use super::ServeError;

/// An acceptor that admits only the holder of `client_pem`, and the new certificate that the server
/// presents.
pub fn acceptor(client_pem: &str) -> Result<(TlsAcceptor, CertificateDer<'static>), ServeError> {
    let client = CertificateDer::from_pem_slice(client_pem.as_bytes())
        .map_err(|_| ServeError::NoClientCertificate)?;
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, which a local socket can spare"
    )]
    let ring = rustls::crypto::ring::default_provider();
    let verifier = Pinned { client, algorithms: ring.signature_verification_algorithms };

    // One plan starts the provider three times, and rcgen's default curve, P-384, is far slower.
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let params = rcgen::CertificateParams::new(["localhost".to_owned()])?;
    let certificate = params.self_signed(&key)?.der().clone();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let mut config = rustls::ServerConfig::builder_with_provider(Arc::new(ring))
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(Arc::new(verifier))
        .with_single_cert(vec![certificate.clone()], key.into())?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok((Arc::new(config).into(), certificate))
}

/// Accepts exactly one certificate, from a client that proves it has the key.
#[derive(Debug)]
struct Pinned {
    client: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if *presented == self.client {
            Ok(ClientCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(PeerIncompatible::Tls12NotOfferedOrEnabled.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if signed.scheme == SignatureScheme::ECDSA_NISTP521_SHA512 {
            verify_p521(message, certificate, signed.signature())
                .ok_or(CertificateError::BadSignature.into())
        } else {
            rustls::crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        schemes.push(SignatureScheme::ECDSA_NISTP521_SHA512);
        schemes
    }
}

/// Verifies a P-521 signature. Both CLIs use a P-521 certificate, and ring lacks that curve.
fn verify_p521(
    message: &[u8],
    certificate: &CertificateDer<'_>,
    signature: &[u8],
) -> Option<HandshakeSignatureValid> {
    let key = webpki::EndEntityCert::try_from(certificate).ok()?.subject_public_key_info();
    let key = p521::ecdsa::VerifyingKey::from_public_key_der(&key).ok()?;
    key.verify(message, &p521::ecdsa::Signature::from_der(signature).ok()?).ok()?;
    Some(HandshakeSignatureValid::assertion())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Both files were made with OpenSSL, which signed the message `hello`.
    #[test]
    fn a_p521_signature_must_be_of_this_message() {
        let certificate =
            CertificateDer::from_pem_slice(include_bytes!("../../tests/data/p521.pem")).unwrap();
        let signature = include_bytes!("../../tests/data/p521-hello.sig");
        assert!(verify_p521(b"hello", &certificate, signature).is_some());
        assert!(verify_p521(b"hullo", &certificate, signature).is_none());
    }
}
